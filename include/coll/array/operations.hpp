// What the templates of arrays hand to the core. All but `copied` and `loose_part` are collective.
#pragma once

#include "coll/array/selection.hpp"

namespace coll::detail {

/// What all ranks must share in a call on arrays.
struct array_terms {
  /// Errors show the shape of the array that is named last.
  void name(const array_layout& layout, const element_type& element) {
    call.element = &element;
    shape = layout.extents;
    add(layout.key());
  }
  void name(const array_state& array) { name(array.layout, array.element()); }
  void add(std::uint64_t value) { key = mix(key + 1, value); }

  signature call{};
  extent_list shape{};
  std::size_t key = 0;
};

/// If `check` fails on any rank, or the terms differ, all ranks throw.
void agree_on(const communicator& comm, const call_site& site, callback<void(array_terms&)> check);

array_state new_array(const communicator& comm, integer_span given, axis along, const array_kind& kind,
                      const call_site& site);
array_layout joined_layout(const communicator& comm, const region& part, axis along, const call_site& site);
array_state scattered(const communicator& comm, const region& whole, root at, axis along, const array_kind& kind,
                      const call_site& site);

/// A copy with the same layout.
array_state copied(const array_state& source, const array_kind& kind);
void assign_elements(const array_state& to, const array_state& from, const call_site& site);
/// Without `counts`, the result is split in blocks.
array_state redistributed(const array_state& source, axis along, const count_source& counts, const array_kind& kind,
                          const call_site& site);
array_state reshaped_array(const array_state& source, integer_span given, const array_kind& kind,
                           const call_site& site);

/// Where a call leaves its result: in a tensor that it makes, or in the caller's buffer.
struct fetch_target {
  result_maker maker{};
  region given{};
};

void fetch_everywhere(const array_state& source, const fetch_target& target, const call_site& site);
void fetch_to_root(const array_state& source, const fetch_target& target, root at, const call_site& site);
/// Each rank has choices of its own. What `maker` makes has no gaps.
void fetch_selected(const array_state& source, choice_list choices, const result_maker& maker, const call_site& site);

struct fold_plan {
  array_state result;
  axis_set folded = 0;
};

/// The first step of a fold: checks `given`, where none means all axes, and makes the result if it has a `kind`.
fold_plan prepare_fold(const array_state& source, integer_span given, const reducer& op, const array_kind* kind,
                       const call_site& site);
void fold_to_value(const array_state& source, const reducer& op, void* value, const call_site& site);
array_state fold_to_array(const array_state& source, integer_span given, const reducer& op, const array_kind& kind,
                          const call_site& site);
/// One rank's buffer as its part of an array without a layout, for a call that goes on with `allreduce_words`. It
/// communicates only to tell that call on the other ranks of a bad buffer.
array_state loose_part(const communicator& comm, const region& buffer, const call_site& site);
/// With `whole`, it is all of a fold of `source` to a value by that reduction, and makes the checks of `prepare_fold`.
void allreduce_words(const array_state& source, const region& words, const reducer& op, const reducer* whole,
                     const call_site& site);

}  // namespace coll::detail
