// Moves elements from one layout to another. Each travels once, from the rank that has it to the rank that needs it.
#pragma once

#include "coll/array/call.hpp"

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

COLL_DETAIL_INLINE array_state redistributed(const array_state& source, axis along, const count_source& counts,
                                             const array_kind& kind, const call_site& site) {
  const extent_list& extents = source.layout.extents;
  array_state result{source.comm};
  const auto check = [&](array_terms& terms) {
    terms.name(source);
    const std::size_t axis = terms.call.axis = checked_axis(value_of(along), extents, site);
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

/// The ends of the stretches in which a block of positions arrives: the rest of a period, whole periods, and the
/// beginning of one. In each of them, what one rank sends has strides.
inline std::array<std::size_t, 4> stretches_of(const stripes& block, std::size_t period, bool one_period) {
  const std::size_t end = block.first + block.width;
  const std::size_t head = one_period ? end : smaller(round_up(block.first, period), end);
  return {block.first, head, larger(round_down(end, period), head), end};
}

/// Between shapes, where elements keep their row-major positions. `to` has no gaps, and is split along its first axis.
inline void move_in_order(call_sequence& via, const array_state& from, const array_state& to) {
  if (from.layout.size() == 0) return;
  const std::size_t size = from.element().size;
  const stripes held{from.layout, from.rank()};
  const stripes needed{to.layout, to.rank()};
  const bool one_period = held.period == from.layout.size();
  const auto own_ends = stretches_of(needed, held.period, one_period);

  std::size_t stretch = 0;
  const auto outgoing = [&](std::size_t peer) {
    const auto ends = stretches_of({to.layout, peer}, held.period, one_period);
    const std::size_t first = held.before(ends[stretch]);
    return from.local.window(first * size, (held.before(ends[stretch + 1]) - first) * size);
  };
  const auto incoming = [&](std::size_t peer) {
    const stripes theirs{from.layout, peer};
    const std::size_t first = theirs.before(own_ends[stretch]);
    const std::size_t count = theirs.before(own_ends[stretch + 1]) - first;
    if (count == 0) return region{};
    region rows = with_extents(to.local.window((theirs.position_of(first) - needed.first) * size, 0),
                               {2, {divide_up(count, theirs.width), smaller(count, theirs.width)}});
    rows.strides[0] = to_signed(theirs.period * size);
    rows.measure();
    return rows;
  };
  for (; stretch != (one_period ? 1 : 3); ++stretch) exchange_parts(via, outgoing, incoming);
}

/// One extent of -1 takes what the others leave.
inline extent_list extents_for(const array_state& source, integer_span given, const call_site& site) {
  std::array<any_integer, max_axes> known;
  std::size_t open = max_axes;
  for (std::size_t axis = 0; axis != given.size(); ++axis) {
    if (open == max_axes && given[axis] == -1) open = axis;
    known[axis] = axis == open ? 1 : given[axis];
  }
  extent_list extents = checked_extents({known.data(), given.size()}, source.element(), site);
  const std::size_t rest = extents.count();
  if (open != max_axes && rest != 0) extents[open] = source.layout.size() / rest;
  if (extents.count() != source.layout.size() || (open != max_axes && rest == 0))
    site.fail({"shape ", shape_text(source.layout.extents), " has ", source.layout.size(),
               " elements and cannot become ", given_text(given)});
  return extents;
}

COLL_DETAIL_INLINE array_state reshaped_array(const array_state& source, integer_span given, const array_kind& kind,
                                              const call_site& site) {
  array_state result{source.comm};
  const auto check = [&](array_terms& terms) {
    terms.name(source);
    terms.shape = extents_for(source, given, site);
    result = kind.make(source.comm, array_layout::in_blocks(terms.shape, 0, source.ranks()));
  };
  communicate(source.comm, site, check, [&](call_sequence& via) { move_in_order(via, source, result); });
  return result;
}

}  // namespace coll::detail
