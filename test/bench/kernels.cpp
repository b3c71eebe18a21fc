// The loops that combine two arrays into a third, beside a memcpy of one array. They involve no other rank.
#include <complex>
#include <cstring>

#include "tool.hpp"

namespace {

using coll::detail::reducer;

/// What the race needs to know of a type and a reduction, so that it is compiled once.
struct kernel {
  const char* name;
  reducer reduction;
  std::size_t size;
  std::size_t divisor;
  /// Writes the operands at `i`, and their result by serial code.
  void (*write)(std::size_t i, std::byte* left, std::byte* right, std::byte* result);
  bool (*equal)(const std::byte*, const std::byte*);
};

void race_kernel(const bench::session& at, const kernel& loop) {
  if (!at.fits(3.0 * double(at.bytes))) return;
  const std::size_t count = std::max<std::size_t>(at.bytes / loop.size, 1), bytes = count * loop.size;
  // The operands repeat after a prime number of elements.
  const std::size_t period = std::min<std::size_t>(count, 211) * loop.size;
  std::vector<std::byte> pattern(3 * period), left(bytes), right(bytes), out(bytes);
  for (std::size_t offset = 0; offset != period; offset += loop.size)
    loop.write(offset / loop.size, &pattern[offset], &pattern[period + offset], &pattern[2 * period + offset]);
  for (std::size_t offset = 0; offset < bytes; offset += period) {
    std::memcpy(&left[offset], pattern.data(), std::min(period, bytes - offset));
    std::memcpy(&right[offset], &pattern[period], std::min(period, bytes - offset));
  }
  const std::array<const std::byte*, 2> inputs{left.data(), right.data()};
  at.contest(
      loop.name, bytes,
      {{"coll", [&] { loop.reduction.fold(out.data(), inputs.data(), 2, bytes, loop.divisor); }},
       {"memcpy", [&] { std::memcpy(out.data(), left.data(), bytes); }}},
      [] {},
      [&](const bench::contestant& runner) {
        if (runner.name != "coll") return std::memcmp(out.data(), left.data(), bytes) == 0;
        for (std::size_t offset = 0; offset != bytes; offset += loop.size)
          if (!loop.equal(&out[offset], &pattern[2 * period + offset % period])) return false;
        return true;
      });
}

template <class T>
T small_number(std::size_t n) {
  if constexpr (requires { typename T::value_type; }) return T(n % 5, n % 3);
  else return static_cast<T>(float(n));
}

template <class T>
bool equal(const std::byte* a, const std::byte* b) {
  T x, y;
  std::memcpy(&x, a, sizeof x), std::memcpy(&y, b, sizeof y);
  return x == y;
}

/// Only if `T` has that reduction.
template <class T, class Op>
void add(std::vector<kernel>& all, const char* name, const Op&) {
  if constexpr (coll::reduction<Op, T>) {
    static Op op{};
    constexpr bool is_mean = std::same_as<const Op, decltype(coll::op::mean)>;
    const auto write = [](std::size_t i, std::byte* left, std::byte* right, std::byte* result) {
      const T a = small_number<T>(i % 7), b = small_number<T>(i % 11);
      T c;
      if constexpr (is_mean) c = static_cast<T>(coll::op::sum(a, b) / static_cast<T>(2));
      else c = op(a, b);
      std::memcpy(left, &a, sizeof a), std::memcpy(right, &b, sizeof b), std::memcpy(result, &c, sizeof c);
    };
    all.push_back({name, coll::detail::describe_reduction<T>(op), sizeof(T), is_mean ? 2 : 1, write, equal<T>});
  }
}

template <class T>
bench::operation kernels_of(const char* name) {
  using namespace coll::op;
  std::vector<kernel> all;
  add<T>(all, "sum", sum), add<T>(all, "prod", prod), add<T>(all, "mean", mean);
  add<T>(all, "min", min), add<T>(all, "max", max);
  add<T>(all, "bit_and", bit_and), add<T>(all, "bit_or", bit_or), add<T>(all, "bit_xor", bit_xor);
  add<T>(all, "logical_and", logical_and), add<T>(all, "logical_or", logical_or);
  add<T>(all, "logical_xor", logical_xor);
  add<T>(all, "lambda", [](T a, T b) { return static_cast<T>(a + b); });
  return {name, {64 * bench::kib, 64 * bench::mib}, [all](const bench::session& at) {
            for (const kernel& loop : all) race_kernel(at, loop);
          }};
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run_tool(
      argc, argv,
      {{"kernels",
        "Every reduction of a type, and a lambda that adds. A size is one array. A kernel reads two and writes one,\n"
        "so at the speed of memory its ratio is about 2/3.",
        {kernels_of<float>("float"), kernels_of<double>("double"), kernels_of<long double>("long_double"),
#ifdef __FLT16_MANT_DIG__
         kernels_of<_Float16>("float16"),
#endif
         kernels_of<coll::bfloat16>("bfloat16"), kernels_of<std::complex<float>>("complex_float"),
         kernels_of<std::complex<double>>("complex_double"), kernels_of<bool>("bool"), kernels_of<std::int8_t>("int8"),
         kernels_of<std::uint8_t>("uint8"), kernels_of<std::int16_t>("int16"), kernels_of<std::uint16_t>("uint16"),
         kernels_of<std::int32_t>("int32"), kernels_of<std::uint32_t>("uint32"), kernels_of<std::int64_t>("int64"),
         kernels_of<std::uint64_t>("uint64")}}});
}
