// Each vector kernel, at each width, against a plain loop.
#include <cmath>
#include <limits>

#include "support/testing.hpp"

using namespace coll::detail;
using testing::generated;

namespace {

// The 64-byte loop is also built for plain registers, so that its logic is tested on any processor.
template <class Kernel>
std::vector<std::size_t (*)(const fold_job&)> bulk_loops() {
  std::vector<std::size_t (*)(const fold_job&)> loops{
      [](const fold_job& job) { return Kernel::template fold_bulk<16>(job); },
      [](const fold_job& job) { return Kernel::template fold_bulk<64>(job); }};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) loops.push_back(Kernel::bulk_avx2);
  if (__builtin_cpu_supports("avx512bw")) loops.push_back(Kernel::bulk_avx512);
#endif
  return loops;
}

template <op_kind Kind, class T, class Serial>
void check_kernel(Serial serial) {
  using kernel = vector_kernel<Kind, plain_format<T>>;
  testing::dice roll{2};
  const auto operand = [&] {
    return generated(600, [&](int) {
      if constexpr (std::is_floating_point_v<T>) return roll(0, 30) == 0 ? T(NAN) : T(roll(-99, 99)) / 7;
      else
        return roll(0, 3) == 0 ? T{0} : static_cast<T>(static_cast<std::uint64_t>(roll(0, 1 << 30)) * 0x9e3779b97f4aU);
    });
  };
  const auto a = operand(), b = operand(), c = operand();
  const std::array inputs{std::as_bytes(std::span{a}).data(), std::as_bytes(std::span{b}).data(),
                          std::as_bytes(std::span{c}).data()};
  for (const auto bulk : bulk_loops<kernel>()) {
    std::vector<T> out(600, T{1}), copy = out;
    const fold_job job{reinterpret_cast<std::byte*>(out.data()), inputs.data(), 3, 599, 1, nullptr,
                       reinterpret_cast<std::byte*>(copy.data())};
    kernel::fold_rest(job, bulk(job));
    int wrong = out[599] != 1;
    for (int i = 0; i != 599; ++i) {
      const T expected = static_cast<T>(serial(static_cast<T>(serial(a[i], b[i])), c[i]));
      wrong += std::isnan(expected) ? !std::isnan(out[i]) : out[i] != expected || copy[i] != expected;
    }
    CHECK(wrong == 0);
  }
}

template <class Format>
std::vector<std::vector<std::uint16_t>> narrowed_each_way(const std::vector<float>& values) {
  using kernel = vector_kernel<op_kind::sum, plain_format<float>, Format>;
  std::vector<std::vector<std::uint16_t>> results;
  for (const auto bulk : bulk_loops<kernel>()) {
    const std::byte* const input = std::as_bytes(std::span{values}).data();
    const fold_job job{reinterpret_cast<std::byte*>(results.emplace_back(values.size()).data()), &input, 1,
                       values.size()};
    kernel::fold_rest(job, bulk(job));
  }
  return results;
}

// Every 16-bit pattern widens exactly, and the floats on and around each tie round as the scalar type does.
template <class Half, class Format>
void check_conversions() {
  using kernel = vector_kernel<op_kind::sum, Format, plain_format<float>>;
  const auto patterns = generated(65536, [](int i) { return static_cast<std::uint16_t>(i); });
  const auto exact = generated(65536, [&](int i) { return static_cast<float>(std::bit_cast<Half>(patterns[i])); });
  const auto differ = [](float a, float b) {
    return std::isnan(a) ? !std::isnan(b) : std::bit_cast<int>(a) != std::bit_cast<int>(b);
  };
  int wrong = 0;
  for (const auto bulk : bulk_loops<kernel>()) {
    std::vector<float> wide(65536);
    const std::byte* const input = std::as_bytes(std::span{patterns}).data();
    bulk({reinterpret_cast<std::byte*>(wide.data()), &input, 1, 65536});
    for (int i = 0; i != 65536; ++i) wrong += differ(exact[i], wide[i]);
  }
  std::vector<float> values{65519.9F, 65520.0F, 1e10F, -1e30F, 1e-30F};
  for (int i = 0; i != 65535; ++i) {
    const float tie = exact[i] / 2 + exact[i + 1] / 2;
    values.insert(values.end(), {exact[i], tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)});
  }
  for (const auto& halves : narrowed_each_way<Format>(values))
    for (std::size_t i = 0; i != values.size(); ++i)
      wrong +=
          differ(static_cast<float>(static_cast<Half>(values[i])), static_cast<float>(std::bit_cast<Half>(halves[i])));
  CHECK(wrong == 0);
}

}  // namespace

TEST_CASE_TEMPLATE("integer kernels", T, std::uint8_t, std::uint16_t, std::uint64_t) {
  using signed_type = std::make_signed_t<T>;
  check_kernel<op_kind::sum, T>([](std::uint64_t a, std::uint64_t b) { return a + b; });
  check_kernel<op_kind::prod, T>([](std::uint64_t a, std::uint64_t b) { return a * b; });
  check_kernel<op_kind::min, T>([](T a, T b) { return std::min(a, b); });
  check_kernel<op_kind::max, signed_type>([](signed_type a, signed_type b) { return std::max(a, b); });
  check_kernel<op_kind::logical_and, T>([](T a, T b) { return a && b; });
  check_kernel<op_kind::logical_xor, T>([](T a, T b) { return !a != !b; });
}

TEST_CASE_TEMPLATE("floating-point kernels", T, float, double) {
  check_kernel<op_kind::sum, T>(std::plus<>{});
  check_kernel<op_kind::min, T>([](T a, T b) { return std::isnan(a + b) ? NAN : std::min(a, b); });
  check_kernel<op_kind::max, T>([](T a, T b) { return std::isnan(a + b) ? NAN : std::max(a, b); });
}

TEST_CASE("half-precision conversions") {
  check_conversions<coll::bfloat16, bfloat16_format>();
  check_conversions<_Float16, binary16_format>();
  CHECK(coll::bfloat16{257} == 256.0F);
  CHECK(coll::bfloat16{259} == 260.0F);
}
