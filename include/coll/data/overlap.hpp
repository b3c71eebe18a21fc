// Checks that buffers can be read and written as they are described.
#pragma once

#include "coll/data/region.hpp"

namespace coll::detail {

/// The runs of adjacent bytes that a region covers, in rising order of address.
class address_runs {
 public:
  [[gnu::noinline]] explicit address_runs(const region& buffer)
      : begin_(reinterpret_cast<std::uintptr_t>(buffer.data)), length_(buffer.element->size) {
    for (std::size_t axis = 0; axis != buffer.extents.ndim; ++axis)
      add_axis(buffer.extents[axis], buffer.strides[axis]);
    for (; inner_ != count_ && axes_[inner_].stride == length_; ++inner_) length_ *= axes_[inner_].extent;
    limit_ = end();
    for (std::size_t axis = inner_; axis != count_; ++axis) limit_ += (axes_[axis].extent - 1) * axes_[axis].stride;
  }

  [[nodiscard]] std::uintptr_t begin() const { return begin_; }
  [[nodiscard]] std::uintptr_t end() const { return begin_ + length_; }
  /// The end of the last run.
  [[nodiscard]] std::uintptr_t limit() const { return limit_; }

  /// Moves to the next run, if there is one.
  bool advance() {
    for (std::size_t axis = inner_; axis != count_; ++axis) {
      cursor& at = axes_[axis];
      begin_ += at.stride;
      if (++at.index != at.extent) return true;
      begin_ -= at.stride * std::exchange(at.index, 0);
    }
    return false;
  }

  /// Whether two of its runs share a byte.
  [[nodiscard]] bool meet() const { return can_meet(count_, to_signed(limit_ - begin_), 0, false); }

 private:
  /// Whether steps along the first `axes`, which span `reach` bytes, bring a run onto one that begins `apart` from it.
  /// Only a few steps can be undone by the axes within, and none where each axis lies inside the next.
  [[nodiscard, gnu::noinline]] bool can_meet(std::size_t axes, std::ptrdiff_t reach, std::ptrdiff_t apart,
                                             bool has_moved) const {
    if (axes == inner_) return has_moved && -reach < apart && apart < reach;
    const std::ptrdiff_t stride = to_signed(axes_[axes - 1].stride);
    const std::ptrdiff_t most = to_signed(axes_[axes - 1].extent - 1);
    reach -= most * stride;
    const std::ptrdiff_t last = std::min(most, (reach - 1 - apart) / stride);
    for (std::ptrdiff_t steps = std::max(has_moved ? -most : 0, (1 - reach - apart) / stride); steps <= last; ++steps)
      if (can_meet(axes - 1, reach, apart + steps * stride, has_moved || steps != 0)) return true;
    return false;
  }

  struct cursor {
    std::size_t extent;
    std::size_t stride;
    std::size_t index;
  };

  void add_axis(std::size_t extent, std::ptrdiff_t signed_stride) {
    const std::size_t stride = any_integer{signed_stride}.magnitude();
    if (extent <= 1 || stride == 0) return;
    if (signed_stride < 0) begin_ -= (extent - 1) * stride;
    std::size_t place = count_++;
    for (; place != 0 && axes_[place - 1].stride > stride; --place) axes_[place] = axes_[place - 1];
    axes_[place] = {extent, stride, 0};
  }

  std::array<cursor, max_axes> axes_{};
  std::size_t count_ = 0;
  std::size_t inner_ = 0;
  std::uintptr_t begin_;
  std::size_t length_;
  std::uintptr_t limit_ = 0;
};

/// Whether both name the same bytes in the same order.
inline bool same_elements(const region& a, const region& b) {
  if (a.data != b.data || a.bytes != b.bytes || a.dense != b.dense) return false;
  if (a.dense) return true;
  for (std::size_t axis = 0; axis != a.extents.ndim; ++axis)
    if (a.extents[axis] != 1 && a.strides[axis] != b.strides[axis]) return false;
  return a.extents == b.extents;
}

/// Exact, so that two interleaved parts of one array count as apart.
[[gnu::noinline]] inline bool strided_overlap(const region& a, const region& b) {
  address_runs first{a};
  address_runs second{b};
  while (first.begin() < second.limit() && second.begin() < first.limit()) {
    if (first.begin() < second.end() && second.begin() < first.end()) return true;
    if (!(first.end() <= second.begin() ? first : second).advance()) break;
  }
  return false;
}

inline bool overlap(const region& a, const region& b) {
  if (a.bytes == 0 || b.bytes == 0) return false;
  if (!a.dense || !b.dense) return strided_overlap(a, b);
  const auto first = reinterpret_cast<std::uintptr_t>(a.data);
  const auto second = reinterpret_cast<std::uintptr_t>(b.data);
  return first < second + b.bytes && second < first + a.bytes;
}

inline void require_readable(const region& buffer, const call_site& site) {
  if (buffer.data == nullptr && buffer.bytes != 0)
    site.fail({"a buffer of ", buffer.count(), " elements has a null address; was it moved from?"});
}

[[gnu::noinline]] inline bool repeats_elements(const region& buffer) {
  for (std::size_t axis = 0; axis != buffer.extents.ndim; ++axis)
    if (buffer.extents[axis] > 1 && buffer.strides[axis] == 0) return true;
  const address_runs runs{buffer};
  return runs.limit() - runs.begin() < buffer.bytes || (buffer.bytes != 0 && runs.meet());
}

inline void require_writable(const region& buffer, const call_site& site) {
  require_readable(buffer, site);
  if (buffer.is_read_only && buffer.bytes != 0)
    site.fail({"the any_view that takes the result was made from a pointer to const"});
  if (!buffer.dense && repeats_elements(buffer))
    site.fail({"the strides of an output of shape ", shape_text(buffer.extents), " make its elements overlap"});
}

/// Only with an `any_view` can they differ.
inline void require_same_type(const region& in, const region& out, const call_site& site, const char* rule = "") {
  if (in.element->id != out.element->id)
    site.fail({"the input holds ", in.element->name, ", but the output ", out.element->name, rule});
}

inline void require_same_or_apart(const region& in, const region& out, const call_site& site) {
  if (!same_elements(in, out) && overlap(in, out))
    site.fail({"the input (", in.count(), " elements) and the output (", out.count(),
               " elements) overlap without being the same buffer"});
}

}  // namespace coll::detail
