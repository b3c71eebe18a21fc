// A region divided among the ranks.
#pragma once

#include <cstddef>

#include "coll/data/region.hpp"
#include "coll/transport/word_list.hpp"

namespace coll::detail {

/// Where each rank's share begins, and after the last one, where it ends.
using offset_list = word_list;

/// Borrows the region and the offsets.
class partition {
 public:
  /// Equal stretches of the stream.
  static partition even(const region& whole, std::size_t part_bytes) { return {whole, nullptr, part_bytes}; }

  /// Stretches of the stream, with offsets in elements.
  static partition ragged(const region& whole, const offset_list& offsets) {
    return {whole, &offsets, whole.element->size};
  }

  /// Slabs, with offsets in indices of `axis`.
  static partition along(const region& whole, std::size_t axis, const offset_list& offsets) {
    const extent_list& extents = whole.extents;
    const std::size_t outer = extents.product(0, axis);
    partition result{whole, &offsets, outer * extents.product(axis + 1, extents.ndim) * whole.element->size};
    if (outer != 1) result.slab_axis_ = axis;
    return result;
  }

  [[nodiscard]] const region& whole() const { return *whole_; }

  /// Whether all ranks know that all parts have one size.
  [[nodiscard]] bool is_even() const { return offsets_ == nullptr; }

  /// Whether the parts lie one after another at the whole's address.
  [[nodiscard]] bool direct() const { return slab_axis_ == max_axes && whole_->direct(); }

  /// The bytes of all parts before this rank's.
  [[nodiscard]] std::size_t start(std::size_t rank) const { return index(rank) * unit_; }
  [[nodiscard]] std::size_t bytes(std::size_t rank) const { return start(rank + 1) - start(rank); }

  [[nodiscard]] std::size_t longest() const {
    std::size_t most = bytes(0);
    for (std::size_t rank = 1; !is_even() && rank + 1 != offsets_->size(); ++rank) most = larger(most, bytes(rank));
    return most;
  }

  [[nodiscard]] region operator[](std::size_t rank) const {
    if (slab_axis_ == max_axes) return whole_->window(start(rank), bytes(rank));
    region slab = *whole_;
    slab.narrow(slab_axis_, index(rank), index(rank + 1) - index(rank));
    return slab;
  }

 private:
  partition(const region& whole, const offset_list* offsets, std::size_t unit)
      : whole_(&whole), offsets_(offsets), unit_(unit) {}

  [[nodiscard]] std::size_t index(std::size_t rank) const { return is_even() ? rank : (*offsets_)[rank]; }

  const region* whole_;
  const offset_list* offsets_;
  std::size_t unit_;
  std::size_t slab_axis_ = max_axes;
};

/// Which ranks' inputs each rank's result combines.
enum class fold_scope : std::uint8_t { all, inclusive, exclusive };

constexpr std::size_t operands_of(fold_scope scope, std::size_t rank, std::size_t size) {
  return scope == fold_scope::all ? size : scope == fold_scope::inclusive ? rank + 1 : rank;
}

}  // namespace coll::detail
