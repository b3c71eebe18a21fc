// The one description of a reduction that everything below the public templates works with.
#pragma once

#include <memory>
#include <optional>

#include "coll/data/callable_kernel.hpp"

namespace coll::detail {

/// The numbers that a device's kernel can fold. Their size is the reduction's `unit`.
enum class number_kind : std::uint8_t { other, unsigned_integer, signed_integer, ieee_float, bfloat };

template <class T>
inline constexpr number_kind number_kind_of =
    integer<T> ? std::is_signed_v<T> ? number_kind::signed_integer : number_kind::unsigned_integer
    : one_of<T, float, double> || is_binary16<T> ? number_kind::ieee_float
    : is_bfloat16<T>                             ? number_kind::bfloat
                                                 : number_kind::other;

/// What the compiler knows about a reduction on one type.
struct reduction_type {
  fold_function fold = nullptr;
  std::size_t unit = 1;  ///< The bytes that `fold` combines at a time: an element, or one of its items.
  op_kind kind = op_kind::custom;
  hashed_name name{};
  bool commutative = false;
  bool rounds = false;    ///< Whether the result depends on the order of the operands.
  bool is_users = false;  ///< Whether it runs the program's own code, which may throw.
  number_kind number = number_kind::other;
  /// Set where MPI's predefined operation gives the right value in every MPI.
  MPI_Datatype (*native_datatype)(std::source_location) = nullptr;

  /// Set where partial results are wider than the operands, as for half precision, which must be rounded only once:
  /// the reduction on those, and the ways there and on to the result.
  const reduction_type* wide = nullptr;
  fold_function widen = nullptr;
  fold_function narrow = nullptr;
  std::size_t growth = 1;        ///< From an operand to a partial result.
  std::size_t result_shift = 0;  ///< A result is 2 to this power times as long as an operand.
};

struct reducer {
  const reduction_type* type = nullptr;
  void* callable = nullptr;
  const void* identity = nullptr;  ///< One element, where the call has one.

  void fold(std::byte* out, const std::byte* const* inputs, std::size_t input_count, std::size_t bytes,
            std::size_t divisor = 1, std::byte* copy = nullptr, std::uint64_t claims = 0) const {
    type->fold({out, inputs, input_count, exact_quotient(bytes, type->unit), divisor, callable, copy, claims});
  }

  /// Whether the output has a wider type than the input. If so, a result may begin where an operand does.
  [[nodiscard]] bool widens() const { return type != nullptr && type->result_shift != 0; }
  [[nodiscard]] std::size_t result_bytes(std::size_t bytes) const { return bytes << type->result_shift; }
  [[nodiscard]] std::size_t operand_bytes(std::size_t bytes) const { return bytes >> type->result_shift; }

  // A fold in several stages carries its partial results in the wide type. `bytes` are those of the user's input.

  [[nodiscard]] reducer carried() const { return {type->wide != nullptr ? type->wide : type, callable}; }
  [[nodiscard]] std::size_t growth() const { return type->growth; }

  [[gnu::noinline]] void load(std::byte* carried, const std::byte* in, std::size_t bytes) const {
    if (type->wide != nullptr) type->widen({carried, &in, 1, bytes / type->unit});
    else if (carried != in) std::memcpy(carried, in, bytes);
  }

  /// Turns the carried fold of `contributors` operands into the result.
  [[gnu::noinline]] void finish(std::byte* out, const std::byte* carried, std::size_t bytes,
                                std::size_t contributors) const {
    (type->wide != nullptr ? type->narrow : type->fold)({out, &carried, 1, bytes / type->unit, contributors, callable});
  }
};

inline constexpr std::array<hashed_name, 14> op_names{"sum",         "prod",       "min",         "max",       "mean",
                                                      "logical_and", "logical_or", "logical_xor", "bit_and",   "bit_or",
                                                      "bit_xor",     "minloc",     "maxloc",      "a callable"};

template <std::size_t Bytes>
using unsigned_of_size = std::conditional_t<
    Bytes == 1, std::uint8_t,
    std::conditional_t<Bytes == 2, std::uint16_t, std::conditional_t<Bytes == 4, std::uint32_t, std::uint64_t>>>;

/// The type that a built-in reduction of `T` really works on. Few of them keep builds short.
template <op_kind Kind, class T>
constexpr auto operand_for() {
  constexpr bool orders = Kind == op_kind::min || Kind == op_kind::max;
  if constexpr (std::is_enum_v<T>) return operand_for<Kind, std::underlying_type_t<T>>();
  else if constexpr ((time_span<T> || time_point<T>) && is_built_in_for<Kind, T>())
    return operand_for<Kind, typename T::rep>();
  else if constexpr (complex_number<T> && Kind != op_kind::prod) return std::type_identity<typename T::value_type>{};
  else if constexpr (!integer<T> && !std::same_as<T, bool>) return std::type_identity<T>{};
  else if constexpr (orders && std::is_signed_v<T>)
    return std::type_identity<std::make_signed_t<unsigned_of_size<sizeof(T)>>>{};
  else return std::type_identity<unsigned_of_size<sizeof(T)>>{};
}

template <op_kind Kind, class T>
using operand_t = typename decltype(operand_for<Kind, T>())::type;

/// Some MPIs saturate narrow sums, compare unsigned values as signed, and let a NaN win or lose by its rank.
template <op_kind Kind, class T>
constexpr bool mpi_is_right_for() {
  using enum op_kind;
  if (Kind == sum || Kind == prod || Kind == mean) return standard_float<T> || (integer<T> && sizeof(T) >= 4);
  if (Kind == min || Kind == max) return integer<T> && std::is_signed_v<T> && sizeof(T) >= 4;
  return integer<T> && (Kind == bit_and || Kind == bit_or || Kind == bit_xor);
}

template <half_float T>
using half_format = std::conditional_t<is_bfloat16<T>, bfloat16_format, binary16_format>;

template <op_kind Kind, class T>
constexpr reduction_type built_in_reduction(bool commutes);

/// A class's own operator commutes only if the user has declared so.
template <op_kind Kind, class T, bool Commutes = is_built_in_for<Kind, T>()>
inline constexpr reduction_type built_in_reduction_type = built_in_reduction<Kind, T>(Commutes);

template <op_kind Kind, class T>
constexpr reduction_type built_in_reduction(bool commutes) {
  reduction_type type{.unit = sizeof(T),
                      .kind = Kind,
                      .name = op_names[static_cast<std::size_t>(Kind)],
                      .commutative = commutes,
                      .rounds = !std::is_integral_v<T>,
                      .is_users = !is_built_in_for<Kind, T>(),
                      .number = number_kind_of<T>};
  if constexpr (mpi_is_right_for<Kind, T>()) type.native_datatype = &mpi_datatype<T>;
  if constexpr (half_float<T>) {
    using format = half_format<T>;
    type.fold = &vector_kernel<Kind, format>::fold;
    if constexpr (Kind != op_kind::min && Kind != op_kind::max) {
      type.wide = &built_in_reduction_type<Kind, float>;
      type.widen = &vector_kernel<op_kind::sum, format, plain_format<float>>::fold;
      type.narrow = &vector_kernel<Kind, plain_format<float>, format>::fold;
      type.growth = sizeof(float) / sizeof(T);
    }
  } else if constexpr (integer<T> || one_of<T, float, double>) {
    type.fold = &vector_kernel<Kind, plain_format<T>>::fold;
  } else {
    type.fold = &callable_kernel<built_in_op<Kind>, T>::fold;
  }
  return type;
}

template <class Op, class T>
inline constexpr reduction_type custom_reduction_type{
    .fold = &callable_kernel<Op, T>::fold,
    .unit = sizeof(T),
    .name = is_commutative<Op, T>::value ? hashed_name{"a commutative callable"} : op_names.back(),
    .commutative = is_commutative<Op, T>::value,
    .rounds = !std::is_integral_v<T>,
    .is_users = true};

/// `op` must outlive the result.
template <class T, class Op>
reducer describe_reduction(Op& op) {
  constexpr op_kind kind = op_traits<std::remove_const_t<Op>>::kind;
  if constexpr (kind == op_kind::custom) return {&custom_reduction_type<Op, T>, static_cast<void*>(std::addressof(op))};
  else if constexpr (is_commutative<Op, T>::value && !is_built_in_for<kind, innermost_t<T>>())
    return {&built_in_reduction_type<kind, innermost_t<T>, true>};
  else return {&built_in_reduction_type<kind, operand_t<kind, innermost_t<T>>>};
}

}  // namespace coll::detail
