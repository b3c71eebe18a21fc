// Reductions whose kind or element type is known at run time only.
#pragma once

#include "coll/data/reducer.hpp"

namespace coll {

/// One of the reductions of `op`, chosen at run time. It serves a collective on an `any_view`, or on a buffer whose
/// elements have a `dtype`. If they lack that reduction, the call throws `argument_error`.
class any_op {
 public:
  /// `op::sum`
  constexpr any_op() = default;

  /// Takes any of `op`.
  template <detail::op_kind Kind>
  constexpr any_op(detail::built_in_op<Kind>) : value_(Kind) {}

  /// Whether they are the same reduction.
  friend bool operator==(any_op, any_op) = default;

 private:
  friend detail::private_access;

  detail::op_kind value_ = detail::op_kind::sum;
};

namespace detail {

/// A template, so that from headers alone only a program that needs all kernels compiles them.
template <class = void>
struct run_time_reductions {
  /// Its `fold` is null if the type has no such reduction.
  static const reduction_type& find(dtype type, op_kind kind);
};

/// As `describe_reduction`, where `T` may be `any_element`, and `op` an `any_op` or one that comes with its identity.
template <class T, class Op>
reducer describe_reduction(Op& op, const element_type& element) {
  if constexpr (std::same_as<Op, any_op>) {
    return {&run_time_reductions<>::find(element.code, value_of(op))};
  } else if constexpr (requires { op.identity_as(element.code); }) {
    reducer result = detail::describe_reduction<T>(op.op, element);
    result.identity = op.identity_as(element.code);
    return result;
  } else if constexpr (std::same_as<T, any_element>) {
    return {&run_time_reductions<>::find(element.code, op_traits<Op>::kind)};
  } else {
    return detail::describe_reduction<T>(op);
  }
}

}  // namespace detail
}  // namespace coll
