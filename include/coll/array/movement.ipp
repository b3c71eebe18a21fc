// Moves elements from one layout to another. Each travels once, from the rank that has it to the rank that needs it.
#pragma once

#include "coll/array/call.hpp"
#include "coll/data/linkage.hpp"

namespace coll::detail {

/// The elements of this rank's part that `peer` holds under another layout of the same shape.
inline region shared_with(const array_state& array, const array_layout& other, std::size_t peer) {
  const std::size_t first = other.axis == array.layout.axis ? array.layout.start(array.rank()) : 0;
  const std::size_t last = first + array.local.extents[other.axis];
  const std::size_t low = std::clamp(other.start(peer), first, last);
  const std::size_t high = std::clamp(other.start(peer) + other.count(peer), first, last);
  region result = array.local;
  result.narrow(other.axis, low - first, high - low);
  return result;
}

/// In row-major order, a transposed array would use one element of each cache line at a time. So it moves in two
/// passes: narrow panels of its last axis, one after another, and then the columns that are left over.
class pass_order {
 public:
  pass_order(const array_layout& from, const array_layout& to)
      : has_panels_((from.turned || to.turned) && from.size() > 8192 && from.extents.ndim < max_axes) {}

  [[nodiscard]] std::size_t passes() const { return has_panels_ ? 2 : 1; }

  [[nodiscard]] region of(region elements, std::size_t pass) const {
    if (!has_panels_) return elements;
    const std::size_t last = elements.extents.ndim - 1;
    const std::size_t panels = elements.extents[last] / width;
    if (pass == 1) {
      elements.narrow(last, panels * width, elements.extents[last] % width);
      return elements;
    }
    elements.extents[last] = width;
    for (std::size_t axis = elements.extents.ndim++; axis != 0; --axis) {
      elements.extents[axis] = elements.extents[axis - 1];
      elements.strides[axis] = elements.strides[axis - 1];
    }
    elements.extents[0] = panels;
    elements.strides[0] = to_signed(width) * elements.strides[last + 1];
    elements.measure();
    return elements;
  }

 private:
  static constexpr std::size_t width = 64;
  bool has_panels_;
};

inline void move_elements(call_sequence& via, const array_state& from, const array_state& to) {
  const pass_order order{from.layout, to.layout};
  for (std::size_t pass = 0; pass != order.passes(); ++pass)
    exchange_parts(
        via, [&](std::size_t peer) { return order.of(shared_with(from, to.layout, peer), pass); },
        [&](std::size_t peer) { return order.of(shared_with(to, from.layout, peer), pass); });
}

COLL_DETAIL_INLINE array_state copied(const array_state& source, const array_kind& kind) {
  array_state result = kind.make(source.comm, source.layout);
  const pass_order order{source.layout, result.layout};
  for (std::size_t pass = 0; pass != order.passes(); ++pass) {
    const region from = order.of(source.local, pass);
    const region to = order.of(result.local, pass);
    with_staging([&] { copy_nearby(from, to, 0, from.bytes); });
  }
  return result;
}

COLL_DETAIL_INLINE void assign_elements(const array_state& to, const array_state& from, const call_site& site) {
  array_state source = from;
  const auto check = [&](array_terms& terms) {
    terms.name(from);
    terms.name(to);
    if (from.comm != to.comm) site.fail({"the two arrays have different communicators"});
    if (from.layout.extents != to.layout.extents)
      site.fail({"an array of shape ", shape_text(from.layout.extents), " cannot be assigned to one of shape ",
                 shape_text(to.layout.extents)});
    require_writable(to.local, site);
    if (!overlap(from.local, to.local)) return;
    source = copied(from, {&from.element()});
    // Other ranks may have made no copy, and all must take the same passes.
    source.layout.turned = from.layout.turned;
  };
  communicate(to.comm, site, check, [&](call_sequence& via) { move_elements(via, source, to); });
}

COLL_DETAIL_INLINE array_state redistributed(const array_state& source, any_integer along, const count_source& counts,
                                             const array_kind& kind, const call_site& site) {
  const extent_list& extents = source.layout.extents;
  array_state result{source.comm};
  const auto check = [&](array_terms& terms) {
    terms.name(source);
    const std::size_t axis = terms.call.axis = checked_axis(along, extents, site);
    array_layout layout = array_layout::in_blocks(extents, axis, source.ranks());
    if (counts.is_given()) layout.offsets = counts.offsets(source.ranks(), "counts", site);
    if (layout.offsets.back() != extents[axis])
      site.fail({"the counts add up to ", layout.offsets.back(), ", but axis ", axis, " of shape ", shape_text(extents),
                 " has extent ", extents[axis]});
    terms.add(layout.key());
    result = kind.make(source.comm, std::move(layout));
  };
  communicate(source.comm, site, check, [&](call_sequence& via) { move_elements(via, source, result); });
  return result;
}

}  // namespace coll::detail
