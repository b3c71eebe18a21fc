// Moves elements to an array of another shape, in which they keep their row-major positions.
#pragma once

#include "coll/array/movement.ipp"

namespace coll::detail {

/// The ends of the stretches in which a block of positions arrives: the rest of a period, whole periods, and the
/// beginning of one. In each of them, what one rank sends has strides.
inline std::array<std::size_t, 4> stretches_of(const stripes& block, std::size_t period, bool one_period) {
  const std::size_t end = block.first + block.width;
  const std::size_t head = one_period ? end : smaller(round_up(block.first, period), end);
  return {block.first, head, larger(round_down(end, period), head), end};
}

/// `to` has no gaps, and is split along its first axis.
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
