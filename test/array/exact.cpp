// Reproducible sums, in each set of instructions and as a whole, against addition bit by bit.
#include <cfenv>
#include <complex>
#include <cstring>

#include "support/testing.hpp"

using coll::detail::exact_job, coll::detail::exact_kernel, coll::detail::exact_sum, coll::detail::real_bits;
using testing::dice, testing::generated, testing::world;

namespace {

using bit_list = std::vector<std::uint64_t>;

/// A format, described without the library.
template <class Real, class Word, int FractionBits, int Components = 1>
struct format {
  using real = Real;
  using word = Word;
  using element = std::conditional_t<Components == 2, std::complex<Real>, Real>;
  static constexpr int components = Components;
  static constexpr std::uint64_t one = 1, sign = one << (8 * sizeof(Word) - 1), implied = one << FractionBits;
  static constexpr std::uint64_t infinity = sign - implied, nan = infinity | implied / 2;
  static constexpr int top = (infinity >> FractionBits) - 1;  ///< The greatest finite exponent.

  static std::uint64_t number(int exponent, std::uint64_t fraction, bool is_negative = false) {
    return (is_negative ? sign : 0) | exponent * implied | fraction % implied;
  }

  static std::uint64_t any(dice& roll, int low, int high) {
    std::uint64_t fraction = roll(0, 1 << 30);
    fraction = fraction << 30U ^ roll(0, 1 << 30);
    const int exponent = roll(low, high);
    return number(exponent, fraction, roll(0, 1));
  }

  /// The sum of finite values in binary digits, least first, from a count of ones at each place.
  static std::vector<long> digits_of(const bit_list& values, int component, int direction) {
    std::vector<long> digits(top + FractionBits + 64);
    for (std::size_t i = component; i < values.size(); i += Components) {
      const int exponent = values[i] % sign / implied;
      long* digit = &digits[std::max(exponent - 1, 0)];
      for (auto rest = values[i] % implied + (exponent != 0 ? implied : 0); rest != 0; rest /= 2, ++digit)
        if (rest % 2 != 0) *digit += values[i] < sign ? direction : -direction;
    }
    for (std::size_t i = 0; i + 1 != digits.size(); ++i) digits[i + 1] += digits[i] >> 1, digits[i] &= 1;
    return digits;
  }

  static std::uint64_t serial_sum(const bit_list& values, int component) {
    std::uint64_t special = 0;
    for (std::size_t i = component; i < values.size(); i += Components)
      if (values[i] % sign >= infinity)
        special = values[i] % sign == infinity && (special == 0 || special == values[i]) ? values[i] : nan;
    if (special != 0) return special;
    std::vector<long> digits = digits_of(values, component, 1);
    const bool is_negative = digits.back() < 0;
    if (is_negative) digits = digits_of(values, component, -1);
    while (digits.size() > FractionBits + 1 && digits.back() == 0) digits.pop_back();
    const int dropped = digits.size() - FractionBits - 1;
    std::uint64_t bits = 0;
    for (int i = FractionBits; i >= 0; --i) bits = 2 * bits + digits[dropped + i];
    if (dropped != 0 && digits[dropped - 1] != 0)
      bits += bits % 2 != 0 || std::count(digits.begin(), digits.begin() + dropped, 1) > 1;
    return (is_negative ? sign : 0) | std::min(bits + dropped * implied, infinity);
  }
};

#ifdef __FLT16_MANT_DIG__
#define BINARY16 , format<coll::detail::float16, std::uint16_t, 10>
#else
#define BINARY16
#endif
#define FORMATS                                                                                              \
  format<double, std::uint64_t, 52>, format<float, std::uint32_t, 23>, format<double, std::uint64_t, 52, 2>, \
      format<float, std::uint32_t, 23, 2>, format<coll::bfloat16, std::uint16_t, 7> BINARY16

template <class F>
using kernel = exact_kernel<typename F::real, F::components>;

// The 64-byte loop is also built for plain registers, so that its logic is tested on any processor.
template <class F>
auto bulk_loops() {
  using job = exact_job<typename F::real>;
  std::vector<std::size_t (*)(const job&)> loops{[](const job& all) { return kernel<F>::template fold_bulk<16>(all); },
                                                 [](const job& all) { return kernel<F>::template fold_bulk<64>(all); }};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) loops.push_back(kernel<F>::bulk_avx2);
  if (__builtin_cpu_supports("avx512bw")) loops.push_back(kernel<F>::bulk_avx512);
#endif
  return loops;
}

template <class F>
void check_whole(const bit_list& values) {
  const std::vector<typename F::word> words(values.begin(), values.end());
  std::vector<typename F::element> elements(values.size() / F::components);
  std::memcpy(static_cast<void*>(elements.data()), words.data(), words.size() * sizeof words[0]);
  const auto total = coll::sum(coll::from_root(world(), elements, coll::root{0}), coll::reproducible);
  if (world().rank() != world().size() - 1) return;
  const auto bits = std::bit_cast<std::array<typename F::word, F::components>>(total);
  for (int i = 0; i != F::components; ++i) CHECK(bits[i] == F::serial_sum(values, i));
}

/// Checks the whole sum, and at one rank each loop, at an odd address. Returns the most values that a loop has left.
template <class F>
std::size_t check_sums(const bit_list& values) {
  using real = typename F::real;
  check_whole<F>(values);
  if (world().size() != 1) return 0;
  const std::vector<typename F::word> words(values.begin(), values.end());
  std::vector<std::byte> bytes(1 + words.size() * sizeof(real));
  std::memcpy(&bytes[1], words.data(), bytes.size() - 1);
  std::size_t most_left = 0;
  for (const auto bulk : bulk_loops<F>()) {
    std::array<exact_sum<real>, F::components> totals, singly;
    const std::size_t done = bulk({&bytes[1], values.size(), totals.data()});
    most_left = std::max(most_left, values.size() - done);
    for (std::size_t i = 0; i != done; ++i) singly[i % F::components].add(real_bits<real>{values[i]});
    // All digits, and not just those that survive rounding.
    for (int i = 0; i != F::components; ++i) totals[i].carry(), singly[i].carry();
    CHECK((std::memcmp(&totals, &singly, sizeof totals) == 0));
  }
  return most_left;
}

constexpr int widest = 16;  ///< Lanes.

/// With `cancels`, all but the first two values come twice, with both signs, so the sum rests on every bit.
template <class F>
bit_list drawn(dice& roll, int pairs, int low, int high, bool cancels) {
  bit_list values =
      generated(2 * pairs, [&](int) { return roll(0, 5) == 0 ? F::sign * roll(0, 1) : F::any(roll, low, high); });
  if (!cancels) return values;
  values[0] = F::any(roll, low, low), values[1] = F::any(roll, low, low);
  for (int i = 2; i != 2 * pairs; ++i) values.push_back(values[i] ^ F::sign);
  return values;
}

}  // namespace

TEST_CASE_TEMPLATE("exact sums of any length and range", F, FORMATS) {
  dice roll{1};
  for (const int range : {0, 20, 60, 130, 400, 3000})
    for (const int pairs : {1, roll(2, 40), roll(500, 1500)})
      for (const bool cancels : {false, true}) {
        const int span = std::min(range, F::top), low = roll(0, 2) == 0 ? 0 : roll(0, F::top - span);
        const std::size_t left = check_sums<F>(drawn<F>(roll, pairs, low, low + span, cancels));
        if (range <= 20) CHECK(left < widest);
      }
  check_whole<F>(drawn<F>(roll, 2000 * world().size(), 0, F::top, true));
}

TEST_CASE_TEMPLATE("exact sums at the edges of windows", F, FORMATS) {
  const int window = kernel<F>::window;
  for (const int windows : {1, 2, 3, 5})
    for (int span = windows * window - 2; span <= std::min(windows * window + 1, F::top - 1); ++span)
      for (const int low : {0, 1, F::top - span})
        for (const int fraction : {0, -1}) {
          bit_list values(4 * widest, F::number(low + span, -1));
          for (int i = 0; i != 2 * widest; ++i) values[i] ^= F::sign;
          values[3] = F::number(low, fraction, span % 2 != 0);
          values[2 * widest + 3] = 0;
          check_sums<F>(values);
        }
}

TEST_CASE_TEMPLATE("exact sums of long runs of the largest digits", F, FORMATS) {
  const int count = 2 * widest * kernel<F>::steps + 2, window = kernel<F>::window;
  for (const bool is_negative : {false, true})
    for (const int span : {0, 1, window - 1, F::top - 1}) {
      // The least values set each block's window.
      const bit_list values =
          generated(count, [&](int i) { return F::number(i % 255 == 0 ? 1 : 1 + span, -1, is_negative); });
      check_sums<F>(values);
    }
  CHECK(check_sums<F>(bit_list(count, F::number(F::top, -1))) < widest);
  CHECK(check_sums<F>(bit_list(count, F::sign)) < widest);
}

TEST_CASE_TEMPLATE("exact sums with infinities and NaNs", F, FORMATS) {
  dice roll{2};
  for (const bit_list& specials : {bit_list{F::infinity},
                                   {F::sign | F::infinity},
                                   {F::infinity, F::sign | F::infinity},
                                   {F::infinity + 1},
                                   {F::sign | F::nan, F::infinity}}) {
    bit_list values = drawn<F>(roll, 1100, F::top - 20, F::top - 15, false);
    for (const std::uint64_t special : specials) values[2 * roll(0, 1099) + 1] = special;
    check_sums<F>(values);
  }
}

TEST_CASE_TEMPLATE("exact sums neither heed the floating-point modes nor raise flags", F, FORMATS) {
  dice roll{3};
  std::fenv_t usual;
  std::fegetenv(&usual);
  for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
    std::fesetround(mode);
    std::feclearexcept(FE_ALL_EXCEPT);
#ifdef __x86_64__
    constexpr unsigned flush_subnormals = 0x8040;
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | flush_subnormals);
#endif
    check_sums<F>(drawn<F>(roll, 100, 0, 0, true));
    check_sums<F>(drawn<F>(roll, 100, 5, 15, false));
    check_sums<F>(drawn<F>(roll, 100, 0, F::top, true));
    check_sums<F>(bit_list(100, F::number(F::top, -1, mode == FE_UPWARD)));
    check_sums<F>(bit_list(100, F::infinity + 1));
    // MPI and the clock may round.
    CHECK(std::fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT) == 0);
  }
  std::fesetenv(&usual);
}

TEST_CASE("an exact sum whose lines change between narrow and wide ranges") {
  using doubles = format<double, std::uint64_t, 52>;
  constexpr int rows = 3, columns = 45'000;
  dice roll{4};
  const auto lines = generated(rows, [&](int row) {
    bit_list line = drawn<doubles>(roll, columns / 2, 1000, 1010, false);
    line[5000 * row + 1500] = doubles::number(1900, 5), line[columns - 1] = doubles::number(1900, 5, true);
    return line;
  });
  const coll::dist_array<double, 2> array{
      world(), {rows, columns}, [&](int i, int j) { return std::bit_cast<double>(lines[i][j]); }};
  const auto totals = coll::allgather(coll::sum(array, coll::axis{1}, coll::reproducible));
  for (int i = 0; i != rows; ++i)
    CHECK(std::bit_cast<std::uint64_t>(totals.data()[i]) == doubles::serial_sum(lines[i], 0));
}
