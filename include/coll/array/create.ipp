// Makes distributed arrays.
#pragma once

#include "coll/array/movement.ipp"

namespace coll::detail {

COLL_DETAIL_INLINE void agree_on(const communicator& comm, const call_site& site, callback<void(array_terms&)> check) {
  communicate(comm, site, check, [](call_sequence&) {});
}

COLL_DETAIL_INLINE array_state new_array(const communicator& comm, integer_span given, axis along,
                                         const array_kind& kind, const call_site& site) {
  array_state result{comm};
  agree_on(comm, site, [&](array_terms& terms) {
    const extent_list extents = checked_extents(given, *kind.element, site);
    terms.call.axis = checked_axis(value_of(along), extents, site);
    array_layout layout = array_layout::in_blocks(extents, terms.call.axis, to_size(comm.size()));
    terms.name(layout, *kind.element);
    result = kind.make(comm, std::move(layout));
  });
  return result;
}

COLL_DETAIL_INLINE array_layout joined_layout(const communicator& comm, const region& part, axis along,
                                              const call_site& site) {
  std::size_t axis = 0;
  std::vector<std::size_t> counts;
  const auto check = [&](array_terms& terms) {
    require_reachable(comm, part, site);
    axis = terms.call.axis = terms.call.free_axis = checked_axis(value_of(along), part.extents, site);
    terms.call.element = part.element;
    terms.shape = part.extents;
  };
  communicate(comm, site, check, [&](call_sequence& via) { counts = via.allgather(part.extents[axis]); });
  offset_list offsets = offsets_of(counts.data(), counts.size(), site);
  const extent_list extents = part.extents.with(axis, offsets.back());
  checked_size(extents, part.element->size, site);
  return {extents, axis, std::move(offsets)};
}

COLL_DETAIL_INLINE array_state scattered(const communicator& comm, const region& whole, root at, axis along,
                                         const array_kind& kind, const call_site& site) {
  std::size_t owner = 0;
  extent_list extents = whole.extents;
  const auto check = [&](array_terms& terms) {
    owner = terms.call.root = to_size(checked_rank(value_of(at), comm.size(), "root", site));
    terms.call.element = whole.element;
    if (owner == to_size(comm.rank())) require_reachable(comm, whole, site);
    terms.add(extents.ndim);
  };
  communicate(comm, site, check, [&](call_sequence& via) {
    const region words = describe_bytes(&extents, sizeof extents);
    via({&patterns::broadcast, words, words, {}, owner});
  });
  std::array<any_integer, max_axes> given;
  std::copy_n(extents.values.begin(), max_axes, given.begin());
  array_state result = new_array(comm, {given.data(), extents.ndim}, along, kind, site);
  array_state source{comm, array_layout::on_one_rank(extents, result.layout.axis, owner, result.ranks()), whole};
  source.local.extents = source.layout.part(source.rank());
  source.local.measure();
  communicate(comm, site, [&](call_sequence& via) { move_elements(via, source, result); });
  return result;
}

}  // namespace coll::detail
