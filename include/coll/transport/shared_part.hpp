// One rank's part of an area of memory that all ranks of a communicator map.
#pragma once

#include <memory>

#include "coll/transport/agreement.hpp"
#include "coll/transport/node/in_place.hpp"

namespace coll::detail {

/// Either all ranks get their part, zeroed, or all are left empty. It may outlive the communicator and MPI.
class shared_part {
 public:
  shared_part() = default;

  /// Collective. `check(signature&)` judges the arguments and returns this rank's bytes.
  template <class Check>
  shared_part(context& comm, const call_site& site, Check check) {
    std::size_t bytes = 0;
    agree(
        comm, site, [&](signature& terms) { bytes = check(terms); },
        [&](const channel& via) {
          // After a timeout nothing may touch the caller's buffers, and a late rank could not be kept from it.
          if (via.team != nullptr && via.size() > 1 && !comm.ranks().shields_buffers()) map(via, bytes);
        });
  }

  shared_part(shared_part&& other) noexcept { *this = std::move(other); }
  shared_part& operator=(shared_part&& other) noexcept {
    std::swap(area_, other.area_);
    std::swap(data_, other.data_);
    std::swap(collectives_, other.collectives_);
    return *this;
  }
  ~shared_part() {
    if (data_ != nullptr) collectives_->areas().remove(data_);
  }

  [[nodiscard]] std::byte* data() const { return data_; }

 private:
  /// A template, so that only programs that make shared buffers compile their collectives.
  template <class Collectives = node::in_place_collectives>
  void map(const channel& via, std::size_t bytes) {
    const std::vector<std::uint64_t> sizes = pooled<std::uint64_t>(via, bytes);

    // Asking for more than the machine has would take all its memory before it fails.
    const std::size_t page = to_size(sysconf(_SC_PAGESIZE));
    std::size_t pages_left = to_size(sysconf(_SC_PHYS_PAGES));
    std::size_t stride = 0;
    for (const std::size_t size : sizes) {
      if (divide_up(size, page) > pages_left) return;
      pages_left -= divide_up(size, page);
      stride = larger(stride, round_up(size, page));
    }
    if (stride == 0) return;
    stride += page;  // Or the prefetcher, at the end of one part, takes lines from the rank at work on the next.

    node::segment area = via.rank() == 0 ? node::segment::create(stride * via.size()) : node::segment{};
    node::segment_handle handle = area.handle();
    via.broadcast(describe_bytes(&handle, sizeof handle), 0);
    if (via.rank() != 0) area = node::segment::open(handle);
    const bool is_reserved = area.reserve(stride * via.rank(), larger(bytes, 1));
    if ((via.team->meet(is_reserved ? 0 : node::notice::failed) & node::notice::failed) != 0) return;
    area.seal();

    if (via.comm.shortcut == nullptr) via.comm.shortcut = std::make_shared<Collectives>();
    collectives_ = std::static_pointer_cast<node::in_place_collectives>(via.comm.shortcut);
    collectives_->areas().add(area.data(), stride, via.rank());
    data_ = area.data() + stride * via.rank();
    area_ = std::move(area);
  }

  node::segment area_;
  std::byte* data_ = nullptr;
  std::shared_ptr<node::in_place_collectives> collectives_;
};

}  // namespace coll::detail
