// Adds numbers of like magnitude exactly, in vectors of integers.
#pragma once

#include "coll/array/exact_sum.hpp"
#include "coll/data/kernels.hpp"

namespace coll::detail {

template <class Real>
struct exact_job {
  const std::byte* values;
  std::size_t count;
  exact_sum<Real>* totals;
};

COLL_DETAIL_PRECISE_BEGIN

/// Reads a block of values once to find their range, and once more for each window of places in that range. Within a
/// window, a value is a number of two digits, and each lane sums either digit. Values go to `Components` totals in
/// turn.
template <class Real, std::size_t Components>
class exact_kernel : public widest_vectors<exact_kernel<Real, Components>, exact_job<Real>> {
  using format = real_bits<Real>;
  using word = std::conditional_t<sizeof(Real) == 8, std::uint64_t, std::uint32_t>;
  using signed_word = std::make_signed_t<word>;
  static constexpr unsigned top_bit = 8 * sizeof(word) - 1;
  static constexpr word digit_bits = sizeof(Real) == 8 ? 53 : 24;
  static constexpr word magnitude_mask = format::sign - 1;

 public:
  static constexpr std::size_t window = digit_bits + 1;
  /// Vectors in a block.
  static constexpr std::size_t steps = 128;

  /// Adds whole vectors of `Bytes` bytes, up to the first block that is not finite or spans too many windows. Returns
  /// the number of values added.
  template <std::size_t Bytes>
  [[gnu::always_inline]] static std::size_t fold_bulk(const exact_job<Real>& job) {
    constexpr std::size_t n = Bytes / sizeof(word);
    // A window costs a vector about as much as bins cost three values.
    constexpr std::size_t most_windows = (n + 1) / 3;
    static_assert(steps <= word{1} << (top_bit - digit_bits) && n * steps <= std::uint64_t{1} << (63 - digit_bits),
                  "sums of digits fit their lanes, and 64 bits across the lanes");
    static_assert((format::places + digit_bits) / 32 + 3 <= exact_sum<Real>::digits);
    const std::size_t end = round_down(job.count, n);
    for (std::size_t at = 0; at < end; at += n * steps) {
      const exact_job<Real> block{job.values + at * sizeof(Real), smaller(n * steps, end - at), job.totals};
      const auto [first, last] = range_of<n>(block);
      if (last == format::places || last >= first + most_windows * window) return at;
      for (std::size_t place = first; place <= last; place += window) add_window<n>(block, place);
    }
    return end;
  }

 private:
  template <std::size_t N>
  [[gnu::always_inline]] static void load(lanes<word, N>& to, const std::byte* from) {
    if constexpr (half_float<Real>) load_widened<N>(to, from);
    else std::memcpy(&to, from, sizeof to);
  }

  struct place_range {
    std::size_t first;
    std::size_t last;
  };

  /// Bounds the places of the values other than zero. If there are none, `first` lies beyond `last`.
  template <std::size_t N>
  [[gnu::always_inline]] static place_range range_of(const exact_job<Real>& block) {
    // AVX2 has no minimum of 64 bits, and an exponent lies in the upper 32.
    using parts = lanes<std::uint32_t, N * sizeof(word) / 4>;
    parts least;
    std::memset(&least, 0xff, sizeof least);  // nvcc crashes on a constant expression for this.
    parts greatest{};
    for (std::size_t i = 0; i != block.count; i += N) {
      lanes<word, N> bits;
      load<N>(bits, block.values + i * sizeof(Real));
      const auto magnitude = reinterpret_cast<parts>(bits & magnitude_mask);
      const auto below = reinterpret_cast<parts>((bits & magnitude_mask) - 1);  // A zero wraps around.
      least = below < least ? below : least;
      greatest = greatest < magnitude ? magnitude : greatest;
    }
    place_range range{format::places, 0};
    for (std::size_t lane = 0; lane != N; ++lane) {
      range.first = smaller(range.first, format{reinterpret_cast<lanes<word, N>>(least)[lane]}.place());
      range.last = larger(range.last, format{reinterpret_cast<lanes<word, N>>(greatest)[lane]}.place());
    }
    return range;
  }

  /// Adds the values whose places lie in the window that begins at `first`. Masks are made by shifts, since g++ may
  /// take comparisons apart lane by lane.
  template <std::size_t N>
  [[gnu::always_inline]] static void add_window(const exact_job<Real>& block, std::size_t first) {
    using words = lanes<word, N>;
    using numbers = lanes<signed_word, N>;
    numbers low{};
    numbers high{};
    for (std::size_t i = 0; i != block.count; i += N) {
      __builtin_prefetch(block.values + (i + N * steps) * sizeof(Real));
      words bits;
      load<N>(bits, block.values + i * sizeof(Real));
      const auto magnitude = reinterpret_cast<numbers>(bits & magnitude_mask);
      const auto exponent = reinterpret_cast<numbers>((bits & magnitude_mask) >> format::fraction_bits);
      const numbers place = exponent + (-exponent >> top_bit);
      const numbers up = place - static_cast<signed_word>(first);
      const numbers down = signed_word{digit_bits} - up;
      const numbers is_inside = ~((up | down) >> top_bit);
      const numbers is_negative = reinterpret_cast<numbers>(bits << 8 * (sizeof(word) - sizeof(Real))) >> top_bit;
      const numbers significand = (magnitude - (place << format::fraction_bits)) & is_inside;
      const numbers value = (significand ^ is_negative) - is_negative;
      low += (value << (up & is_inside)) & ((signed_word{1} << digit_bits) - 1);
      high += value >> (down & is_inside);
    }
    for (std::size_t component = 0; component != Components; ++component) {
      std::int64_t lows = 0;
      std::int64_t highs = 0;
      for (std::size_t lane = component; lane < N; lane += Components) lows += low[lane], highs += high[lane];
      block.totals[component].add(first, any_integer{lows}.magnitude(), false);
      block.totals[component].add(first + digit_bits, any_integer{highs}.magnitude(), highs < 0);
    }
  }
};

COLL_DETAIL_PRECISE_END

}  // namespace coll::detail
