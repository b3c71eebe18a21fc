// The areas of memory that all ranks of a team have mapped for the user's data. Each has one part for each rank.
#pragma once

#include <map>
#include <mutex>

#include "coll/data/region.hpp"

namespace coll::detail::shm {

/// An address in this rank's part of an area, and with it the same place in every other part.
struct shared_place {
  std::byte* in_first_part = nullptr;
  std::size_t stride = 0;
  std::uint64_t key = 0;  ///< Equal on ranks that mean the same place.

  explicit operator bool() const { return in_first_part != nullptr; }
  [[nodiscard]] std::byte* of(std::size_t rank) const { return in_first_part + rank * stride; }
};

/// A buffer may be dropped on any thread, so the list has a lock.
class shared_areas {
 public:
  /// All ranks add their areas in the same order.
  void add(std::byte* first_part, std::size_t stride, std::size_t rank) {
    const std::scoped_lock lock{changing_};
    areas_[first_part + rank * stride] = {first_part, stride, ++added_};
  }

  void remove(std::byte* own_part) {
    const std::scoped_lock lock{changing_};
    areas_.erase(own_part);
  }

  /// Empty unless the region lies without gaps in one of this rank's parts.
  [[nodiscard]] shared_place find(const region& buffer) {
    if (!buffer.direct() || buffer.bytes == 0) return {};
    const std::scoped_lock lock{changing_};
    auto found = areas_.upper_bound(buffer.address());
    if (found == areas_.begin()) return {};
    const auto& [own_part, area] = *--found;
    const std::size_t offset =
        reinterpret_cast<std::uintptr_t>(buffer.address()) - reinterpret_cast<std::uintptr_t>(own_part);
    if (offset >= area.stride || buffer.bytes > area.stride - offset) return {};
    return {area.in_first_part + offset, area.stride, mix(mix(1, area.key), offset)};
  }

 private:
  std::mutex changing_;
  std::map<std::byte*, shared_place> areas_;  ///< By the address of this rank's part.
  std::uint64_t added_ = 0;
};

}  // namespace coll::detail::shm
