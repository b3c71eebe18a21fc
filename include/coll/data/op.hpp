// The reductions, and which elements each can combine.
#pragma once

#include <functional>

#include "coll/data/buffer.hpp"
#include "coll/data/datatype.hpp"
#include "coll/data/ordering.hpp"

namespace coll {

class any_op;

namespace detail {

enum class op_kind : std::uint8_t {
  sum,
  prod,
  min,
  max,
  mean,
  logical_and,
  logical_or,
  logical_xor,
  bit_and,
  bit_or,
  bit_xor,
  minloc,
  maxloc,
  custom
};

constexpr bool chooses(op_kind kind) {
  using enum op_kind;
  return kind == min || kind == max || kind == minloc || kind == maxloc;
}

/// A value, and where it lies.
template <class T>
concept located_value = is_product<T> && std::tuple_size<T>::value == 2;

/// Whether a reduction has a meaning of coll's own on `T`, which is no array.
template <op_kind Kind, class T>
constexpr bool is_built_in_for() {
  using enum op_kind;
  constexpr bool whole = std::is_integral_v<T>;
  constexpr bool fractional = real_number<T> || complex_number<T>;
  if constexpr (time_span<T> && (Kind == sum || Kind == mean)) return is_built_in_for<Kind, typename T::rep>();
  if (Kind == sum || Kind == prod) return fractional || (whole && !std::same_as<T, bool>);
  if (Kind == mean) return fractional;
  if (chooses(Kind)) return has_own_order<T> && (Kind == min || Kind == max || located_value<T>);
  if (Kind == bit_and || Kind == bit_or || Kind == bit_xor) return whole || std::is_enum_v<T>;
  return Kind != custom && whole;
}

/// Whether a class has the operator that a reduction stands for.
template <op_kind Kind, class T>
constexpr bool has_operator_for() {
  using enum op_kind;
  if constexpr (!std::is_class_v<T> || half_float<T>) return false;
  else if constexpr (fixed_eigen<T>) return false;
  else if constexpr (Kind == sum) return std::is_invocable_r_v<T, std::plus<>, const T&, const T&>;
  else if constexpr (Kind == prod) return std::is_invocable_r_v<T, std::multiplies<>, const T&, const T&>;
  else if constexpr (Kind == bit_and) return std::is_invocable_r_v<T, std::bit_and<>, const T&, const T&>;
  else if constexpr (Kind == bit_or) return std::is_invocable_r_v<T, std::bit_or<>, const T&, const T&>;
  else if constexpr (Kind == bit_xor) return std::is_invocable_r_v<T, std::bit_xor<>, const T&, const T&>;
  else
    return chooses(Kind) && (Kind == min || Kind == max || located_value<T>) && requires(const T& a) { bool{a < a}; };
}

template <op_kind Kind, class T>
concept combines = is_built_in_for<Kind, T>() || has_operator_for<Kind, T>();

namespace no_adl {

template <op_kind Kind>
struct built_in_op {
  /// Combines two values as a collective would, so that serial code can use the same reduction.
  template <class T>
    requires(Kind != op_kind::mean && combines<Kind, canonical_t<T>>)
  constexpr T operator()(const T& a, const T& b) const {
    using enum op_kind;
    constexpr extreme wanted = Kind == min || Kind == minloc ? extreme::least : extreme::greatest;
    if constexpr (aliased_element<T>) {
      return std::bit_cast<T>((*this)(std::bit_cast<canonical_t<T>>(a), std::bit_cast<canonical_t<T>>(b)));
    } else if constexpr (Kind == min || Kind == max) {
      return detail::preference<wanted>(a, b) < 0 ? b : a;
    } else if constexpr (chooses(Kind)) {
      return detail::preference_with_place<wanted>(a, b) < 0 ? b : a;
    } else if constexpr (std::is_enum_v<T>) {
      using number = std::underlying_type_t<T>;
      return static_cast<T>((*this)(static_cast<number>(a), static_cast<number>(b)));
    } else if constexpr (half_float<T>) {
      return static_cast<T>((*this)(static_cast<float>(a), static_cast<float>(b)));
    } else if constexpr (std::is_integral_v<T> && (Kind == sum || Kind == prod)) {
      using wrapping = std::make_unsigned_t<decltype(+a)>;
      const auto left = static_cast<wrapping>(+a);
      const auto right = static_cast<wrapping>(+b);
      return static_cast<T>(Kind == sum ? left + right : left * right);
    } else if constexpr (Kind == sum) return a + b;
    else if constexpr (Kind == prod) return a * b;
    else if constexpr (Kind == logical_and) return static_cast<T>(a != T{} && b != T{});
    else if constexpr (Kind == logical_or) return static_cast<T>(a != T{} || b != T{});
    else if constexpr (Kind == logical_xor) return static_cast<T>((a != T{}) != (b != T{}));
    else if constexpr (Kind == bit_and) return static_cast<T>(a & b);
    else if constexpr (Kind == bit_or) return static_cast<T>(a | b);
    else return static_cast<T>(a ^ b);
  }
};

}  // namespace no_adl

using no_adl::built_in_op;

}  // namespace detail

/// The reductions. Arrays are combined item by item, and a class by its own operator.
namespace op {

using sum_t = detail::built_in_op<detail::op_kind::sum>;                  ///< The type of `sum`.
using prod_t = detail::built_in_op<detail::op_kind::prod>;                ///< The type of `prod`.
using min_t = detail::built_in_op<detail::op_kind::min>;                  ///< The type of `min`.
using max_t = detail::built_in_op<detail::op_kind::max>;                  ///< The type of `max`.
using mean_t = detail::built_in_op<detail::op_kind::mean>;                ///< The type of `mean`.
using logical_and_t = detail::built_in_op<detail::op_kind::logical_and>;  ///< The type of `logical_and`.
using logical_or_t = detail::built_in_op<detail::op_kind::logical_or>;    ///< The type of `logical_or`.
using logical_xor_t = detail::built_in_op<detail::op_kind::logical_xor>;  ///< The type of `logical_xor`.
using bit_and_t = detail::built_in_op<detail::op_kind::bit_and>;          ///< The type of `bit_and`.
using bit_or_t = detail::built_in_op<detail::op_kind::bit_or>;            ///< The type of `bit_or`.
using bit_xor_t = detail::built_in_op<detail::op_kind::bit_xor>;          ///< The type of `bit_xor`.
using minloc_t = detail::built_in_op<detail::op_kind::minloc>;            ///< The type of `minloc`.
using maxloc_t = detail::built_in_op<detail::op_kind::maxloc>;            ///< The type of `maxloc`.

inline constexpr sum_t sum{};                  ///< The default. Integers wrap.
inline constexpr prod_t prod{};                ///< Integers wrap.
inline constexpr min_t min{};                  ///< NaN wins, and -0 is below +0.
inline constexpr max_t max{};                  ///< NaN wins, and +0 is above -0.
inline constexpr mean_t mean{};                ///< Not for integers.
inline constexpr logical_and_t logical_and{};  ///< For `bool` and integers.
inline constexpr logical_or_t logical_or{};    ///< For `bool` and integers.
inline constexpr logical_xor_t logical_xor{};  ///< For `bool` and integers.
inline constexpr bit_and_t bit_and{};          ///< For integers and enums.
inline constexpr bit_or_t bit_or{};            ///< For integers and enums.
inline constexpr bit_xor_t bit_xor{};          ///< For integers and enums.
inline constexpr minloc_t minloc{};            ///< For pairs of a value and an index. A tie goes to the lowest index.
inline constexpr maxloc_t maxloc{};            ///< For pairs of a value and an index. A tie goes to the lowest index.

/// Promises that a callable's operands may be swapped, which lets MPI choose faster algorithms.
template <std::move_constructible Callable>
class commutative {
 public:
  /// Keeps its own `callable`.
  constexpr explicit commutative(Callable callable) : callable_(std::move(callable)) {}

  /// Calls it.
  template <class T>
    requires std::invocable<Callable&, const T&, const T&>
  constexpr decltype(auto) operator()(const T& a, const T& b) {
    return callable_(a, b);
  }

 private:
  Callable callable_;
};

}  // namespace op

namespace detail {

template <op_kind Kind, class Operand = void>
struct known_op {
  static constexpr op_kind kind = Kind;
  using operand = Operand;  ///< The only type that the callable takes without conversion, or `void`.
};

/// Which reduction a callable stands for. Adapters add their library's functors.
template <class Op>
struct op_traits : known_op<op_kind::custom> {};
template <op_kind Kind>
struct op_traits<built_in_op<Kind>> : known_op<Kind> {};
template <class Op>
struct op_traits<op::commutative<Op>> : op_traits<Op> {};
template <class T>
struct op_traits<std::plus<T>> : known_op<op_kind::sum, T> {};
template <class T>
struct op_traits<std::multiplies<T>> : known_op<op_kind::prod, T> {};
template <class T>
struct op_traits<std::logical_and<T>> : known_op<op_kind::logical_and, T> {};
template <class T>
struct op_traits<std::logical_or<T>> : known_op<op_kind::logical_or, T> {};
template <class T>
struct op_traits<std::bit_and<T>> : known_op<op_kind::bit_and, T> {};
template <class T>
struct op_traits<std::bit_or<T>> : known_op<op_kind::bit_or, T> {};
template <class T>
struct op_traits<std::bit_xor<T>> : known_op<op_kind::bit_xor, T> {};

template <class Op, class T>
struct is_commutative : std::false_type {};
template <class Op, class T>
struct is_commutative<op::commutative<Op>, T> : std::true_type {};

/// To Eigen, `std::plus` means what it does to coll, but `std::multiplies` means the product of matrices.
template <class Op, class T>
concept known_reduction =
    combines<op_traits<Op>::kind, innermost_t<T>> && !(fixed_eigen<T> && is_a<Op, std::multiplies>) &&
    (one_of<canonical_t<typename op_traits<Op>::operand>, void, innermost_t<T>> ||
     (fixed_eigen<T> && std::same_as<Op, std::plus<T>>));

/// A result that can hold every `T`. One that cannot shows that the operands were narrowed on their way in.
template <class Result, class T>
concept holds_every =
    std::same_as<bare<Result>, T> || (std::is_class_v<bare<Result>> && std::convertible_to<Result, T>) ||
    (half_float<T> && std::is_floating_point_v<bare<Result>>) ||
    (std::is_arithmetic_v<T> && requires(T value) { bare<Result>{value}; });

template <class Op, class T>
concept custom_reduction =
    op_traits<Op>::kind == op_kind::custom && !std::is_array_v<T> && requires(Op& op, const T& a) {
      { op(a, a) } -> holds_every<T>;
    };

/// Which of them an `any_view` has shows at the call.
template <class Op>
concept run_time_reduction = std::same_as<Op, any_op> || (op_traits<Op>::kind != op_kind::custom &&
                                                          std::is_void_v<typename op_traits<Op>::operand>);

/// A range or view is a buffer though it be callable, but an aggregate that is callable is a reduction.
template <class Op>
concept is_buffer_first = buffer<Op> && (range_like<Op> || mdspan_like<Op> || !element<Op>);

}  // namespace detail

/// Combines elements of type `T`: one of `op`, a matching `std::` functor, or any associative callable `T(T, T)`.
template <class Op, class T>
concept reduction =
    element<T> && !detail::is_buffer_first<std::decay_t<Op>> &&
    ((std::same_as<T, any_element> && detail::run_time_reduction<std::decay_t<Op>>) ||
     (!std::same_as<T, any_element> && (detail::known_reduction<std::decay_t<Op>, std::remove_const_t<T>> ||
                                        detail::custom_reduction<std::decay_t<Op>, std::remove_const_t<T>>)));

/// A reduction for the elements of the buffer `B`, or an `any_op` if they have a `dtype`.
template <class Op, class B>
concept reduction_for = reduction<Op, element_of<B>> ||
                        (std::same_as<std::decay_t<Op>, any_op> && detail::dtype_of<element_of<B>> != detail::no_dtype);

}  // namespace coll
