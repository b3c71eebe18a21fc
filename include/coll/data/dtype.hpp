// The element types that can be named at run time.
#pragma once

#include "coll/data/element.hpp"

namespace coll {

/// The element type of an `any_view`. Each matches the C++ types of its format on other ranks.
enum class dtype : std::uint8_t {
  boolean,    ///< `bool`
  int8,       ///< `std::int8_t`, which is not `char`
  int16,      ///< `std::int16_t`
  int32,      ///< `std::int32_t`
  int64,      ///< `std::int64_t`
  uint8,      ///< `std::uint8_t`
  uint16,     ///< `std::uint16_t`
  uint32,     ///< `std::uint32_t`
  uint64,     ///< `std::uint64_t`
  float16,    ///< `_Float16`, or CUDA's `__half`
  bfloat16,   ///< `coll::bfloat16`, or CUDA's `__nv_bfloat16`
  float32,    ///< `float`
  float64,    ///< `double`
  complex64,  ///< `std::complex<float>`
  complex128  ///< `std::complex<double>`
};

namespace detail {

inline constexpr auto no_dtype = static_cast<dtype>(static_cast<std::uint8_t>(dtype::complex128) + 1);

// These two stand in for types that some compilers lack, or whose header is slow to compile.
struct binary16 {
  std::uint16_t bits;
};

template <>
inline constexpr bool is_binary16<binary16> = true;

template <class Real>
class plain_complex {
 public:
  using value_type = Real;

  constexpr plain_complex(Real real, Real imag = 0) : real_(real), imag_(imag) {}
  [[nodiscard]] constexpr Real real() const { return real_; }
  [[nodiscard]] constexpr Real imag() const { return imag_; }

 private:
  Real real_;
  Real imag_;
};

template <class Given, class T = canonical_t<Given>>
constexpr dtype find_dtype() {
  if constexpr (integer<T> && !std::same_as<T, char> && sizeof(T) <= 8)
    return static_cast<dtype>(static_cast<int>(std::is_signed_v<T> ? dtype::int8 : dtype::uint8) +
                              std::countr_zero(sizeof(T)));
  else if constexpr (complex_number<T>)
    return sizeof(T) == 8 ? dtype::complex64 : sizeof(T) == 16 ? dtype::complex128 : no_dtype;
  else if constexpr (half_float<T>) return is_binary16<T> ? dtype::float16 : dtype::bfloat16;
  else if constexpr (one_of<T, float, double>) return sizeof(T) == 4 ? dtype::float32 : dtype::float64;
  else return std::same_as<T, bool> ? dtype::boolean : no_dtype;
}

template <class T>
inline constexpr dtype dtype_of = find_dtype<std::remove_cv_t<T>>();

/// A type for each dtype, in their order.
template <template <class...> class List>
using with_dtypes =
    List<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t, std::uint32_t,
         std::uint64_t, binary16, bfloat16, float, double, plain_complex<float>, plain_complex<double>>;

}  // namespace detail
}  // namespace coll
