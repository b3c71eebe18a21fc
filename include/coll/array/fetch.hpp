// Brings elements of a distributed array into a buffer of one rank's own.
#pragma once

#include "coll/array/movement.hpp"
#include "coll/array/selection.hpp"
#include "coll/collective/buffer_call.hpp"

namespace coll::detail {

template <class Tensor>
result_maker maker_of(Tensor& result) {
  return {&result, [](void* address, const extent_list& extents) {
            return detail::describe(*static_cast<Tensor*>(address) =
                                        Tensor{to_shape<typename Tensor::shape_type>(extents)});
          }};
}

/// Where a call leaves its result: in a tensor that it makes, or in the caller's buffer.
struct fetch_target {
  [[nodiscard]] region provide(const array_state& source, const extent_list& extents, const call_site& site) const {
    if (maker.make != nullptr) return maker.make(maker.result, extents);
    require_writable(given, site);
    require_reachable(source.comm, given, site);
    if (overlap(source.local, given)) site.fail({"the output overlaps this rank's part of the array"});
    if (given.extents == extents) return given;
    if (given.extents.ndim != 1 || !given.dense || given.count() != extents.product(0, extents.ndim))
      site.fail(
          {"the output has shape ", shape_text(given.extents), ", but the result has shape ", shape_text(extents)});
    return with_extents(given, extents);
  }

  result_maker maker{};
  region given = describe_bytes(nullptr, 0);
};

/// `out` has the shape of the array.
inline void join_everywhere(const channel& via, const array_state& source, region out) {
  const array_layout& layout = source.layout;
  region in = source.local;
  // Seen from the far end, the parts of a reversed array are in rank order.
  if (layout.reversed)
    for (region* side : {&in, &out})
      keep(*side, layout.axis, {side->extents[layout.axis] - 1, side->extents[layout.axis], -1});
  via.allgather(in, partition::along(out, layout.axis, layout.offsets));
  settle_all();
}

inline void fetch_everywhere(const array_state& source, const fetch_target& target, const call_site& site) {
  region out;
  const auto check = [&](array_terms& terms) {
    terms.name(source);
    out = target.provide(source, source.layout.extents, site);
  };
  communicate(source.comm, site, check, [&](const channel& via) { join_everywhere(via, source, out); });
}

inline void fetch_to_root(const array_state& source, const fetch_target& target, root at, const call_site& site) {
  const array_layout& layout = source.layout;
  array_state whole{source.comm};
  const auto check = [&](array_terms& terms) {
    terms.name(source);
    terms.call.root = to_size(checked_rank(value_of(at), source.comm.size(), "root", site));
    whole.layout = array_layout::on_one_rank(layout.extents, layout.axis, terms.call.root, source.ranks());
    whole.local = terms.call.root == source.rank()
                      ? target.provide(source, layout.extents, site)
                      : describe_dense(nullptr, source.element(), whole.layout.part(source.rank()));
  };
  communicate(source.comm, site, check, [&](const channel& via) { move_elements(via, source, whole); });
}

/// Each rank has choices of its own. What `maker` makes has no gaps.
inline void fetch_selected(const array_state& source, choice_list choices, const result_maker& maker,
                           const call_site& site) {
  const array_layout& layout = source.layout;
  selection wanted;
  region out;
  const auto check = [&](array_terms& terms) {
    terms.name(source);
    wanted = selection::of(choices, layout.extents, site);
    const extent_list extents = wanted.extents(layout.extents.ndim);
    out = with_extents(maker.make(maker.result, without(extents, wanted.dropped)), extents);
  };
  communicate(source.comm, site, check, [&](const channel& via) {
    const std::vector<selection> requests = pooled(via, wanted);
    exchange_parts(via, [&](std::size_t peer) {
      traffic both{selected_locally(source, requests[peer]), out};
      keep(both.incoming, layout.axis, positions_on(layout, peer, wanted.runs[layout.axis]));
      return both;
    });
  });
}

template <class Tensor>
Tensor fetched(const array_state& source, choice_list choices, const call_site& site) {
  Tensor result;
  fetch_selected(source, choices, maker_of(result), site);
  return result;
}

}  // namespace coll::detail
