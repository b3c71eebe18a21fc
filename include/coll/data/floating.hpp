// Floating-point facts that hold under any compiler flags.
//
// The linker may pick any file's copy of an inline function, so one file with -ffast-math would change the results of
// all. Hence NaNs and zeros are told by their bits, and arithmetic stands between the two macros below.
#pragma once

#include <bit>
#include <cstdint>

// clang-format off
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__)) && !defined(__CUDACC__)
#define COLL_DETAIL_PRECISE_BEGIN _Pragma("float_control(precise, on, push)") _Pragma("clang fp contract(off)")
#define COLL_DETAIL_PRECISE_END _Pragma("float_control(pop)")
#elif !defined(__clang__) && !defined(__CUDACC__) && __GCC_IEC_559 == 0
#define COLL_DETAIL_PRECISE_BEGIN _Pragma("GCC push_options") _Pragma("GCC optimize(\"no-fast-math\")")
#define COLL_DETAIL_PRECISE_END _Pragma("GCC pop_options")
#else
#define COLL_DETAIL_PRECISE_BEGIN
#define COLL_DETAIL_PRECISE_END
#endif
// clang-format on

namespace coll::detail {

/// A number of any precision stays a NaN or not, and keeps its sign, as a double.
constexpr std::uint64_t bits_of(const auto& number) {
  return std::bit_cast<std::uint64_t>(static_cast<double>(number));
}

inline constexpr std::uint64_t infinity_bits = std::uint64_t{0x7ff} << 52U;

constexpr bool has_sign(const auto& number) { return bits_of(number) >> 63U != 0; }
constexpr bool is_nan(const auto& number) { return bits_of(number) << 1U > infinity_bits << 1U; }

/// The value, rounded now: no compiler can fuse the operation that made it with the next one.
template <class T>
T rounded(T value) {
  const volatile T kept = value;
  return kept;
}

/// A long double may be finite beyond the range of a double.
template <class T>
bool is_finite(const T& number) {
  if constexpr (sizeof(T) <= sizeof(double)) return bits_of(number) << 1U < infinity_bits << 1U;
  else return !is_nan(rounded(number) - number);
}

}  // namespace coll::detail
