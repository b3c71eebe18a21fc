// A region divided among the ranks.
#pragma once

#include "coll/memory/copy.hpp"
#include "coll/memory/small_list.hpp"

namespace coll::detail {

/// Where each rank's share begins, and after the last one, where it ends.
using offset_list = word_list;

/// Borrows the region and the offsets.
class partition {
 public:
  partition() = default;
  /// Not divided: the region is every rank's part.
  partition(const region& whole) : partition(whole, nullptr, whole.bytes) {}

  /// One region for each rank, wherever they lie. They have no `whole` and no `start`.
  static partition listed(std::span<const region> parts) {
    partition result{parts[0], nullptr, 0};
    result.listed_ = parts.size();
    return result;
  }

  /// Equal stretches of the stream.
  static partition even(const region& whole, std::size_t part_bytes) { return {whole, nullptr, part_bytes}; }

  /// Stretches of the stream, with offsets in elements. Given `places`, each lies at its own, and `start` tells where
  /// it would lie without them.
  static partition ragged(const region& whole, const offset_list& offsets, std::span<const std::size_t> places = {}) {
    partition result{whole, &offsets, whole.element->size};
    result.places_ = places.empty() ? nullptr : places.data();
    return result;
  }

  /// The buffers of a chain that has one for each rank, or stretches of what stands in for it.
  static partition separate(const region& whole, const offset_list& offsets) {
    partition result = ragged(whole, offsets);
    result.is_separate_ = true;
    return result;
  }

  /// Slabs, with offsets and `places` in indices of `axis`.
  static partition along(const region& whole, std::size_t axis, const offset_list& offsets,
                         std::span<const std::size_t> places = {}) {
    partition result = sizes_along(whole, whole, axis, offsets);
    result.places_ = places.empty() ? nullptr : places.data();
    if (whole.extents.product(0, axis) != 1) result.slab_axis_ = static_cast<std::uint8_t>(axis);
    return result;
  }

  /// The same for a rank that has one `slab`, and does not use `whole`.
  static partition sizes_along(const region& whole, const region& slab, std::size_t axis, const offset_list& offsets) {
    const extent_list& extents = slab.extents;
    return {whole, &offsets, extents.product(0, axis) * extents.product(axis + 1, extents.ndim) * slab.element->size};
  }

  [[nodiscard]] const region& whole() const { return *whole_; }

  /// Whether all ranks know that all parts have one size.
  [[nodiscard]] bool is_even() const { return offsets_ == nullptr && !is_listed(); }
  [[nodiscard]] bool is_listed() const { return listed_ != 0; }
  [[nodiscard]] bool is_placed() const { return places_ != nullptr; }
  /// All ranks give the same answer.
  [[nodiscard]] bool is_separate() const { return is_separate_; }

  /// Whether the parts lie one after another at the whole's address.
  [[nodiscard]] bool direct() const {
    return slab_axis_ == max_axes && places_ == nullptr && !is_listed() && whole_->direct();
  }

  /// The bytes that an offset of 1 stands for.
  [[nodiscard]] std::size_t unit() const { return unit_; }
  /// The bytes of all parts before this rank's.
  [[nodiscard]] std::size_t start(std::size_t rank) const { return index(rank) * unit_; }
  [[nodiscard]] std::size_t bytes(std::size_t rank) const {
    return is_listed() ? whole_[rank].bytes : start(rank + 1) - start(rank);
  }

  [[nodiscard]] std::size_t longest() const {
    std::size_t most = bytes(0);
    const std::size_t parts = offsets_ != nullptr ? offsets_->size() - 1 : listed_;
    for (std::size_t rank = 1; rank < parts; ++rank) most = larger(most, bytes(rank));
    return most;
  }

  [[nodiscard]] region operator[](std::size_t rank) const {
    return is_listed() ? whole_[rank] : part_of(*whole_, rank);
  }

  /// The same part of another region of the whole's shape.
  [[nodiscard]] region part_of(const region& whole, std::size_t rank) const {
    if (is_separate_ && whole.chain != nullptr)
      return dispatch(&buffer_chain::buffer, *whole.chain, rank, *whole.element);
    if (slab_axis_ == max_axes) return whole.window(place(rank) * unit_, bytes(rank));
    region slab = whole;
    slab.narrow(slab_axis_, place(rank), index(rank + 1) - index(rank));
    return slab;
  }

 private:
  partition(const region& whole, const offset_list* offsets, std::size_t unit)
      : whole_(&whole), offsets_(offsets), unit_(unit) {}

  [[nodiscard]] std::size_t index(std::size_t rank) const { return offsets_ == nullptr ? rank : (*offsets_)[rank]; }
  [[nodiscard]] std::size_t place(std::size_t rank) const { return places_ != nullptr ? places_[rank] : index(rank); }

  const region* whole_ = nullptr;
  const offset_list* offsets_ = nullptr;
  const std::size_t* places_ = nullptr;
  std::size_t unit_ = 0;
  std::size_t listed_ = 0;
  std::uint8_t slab_axis_ = max_axes;
  bool is_separate_ = false;
};

}  // namespace coll::detail
