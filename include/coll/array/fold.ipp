// Folds axes of a distributed array: each rank its own part, and then the ranks' partial results.
#pragma once

#include "coll/array/fetch.ipp"
#include "coll/array/local_fold.hpp"
#include "coll/array/movement.ipp"

namespace coll::detail {

/// The result keeps the split if its axis stays. Else it is in blocks along axis 0.
inline array_layout folded_layout(const array_layout& layout, axis_set folded) {
  const extent_list extents = without(layout.extents, folded);
  if (has_axis(folded, layout.axis)) return array_layout::in_blocks(extents, 0, layout.ranks());
  return {extents, axis_without(layout.axis, folded), layout.offsets, layout.reversed};
}

/// Returns the axes that are folded.
inline axis_set check_fold(array_terms& terms, const array_state& source, integer_span given, const reducer& op,
                           const call_site& site) {
  const array_layout& layout = source.layout;
  axis_set folded = given.empty() ? every_axis : 0;
  terms.name(source);
  terms.call.reduction = op.type;
  for (const any_integer along : given) {
    const std::size_t axis = checked_axis(along, layout.extents, site);
    if (has_axis(folded, axis)) site.fail({"axis ", axis, " of shape ", shape_text(layout.extents), " is given twice"});
    folded |= 1U << axis;
    if (given.size() == 1) terms.call.axis = axis;
  }
  terms.add(folded);
  if (op.identity == nullptr && without(layout.extents, ~folded).count() == 0)
    site.fail({"shape ", shape_text(layout.extents), " has no elements to reduce, and ", op.type->name.text,
               " has no identity"});
  return folded;
}

COLL_DETAIL_INLINE fold_plan prepare_fold(const array_state& source, integer_span given, const reducer& op,
                                          const array_kind* kind, const call_site& site) {
  fold_plan plan{{source.comm}};
  agree_on(source.comm, site, [&](array_terms& terms) {
    plan.folded = check_fold(terms, source, given, op, site);
    if (kind != nullptr) plan.result = kind->make(source.comm, folded_layout(source.layout, plan.folded));
  });
  return plan;
}

class array_folder {
 public:
  array_folder(const reducer& op, const element_type& element, call_sequence& via)
      : op_(op), local_(op, element), via_(via) {}

  /// `result` has the `folded_layout`.
  void fold_into(const array_state& source, axis_set folded, const array_state& result) {
    if (source.layout.size() == 0) {
      if (result.local.bytes != 0) fill(result.local, op_.identity);
    } else if (!has_axis(folded, source.layout.axis)) {
      const array_state totals = finished(source.local, folded, result.layout, source, folded);
      copy(totals.local, result.local, 0, result.local.bytes);
    } else if (const axis_set later = first_pass(source, folded); later != folded) {
      const array_state rest = prefolded(source, later);
      const array_state totals =
          array_kind{&source.element()}.make(rest.comm, folded_layout(rest.layout, folded ^ later));
      fold_into(rest, folded ^ later, totals);
      move_elements(via_, totals, result);
    } else {
      // Each rank folds an equal share of the results, however the result itself is split.
      const array_state rows = partial_rows(source, folded, result.layout.size());
      const array_state columns =
          partial_array(source, array_layout::in_blocks(rows.layout.extents, 1, source.ranks()));
      move_elements(via_, rows, columns);
      move_in_order(via_, finished(columns.local, 1, folded_layout(columns.layout, 1), source, folded), result);
    }
  }

  /// Every rank folds the same partial results in the same order, and so gets the same bits.
  void fold_all(const array_state& source, void* value) {
    const std::size_t size = source.layout.size();
    if (size == 0) return (void)std::memcpy(value, op_.identity, source.element().size);
    if (const axis_set later = first_pass(source, every_axis); later != every_axis)
      return fold_all(prefolded(source, later), value);
    const array_state rows = partial_rows(source, every_axis, 1);
    std::vector<std::byte> bytes((rows.layout.size() + 1) * local_.partial().size);
    const region partials = describe_dense(bytes.data() + local_.partial().size, local_.partial(), rows.layout.extents);
    join_everywhere(via_, rows, partials);
    local_.fold(partials, every_axis, bytes.data());
    local_.finish(bytes.data(), 1, size);
    std::memcpy(value, bytes.data(), source.element().size);
  }

 private:
  /// In row-major order the ranks' parts interleave on the axes before the split one. Where the order matters, those
  /// axes wait for a second pass.
  [[nodiscard]] axis_set first_pass(const array_state& source, axis_set folded) const {
    return op_.type->commutative ? folded : folded >> source.layout.axis << source.layout.axis;
  }

  array_state prefolded(const array_state& source, axis_set later) {
    array_state rest = array_kind{&source.element()}.make(source.comm, folded_layout(source.layout, later));
    fold_into(source, later, rest);
    return rest;
  }

  [[nodiscard]] array_state partial_array(const array_state& source, array_layout layout) const {
    return array_kind{&local_.partial()}.make(source.comm, std::move(layout));
  }

  /// One row of partial results for each rank that has elements, so that no identity is needed.
  array_state partial_rows(const array_state& source, axis_set folded, std::size_t width) {
    offset_list offsets(source.ranks() + 1);
    for (std::size_t rank = 0; rank != source.ranks(); ++rank)
      offsets[rank + 1] = offsets[rank] + smaller(source.layout.count(rank), 1);
    array_state rows = partial_array(source, {{2, {offsets.back(), width}}, 0, offsets, source.layout.reversed});
    local_.fold(source.local, folded, rows.local.data);
    return rows;
  }

  /// Folds `axes` of `in` to this rank's part of the results of folding `source`, on the host.
  array_state finished(const region& in, axis_set axes, const array_layout& layout, const array_state& source,
                       axis_set folded) {
    array_state totals = partial_array(source, layout);
    local_.fold(in, axes, totals.local.data);
    local_.finish(totals.local.data, totals.local.count(), without(source.layout.extents, ~folded).count());
    totals.local = describe_dense(totals.local.data, source.element(), totals.local.extents);
    return totals;
  }

  const reducer& op_;
  local_folder local_;
  call_sequence& via_;
};

COLL_DETAIL_INLINE void fold_to_value(const array_state& source, const reducer& op, void* value,
                                      const call_site& site) {
  prepare_fold(source, {}, op, nullptr, site);
  communicate(source.comm, site,
              [&](call_sequence& via) { array_folder{op, source.element(), via}.fold_all(source, value); });
}

COLL_DETAIL_INLINE array_state loose_part(const communicator& comm, const region& buffer, const call_site& site) {
  try {
    require_reachable(comm, buffer, site);
  } catch (const error&) {
    agree_on(comm, site, [](array_terms&) { throw; });
  }
  return {comm, {}, buffer};
}

COLL_DETAIL_INLINE void allreduce_words(const array_state& source, const region& words, const reducer& op,
                                        const reducer* whole, const call_site& site) {
  const auto body = [&](call_sequence& via) { via({&patterns::allreduce, words, words, op}); };
  if (whole == nullptr) return communicate(source.comm, site, body);
  communicate(source.comm, site, [&](array_terms& terms) { check_fold(terms, source, {}, *whole, site); }, body);
}

COLL_DETAIL_INLINE array_state fold_to_array(const array_state& source, integer_span given, const reducer& op,
                                             const array_kind& kind, const call_site& site) {
  const fold_plan plan = prepare_fold(source, given, op, &kind, site);
  communicate(source.comm, site, [&](call_sequence& via) {
    array_folder{op, source.element(), via}.fold_into(source, plan.folded, plan.result);
  });
  return plan.result;
}

}  // namespace coll::detail
