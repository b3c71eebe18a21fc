// Loads and stores a vector register's worth of elements, turning half-precision ones into floats and back.
//
// Vectors are passed by reference throughout: by value, their ABI would depend on the instruction set.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "coll/data/floating.hpp"

namespace coll::detail {

template <class T, std::size_t Lanes>
struct lanes_of {
  // An alias declaration would drop the attribute under g++.
  typedef T type __attribute__((vector_size(Lanes * sizeof(T))));  // NOLINT(modernize-use-using)
};

template <class T, std::size_t Lanes>
using lanes = typename lanes_of<T, Lanes>::type;

/// The object at an address that need not be aligned.
template <class T>
[[gnu::always_inline]] inline T load_unaligned(const void* from) {
  T value;
  std::memcpy(static_cast<void*>(&value), from, sizeof value);
  return value;
}

COLL_DETAIL_PRECISE_BEGIN

/// Elements that are combined in the type they are stored in.
template <class T>
struct plain_format {
  using number = T;
  static constexpr std::size_t size = sizeof(T);

  template <std::size_t N>
  [[gnu::always_inline]] static void load(lanes<T, N>& to, const std::byte* from) {
    std::memcpy(&to, from, sizeof to);
  }

  template <std::size_t N>
  [[gnu::always_inline]] static void store(std::byte* to, const lanes<T, N>& from) {
    std::memcpy(to, &from, sizeof from);
  }
};

template <std::size_t N>
[[gnu::always_inline]] inline void load_widened(lanes<std::uint32_t, N>& to, const std::byte* from) {
  lanes<std::uint16_t, N> narrow;
  std::memcpy(&narrow, from, sizeof narrow);
  to = __builtin_convertvector(narrow, lanes<std::uint32_t, N>);
}

template <std::size_t N>
[[gnu::always_inline]] inline void store_narrowed(std::byte* to, const lanes<std::uint32_t, N>& from) {
  const auto narrow = __builtin_convertvector(from, lanes<std::uint16_t, N>);
  std::memcpy(to, &narrow, sizeof narrow);
}

struct bfloat16_format {
  using number = float;
  static constexpr std::size_t size = 2;

  template <std::size_t N>
  [[gnu::always_inline]] static void load(lanes<float, N>& to, const std::byte* from) {
    lanes<std::uint32_t, N> bits;
    load_widened<N>(bits, from);
    to = reinterpret_cast<lanes<float, N>>(bits << 16U);
  }

  template <std::size_t N>
  [[gnu::always_inline]] static void store(std::byte* to, const lanes<float, N>& from) {
    lanes<std::uint32_t, N> bits;
    round<N>(bits, from);
    store_narrowed<N>(to, bits >> 16U);
  }

  // Two elements share a word, and parting them there takes no shuffle.

  template <std::size_t N>
  [[gnu::always_inline]] static void load_even_and_odd(lanes<float, N>& even, lanes<float, N>& odd,
                                                       const std::byte* from) {
    lanes<std::uint32_t, N> bits;
    std::memcpy(&bits, from, sizeof bits);
    even = reinterpret_cast<lanes<float, N>>(bits << 16U);
    odd = reinterpret_cast<lanes<float, N>>(bits & 0xffff0000U);
  }

  template <std::size_t N>
  [[gnu::always_inline]] static void store_even_and_odd(std::byte* to, const lanes<float, N>& even,
                                                        const lanes<float, N>& odd) {
    lanes<std::uint32_t, N> low;
    lanes<std::uint32_t, N> high;
    round<N>(low, even);
    round<N>(high, odd);
    high = low >> 16U | (high & 0xffff0000U);
    std::memcpy(to, &high, sizeof high);
  }

 private:
  /// Leaves the result in the upper half of each word.
  template <std::size_t N>
  [[gnu::always_inline]] static void round(lanes<std::uint32_t, N>& to, const lanes<float, N>& from) {
    const auto bits = reinterpret_cast<lanes<std::uint32_t, N>>(from);
    const auto nearest_even = bits + 0x7fffU + ((bits >> 16U) & 1U);
    to = reinterpret_cast<lanes<std::int32_t, N>>(bits & 0x7fffffffU) > 0x7f800000 ? bits | 0x400000U : nearest_even;
  }
};

// F16C, written as assembly because <immintrin.h> would add half a second to every build.
#ifdef __x86_64__
[[gnu::target("avx2,f16c,prfchw")]] inline void f16c_load(lanes<float, 8>& to, const std::byte* from) {
  lanes<std::uint16_t, 8> halves;
  std::memcpy(&halves, from, sizeof halves);
  __asm__("vcvtph2ps {%1, %0|%0, %1}" : "=x"(to) : "x"(halves));
}

[[gnu::target("avx2,f16c,prfchw")]] inline void f16c_store(std::byte* to, const lanes<float, 8>& from) {
  lanes<std::uint16_t, 8> halves;
  __asm__("vcvtps2ph {$0, %1, %0|%0, %1, 0}" : "=x"(halves) : "x"(from));
  std::memcpy(to, &halves, sizeof halves);
}
#endif

template <std::size_t N>
concept has_f16c = requires(lanes<float, N> to) { f16c_load(to, nullptr); };

struct binary16_format {
  using number = float;
  static constexpr std::size_t size = 2;

  template <std::size_t N>
  [[gnu::always_inline]] static void load(lanes<float, N>& to, const std::byte* from) {
    if constexpr (has_f16c<N>) {
      f16c_load(to, from);
    } else {
      using words = lanes<std::uint32_t, N>;
      words bits;
      load_widened<N>(bits, from);
      const words magnitude = bits & 0x7fffU;
      const auto subnormal =
          __builtin_convertvector(reinterpret_cast<lanes<std::int32_t, N>>(magnitude), lanes<float, N>) * 0x1p-24F;
      const words normal = (magnitude << 13U) + exponent_shift;
      const words large = magnitude >= 0x7c00U ? normal + exponent_shift : normal;
      to = reinterpret_cast<lanes<float, N>>((magnitude < 0x400U ? reinterpret_cast<words>(subnormal) : large) |
                                             ((bits & 0x8000U) << 16U));
    }
  }

  template <std::size_t N>
  [[gnu::always_inline]] static void store(std::byte* to, const lanes<float, N>& from) {
    if constexpr (has_f16c<N>) {
      f16c_store(to, from);
    } else {
      using words = lanes<std::uint32_t, N>;
      const auto bits = reinterpret_cast<words>(from);
      const words magnitude = bits & 0x7fffffffU;
      // Next to 0.5 floats lie 2^-24 apart, as subnormal halves do, so the addition does the rounding.
      const words subnormal = reinterpret_cast<words>(reinterpret_cast<lanes<float, N>>(magnitude) + 0.5F) & 0x7ffU;
      const words normal = (magnitude - exponent_shift + 0xfffU + ((magnitude >> 13U) & 1U)) >> 13U;
      const words infinity = words{} + 0x7c00U;
      const words special = magnitude > 0x7f800000U ? 0x7e00U | ((magnitude >> 13U) & 0x3ffU) : infinity;
      const words large = normal < infinity ? normal : special;
      store_narrowed<N>(to, (magnitude < 0x38800000U ? subnormal : large) | ((bits >> 16U) & 0x8000U));
    }
  }

 private:
  /// The difference of the two formats' exponent biases, in the place of a float's exponent.
  static constexpr std::uint32_t exponent_shift = (127U - 15U) << 23U;
};

COLL_DETAIL_PRECISE_END

}  // namespace coll::detail
