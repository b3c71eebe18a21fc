// The outputs that a reduction can write to: those of its input's element type, and wider ones.
#pragma once

#include "coll/data/rules.hpp"
#include "coll/data/widening.hpp"

namespace coll {
namespace detail {

template <class Out, class In>
concept wider_than = buffer<Out> && buffer<In> && widens(dtype_of<element_of<In>>, dtype_of<element_of<Out>>);

/// The buffer in whose element type a reduction is done, as far as the compiler knows.
template <class In, class Out>
using folded_buffer = std::conditional_t<wider_than<Out, In>, Out, In>;

/// Also one that comes with its identity.
template <class Op>
constexpr bool is_built_in() {
  if constexpr (requires(Op& both) { both.identity_as(no_dtype); }) return is_built_in<decltype(Op::op)>();
  else return std::same_as<Op, any_op> || op_traits<Op>::kind != op_kind::custom;
}

template <class B>
concept may_have_dtype = run_time_buffer<B> || (buffer<B> && dtype_of<element_of<B>> != no_dtype);

/// Whether only the call can tell if the output is wider.
template <class Out, class In>
concept may_be_wider_than = may_have_dtype<Out> && may_have_dtype<In> && (run_time_buffer<Out> || run_time_buffer<In>);

}  // namespace detail

/// An `output_for` the input `In` of a reduction, or a buffer of a wider type that holds all its values: `float` or
/// `double` for a shorter floating-point type, or an integer for a shorter one.
template <class B, class In>
concept reduction_output_for = output_for<B, In> || (in_place_buffer<B> && detail::wider_than<B, In>);

/// The same for a non-blocking call, which also takes a temporary, and hands it back.
template <class B, class In>
concept request_reduction_output_for = request_output_for<B, In> || (writable_buffer<B> && detail::wider_than<B, In>);

/// A reduction from `In` into `Out`. If that is wider, it is a built-in reduction for its elements.
template <class Op, class In, class Out>
concept reduction_into = reduction_for<Op, detail::folded_buffer<In, Out>> &&
                         (!detail::wider_than<Out, In> || detail::is_built_in<std::decay_t<Op>>());

namespace detail {
namespace rule {

struct the_buffers_must_have_one_element_type_or_the_output_a_wider_one;
struct a_wider_output_needs_a_built_in_reduction_for_its_type;

}  // namespace rule

template <first_buffer Use, class... Arguments>
struct fold_rule : decltype(find_broken_rule<Use, Arguments...>()) {};

template <first_buffer Use, class In, class Out, class... Rest>
  requires std::same_as<broken_rule<In, Out>, rule::the_buffers_must_have_one_element_type>
struct fold_rule<Use, In, Out, Rest...>
    : std::conditional_t<
          !wider_than<Out, In>,
          std::type_identity<rule::the_buffers_must_have_one_element_type_or_the_output_a_wider_one>,
          std::conditional_t<((callable_argument<bare<Rest>> && !reduction_into<Rest, In, Out>) || ...),
                             std::type_identity<rule::a_wider_output_needs_a_built_in_reduction_for_its_type>,
                             decltype(find_broken_rule<Use, bare<Out>&, Out, Rest...>())>> {};

/// As `broken_rule` and `broken_in_place_rule`, for a reduction.
template <class... Arguments>
using broken_fold_rule = typename fold_rule<first_buffer::read, Arguments...>::type;
template <class... Arguments>
using broken_in_place_fold_rule = typename fold_rule<first_buffer::written, Arguments...>::type;

}  // namespace detail
}  // namespace coll
