// Tells whether two regions name the same bytes in the same order, however they are described.
#pragma once

#include "coll/data/overlap.hpp"
#include "coll/memory/copy.hpp"

namespace coll::detail {

/// Narrows the `layout` of a region to its window. Returns where that begins, or null if strides cannot describe it.
inline const std::byte* narrow_to_window(const region& buffer, run_layout& layout) {
  const std::byte* start = buffer.data;
  std::size_t first = buffer.first;
  std::size_t step = buffer.extents.count() * buffer.element->size;
  for (; layout.ndim != 0; --layout.ndim) {
    const std::size_t axis = layout.ndim - 1;
    step /= layout.extents[axis];
    start += to_signed(first / step) * layout.strides[axis];
    first %= step;
    if (first + buffer.bytes <= step) continue;
    layout.extents[axis] = buffer.bytes / step;
    return first == 0 && buffer.bytes % step == 0 ? start : nullptr;
  }
  layout.run = buffer.bytes;
  return start + first;
}

[[gnu::noinline]] inline bool same_strided_place(const region& a, const region& b) {
  if (a.first == b.first && same_elements(a, b)) return true;
  // The extents of a contiguous region need not cover its window.
  const auto plain = [](const region& one) { return one.dense ? describe_bytes(one.address(), one.bytes) : one; };
  run_layout left{plain(a)};
  run_layout right{plain(b)};
  const std::byte* const start = narrow_to_window(plain(a), left);
  if (start == nullptr || start != narrow_to_window(plain(b), right) || left.ndim != right.ndim) return false;
  for (std::size_t axis = 0; axis != left.ndim; ++axis)
    if (left.extents[axis] != right.extents[axis] || left.strides[axis] != right.strides[axis]) return false;
  return true;
}

/// Either may be a window. Empty ones have no place.
inline bool same_place(const region& a, const region& b) {
  if (a.bytes != b.bytes || a.bytes == 0 || a.chain != b.chain) return false;
  return a.dense && b.dense ? a.address() == b.address() : same_strided_place(a, b);
}

}  // namespace coll::detail
