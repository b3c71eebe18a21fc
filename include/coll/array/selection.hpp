// Chooses and reorders the elements of a distributed array. No element moves, and no message is sent.
#pragma once

#include "coll/array/state.hpp"
#include "coll/data/subview.hpp"

namespace coll::detail {

/// Any `selector`.
struct axis_choice {
  axis_choice(all_t = {}) {}
  axis_choice(const slice& given) : range(given) {}
  axis_choice(any_integer given) : index(given), drops_axis(true) {}
  axis_choice(integer auto given) : index(given), drops_axis(true) {}

  [[nodiscard]] index_run run(const extent_list& extents, std::size_t axis, const call_site& site) const try {
    return drops_axis ? selected(index, extents[axis], site)
                      : selected(range, extents[axis], {"slice", origin_of(range)});
  } catch (const argument_error& cause) {
    if (drops_axis) site.fail({"index ", index, " is out of range for axis ", axis, " of shape ", shape_text(extents)});
    site.fail({"axis ", axis, " of shape ", shape_text(extents), " cannot take the ", cause.what()});
  }

  slice range{all, all};
  any_integer index;
  bool drops_axis = false;
};

using choice_list = std::initializer_list<axis_choice>;

/// The axes that are left of `N` after `Selectors`.
template <std::size_t N, class... Selectors>
inline constexpr std::size_t axes_left = (N - ... - (integer<Selectors> ? 1U : 0U));

struct selection {
  /// Axes beyond the choices are taken whole.
  static selection of(choice_list choices, const extent_list& extents, const call_site& site) {
    selection result;
    for (std::size_t axis = 0; axis != extents.ndim; ++axis) {
      const axis_choice choice = axis < choices.size() ? choices.begin()[axis] : axis_choice{};
      result.runs[axis] = choice.run(extents, axis, site);
      if (choice.drops_axis) result.dropped |= 1U << axis;
    }
    return result;
  }

  /// Dropped axes are still there, with extent 1.
  [[nodiscard]] extent_list extents(std::size_t ndim) const {
    extent_list result{ndim};
    for (std::size_t axis = 0; axis != ndim; ++axis) result[axis] = runs[axis].count;
    return result;
  }

  std::array<index_run, max_axes> runs{};
  axis_set dropped = 0;
};

/// How many indices of `run` come before it crosses the line between the indices `line - 1` and `line`.
constexpr std::size_t count_before(const index_run& run, std::size_t line) {
  if (run.step > 0) return line <= run.start ? 0 : smaller(run.count, divide_up(line - run.start, to_size(run.step)));
  return line > run.start ? 0 : smaller(run.count, (run.start - line) / to_size(-run.step) + 1);
}

/// The positions within a run on the split axis whose indices `rank` holds.
inline index_run positions_on(const array_layout& layout, std::size_t rank, const index_run& run) {
  const std::size_t low = count_before(run, layout.start(rank));
  const std::size_t high = count_before(run, layout.start(rank) + layout.count(rank));
  return {smaller(low, high), larger(low, high) - smaller(low, high)};
}

inline void keep(region& elements, std::size_t axis, const index_run& run) {
  elements.narrow(axis, run.start, run.count);
  elements.strides[axis] *= run.step;
  elements.measure();
}

/// This rank's share of a selection, with all its axes.
inline region selected_locally(const array_state& array, selection chosen) {
  index_run& split = chosen.runs[array.layout.axis];
  const index_run mine = positions_on(array.layout, array.rank(), split);
  split.start += to_size(to_signed(mine.start) * split.step) - array.layout.start(array.rank());
  split.count = mine.count;
  region result = array.local;
  for (std::size_t axis = 0; axis != result.extents.ndim; ++axis) keep(result, axis, chosen.runs[axis]);
  return result;
}

inline void drop_axes(array_state& array, axis_set dropped) {
  array_layout& layout = array.layout;
  region& local = array.local;
  layout.extents = without(layout.extents, dropped);
  if (has_axis(dropped, layout.axis)) {
    // One rank holds the chosen index, and so all that is left.
    for (std::size_t& offset : layout.offsets) offset *= layout.extents[0];
    layout.axis = 0;
  } else {
    layout.axis = axis_without(layout.axis, dropped);
  }
  for (std::size_t axis = 0; axis != local.extents.ndim; ++axis)
    if (!has_axis(dropped, axis)) local.strides[axis_without(axis, dropped)] = local.strides[axis];
  local.extents = layout.part(array.rank());
  local.measure();
}

inline array_state select(const array_state& source, choice_list choices, const call_site& site) {
  const array_layout& whole = source.layout;
  const selection chosen = selection::of(choices, whole.extents, site);
  const index_run& split = chosen.runs[whole.axis];
  array_state result{source.comm, whole, selected_locally(source, chosen), source.owner};
  array_layout& layout = result.layout;
  layout.extents = chosen.extents(whole.extents.ndim);
  layout.reversed = whole.reversed != (split.step < 0);
  for (std::size_t rank = 0; rank != whole.ranks(); ++rank)
    layout.offsets[rank + 1] = layout.offsets[rank] + positions_on(whole, rank, split).count;
  for (const index_run& run : chosen.runs) layout.history = mix(mix(layout.history + 1, run.start), to_size(run.step));
  drop_axes(result, chosen.dropped);
  return result;
}

/// Axis `i` of the result is axis `order[i]` of `source`.
inline region reordered(const region& source, std::span<const std::size_t> order) {
  region result = source;
  for (std::size_t axis = 0; axis != order.size(); ++axis) {
    result.extents[axis] = source.extents[order[axis]];
    result.strides[axis] = source.strides[order[axis]];
  }
  result.measure();
  return result;
}

inline array_state reordered(const array_state& source, std::span<const std::size_t> order) {
  array_state result{source.comm, source.layout, reordered(source.local, order), source.owner};
  for (std::size_t axis = 0; axis != order.size(); ++axis) {
    result.layout.extents[axis] = source.layout.extents[order[axis]];
    result.layout.history = mix(result.layout.history + 1, order[axis]);
    if (order[axis] == source.layout.axis) result.layout.axis = axis;
  }
  if (!order.empty() && order.back() != order.size() - 1) result.layout.turned = true;
  return result;
}

}  // namespace coll::detail
