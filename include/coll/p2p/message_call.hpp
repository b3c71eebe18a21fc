// What sends and receives have in common.
#pragma once

#include "coll/backend/mpi/envelope.hpp"
#include "coll/core/call.hpp"
#include "coll/data/overlap.hpp"
#include "coll/p2p/message.hpp"

namespace coll::detail {

inline int checked_tag(any_integer tag, const call_site& site) {
  const int largest = largest_tag();
  if (tag == wildcard) site.fail({"the tag of a send cannot be a wildcard"});
  if (!tag.below(std::int64_t{largest} + 1)) site.fail({"tag ", tag, " is out of range: tags go from 0 to ", largest});
  return static_cast<int>(tag.magnitude());
}

class message_call : public call {
 public:
  message_call(context& comm, address other, const call_site& site) : call(comm, site), other_(other) {}

 protected:
  [[nodiscard]] mpi::endpoint endpoint() const { return {comm_->native, other_.peer, other_.tag}; }
  [[nodiscard]] const limits& bounds() const { return comm_->ranks.bounds; }

  /// Whether MPI may work where the `bytes` of a message belong. On a device they must need no derived datatype.
  [[nodiscard]] bool is_zero_copy(const region& buffer, std::size_t bytes, bool has_envelope) const {
    if (comm_->chosen.has_timeout()) return false;
    return buffer.direct() || (!has_envelope && bytes <= bounds().mpi_count && expose_to_mpi(buffer));
  }

  void abandon(shm::presence) noexcept override { requests_.abandon(); }

  /// A peer that has merely dropped the communicator may still have a message on its way.
  [[gnu::cold]] void check_peers() override {
    const shm::roster* const members = comm_->members();
    if (members != nullptr && other_.peer >= 0 && members->presence_of(to_size(other_.peer)) == shm::presence::died)
      shm::fail_without(to_size(other_.peer), shm::presence::died, "", "this message", site_);
  }

  address other_;
  mpi::request_set requests_;
};

}  // namespace coll::detail
