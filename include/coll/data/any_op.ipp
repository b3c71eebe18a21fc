#pragma once

#include "coll/data/any_op.hpp"

namespace coll::detail {

template <op_kind Kind>
inline constexpr reduction_type undefined_reduction{.kind = Kind, .name = op_names[static_cast<std::size_t>(Kind)]};

template <op_kind Kind, class T>
constexpr const reduction_type* reduction_or_none() {
  if constexpr (is_built_in_for<Kind, T>()) return &built_in_reduction_type<Kind, operand_t<Kind, T>>;
  else return &undefined_reduction<Kind>;
}

template <class... Types>
struct reduction_table {
  /// The last column is for `no_dtype`.
  template <std::size_t Kind>
  static constexpr const reduction_type* row[]{reduction_or_none<op_kind{Kind}, Types>()...,
                                               &undefined_reduction<op_kind{Kind}>};

  template <std::size_t... Kinds>
  static const reduction_type& find(dtype type, op_kind kind, std::index_sequence<Kinds...>) {
    static constexpr const reduction_type* const* rows[]{row<Kinds>...};
    return *rows[static_cast<std::size_t>(kind)][static_cast<std::size_t>(type)];
  }
};

template <class Unused>
const reduction_type& run_time_reductions<Unused>::find(dtype type, op_kind kind) {
  using table = std::conditional_t<std::is_void_v<Unused>, with_dtypes<reduction_table>, void>;
  return table::find(type, kind, std::make_index_sequence<static_cast<std::size_t>(op_kind::custom)>{});
}

}  // namespace coll::detail
