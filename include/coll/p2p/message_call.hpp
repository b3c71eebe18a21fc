// What sends and receives have in common.
#pragma once

#include "coll/core/call.hpp"
#include "coll/data/overlap.hpp"
#include "coll/p2p/message.hpp"

namespace coll::detail {

/// What goes before a message's elements when the receiver needs to know more than their number.
/// It is part of the same MPI message, so that no wildcard can come between the two.
struct envelope {
  static constexpr std::uint64_t mark = hash_text("coll envelope 1");

  static envelope of(const element_type& element, const extent_list* shape) {
    envelope result{mark, element.item_id, shape != nullptr ? 1U : 0U, shape != nullptr ? *shape : extent_list{}, {}};
    result.element_name.assign(element.name);
    return result;
  }

  std::uint64_t signature = 0;
  std::uint64_t item_id = 0;
  std::uint64_t has_shape = 0;
  extent_list extents{};
  fixed_text<64> element_name{};
};

/// A peer that has merely dropped the communicator may still have a message on its way.
[[gnu::cold]] inline void require_alive(const context& comm, int peer, const call_site& site) {
  const shm::roster* const members = comm.members();
  if (members != nullptr && peer >= 0 && members->presence_of(to_size(peer)) == shm::presence::died)
    shm::fail_without(to_size(peer), shm::presence::died, "", "this message", site);
}

// What a timeout says that it waited for.
[[gnu::cold]] inline std::string awaited_receiver(mpi::endpoint to) {
  return text({"rank ", to.peer, " to receive the message"});
}
[[gnu::cold]] inline std::string awaited_message(mpi::endpoint from) {
  return text({"a message from ", from.peer == MPI_ANY_SOURCE ? "any rank" : text({"rank ", from.peer}), " with ",
               from.tag == MPI_ANY_TAG ? "any tag" : text({"tag ", from.tag})});
}

class message_call : public call {
 public:
  explicit message_call(const address& other)
      : call(*other.comm, other.site), other_{comm_->native, other.peer, other.tag} {}

 protected:
  [[nodiscard]] const limits& bounds() const { return comm_->ranks.bounds; }

  /// Whether MPI may work where the `bytes` of a message belong. On a device they must need no derived datatype.
  [[nodiscard]] bool is_zero_copy(const region& buffer, std::size_t bytes, bool has_envelope) const {
    if (comm_->chosen.throws_on_timeout()) return false;
    return buffer.direct() || (!has_envelope && bytes <= bounds().mpi_count && expose_to_mpi(buffer));
  }

  void abandon(shm::presence) noexcept override { requests_.abandon(); }

  [[gnu::cold]] void check_peers() override { require_alive(*comm_, other_.peer, site_); }

  mpi::endpoint other_;
  mpi::request_set requests_;
};

}  // namespace coll::detail
