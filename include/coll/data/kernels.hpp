// The loops that combine arrays, in the widest vectors that the processor has.
#pragma once

#include "coll/data/lanes.hpp"
#include "coll/data/op.hpp"

namespace coll::detail {

/// out[i] = (inputs[0][i] op inputs[1][i] op ...) / divisor, from left to right. `out` may be one of the inputs.
/// Nothing need be aligned.
struct fold_job {
  std::byte* out;
  const std::byte* const* inputs;
  std::size_t input_count;
  std::size_t count;
  std::size_t divisor = 1;  ///< Only a mean looks at it.
  void* callable = nullptr;
  std::byte* copy = nullptr;  ///< A second place for the result, which saves a pass over it.
  /// A hint, with a bit for each of the first inputs: another core has written it, and this one will soon.
  std::uint64_t claims = 0;
};

/// How far a loop asks ahead for the cache lines that it needs.
inline constexpr std::size_t prefetch_bytes = 1024;
inline constexpr std::size_t cache_line = 64;

using fold_function = void (*)(const fold_job&);

COLL_DETAIL_PRECISE_BEGIN

/// Compares bits, as integers that rise with the numbers. Two NaNs give the union of their bits, in either order.
template <extreme Wanted, class Vector>
[[gnu::always_inline]] inline void choose_lanes(Vector& a, const Vector& b) {
  using integers = decltype(a < b);
  using word = bare<decltype(integers{}[0])>;
  constexpr int sign = 8 * sizeof(word) - 1;
  constexpr word magnitude = ~(word{1} << sign);
  constexpr auto infinity = static_cast<word>(sign == 31 ? 0x7f800000U : infinity_bits);
  const auto left = reinterpret_cast<integers>(a);
  const auto right = reinterpret_cast<integers>(b);
  const integers nans = (((left & magnitude) > infinity) & left) | (((right & magnitude) > infinity) & right);
  const integers is_less = (left < right) ^ ((left & right) < 0);
  a = reinterpret_cast<Vector>(nans != 0 ? nans : (Wanted == extreme::least ? is_less : ~is_less) != 0 ? left : right);
}

template <op_kind Kind, class Vector>
[[gnu::always_inline]] inline void combine_lanes(Vector& a, const Vector& b) {
  using enum op_kind;
  if constexpr (Kind == sum || Kind == mean) a += b;
  else if constexpr (Kind == prod) a *= b;
  else if constexpr (Kind == bit_and) a &= b;
  else if constexpr (Kind == bit_or) a |= b;
  else if constexpr (Kind == bit_xor) a ^= b;
  else if constexpr (Kind == logical_and) a = reinterpret_cast<Vector>(a != 0) & reinterpret_cast<Vector>(b != 0) & 1;
  else if constexpr (Kind == logical_or) a = reinterpret_cast<Vector>((a | b) != 0) & 1;
  else if constexpr (Kind == logical_xor) a = (reinterpret_cast<Vector>(a != 0) ^ reinterpret_cast<Vector>(b != 0)) & 1;
  else if constexpr (std::is_floating_point_v<bare<decltype(a[0])>>)
    choose_lanes<Kind == min ? extreme::least : extreme::greatest>(a, b);
  else if constexpr (Kind == min) a = b < a ? b : a;
  else a = a < b ? b : a;
}

/// Gives a kernel `bulk`, which runs its `fold_bulk` in the widest vectors at hand, of at most `MostBytes`.
template <class Kernel, class Job, std::size_t MostBytes = 64>
struct widest_vectors {  // NOLINT(bugprone-crtp-constructor-accessibility): it has no objects
#ifdef __x86_64__
  // Every processor with AVX2 takes the other two. Each further set of them would add to every build.
  [[gnu::target("avx2,f16c,prfchw"), gnu::flatten]] static std::size_t bulk_avx2(const Job& job) {
    return Kernel::template fold_bulk<32>(job);
  }

  [[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,f16c,prfchw"), gnu::flatten]] static std::size_t bulk_avx512(
      const Job& job) {
    return Kernel::template fold_bulk<MostBytes>(job);
  }

  static std::size_t bulk(const Job& job) {
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
      return bulk_avx512(job);
    return __builtin_cpu_supports("avx2") ? bulk_avx2(job) : 0;
  }
#else
  static std::size_t bulk(const Job& job) { return Kernel::template fold_bulk<16>(job); }
#endif
};

/// A built-in reduction of elements stored in format `In`, giving elements in format `Out`.
template <op_kind Kind, class In, class Out = In>
class vector_kernel
    : public widest_vectors<vector_kernel<Kind, In, Out>, fold_job, one_of<binary16_format, In, Out> ? 32 : 64> {
  using number = typename In::number;

  /// One or two vectors of `N` lanes.
  template <std::size_t N, std::size_t... V>
  struct group {
    static constexpr std::size_t elements = N * sizeof...(V);
    static constexpr bool is_dealt =
        sizeof...(V) == 2 && std::same_as<In, bfloat16_format> && std::same_as<Out, bfloat16_format>;

    [[gnu::always_inline]] explicit group(const std::byte* from) {
      if constexpr (is_dealt) In::template load_even_and_odd<N>(vectors[0], vectors[1], from);
      else (In::template load<N>(vectors[V], from + V * N * In::size), ...);
    }
    [[gnu::always_inline]] void store(std::byte* to) const {
      if constexpr (is_dealt) Out::template store_even_and_odd<N>(to, vectors[0], vectors[1]);
      else (Out::template store<N>(to + V * N * Out::size, vectors[V]), ...);
    }
    [[gnu::always_inline]] void combine(const group& next) { (combine_lanes<Kind>(vectors[V], next.vectors[V]), ...); }
    [[gnu::always_inline]] void divide(std::size_t divisor) { ((vectors[V] /= static_cast<number>(divisor)), ...); }

    lanes<number, N> vectors[sizeof...(V)];
  };

  /// Past the end, it would take lines from their users.
  template <std::size_t Bytes>
  [[gnu::always_inline]] static void prefetch(const fold_job& job, std::size_t inputs, std::size_t offset) {
    for (std::size_t input = 0; offset + Bytes <= job.count * In::size && input != inputs; ++input)
      for (std::size_t line = 0; line < Bytes; line += cache_line) {
        const std::byte* const ahead = job.inputs[input] + offset + line;
        (job.claims >> input % 64 & 1U) != 0 ? __builtin_prefetch(ahead, 1) : __builtin_prefetch(ahead);
      }
  }

  /// Folds whole groups from element `at` on, and returns where it stopped. `Pair` says that there are two inputs; with
  /// no inner loop, more cache lines are under way at once.
  template <class Group, bool Pair = false>
  [[gnu::always_inline]] static std::size_t fold_groups(const fold_job job, std::size_t at) {
    const std::byte* const first = job.inputs[0];
    const std::byte* const second = Pair ? job.inputs[1] : nullptr;
    for (const std::size_t end = round_down(job.count, Group::elements); at < end; at += Group::elements) {
      if (Group::elements * In::size >= cache_line && job.claims != 0)
        prefetch<Group::elements * In::size>(job, Pair ? 2 : job.input_count, at * In::size + prefetch_bytes);
      Group total{first + at * In::size};
      for (std::size_t input = 1; input < (Pair ? 2 : job.input_count); ++input)
        total.combine(Group{(Pair ? second : job.inputs[input]) + at * In::size});
      if constexpr (Kind == op_kind::mean)
        if (job.divisor != 1) total.divide(job.divisor);
      total.store(job.out + at * Out::size);
      if (job.copy != nullptr) total.store(job.copy + at * Out::size);
    }
    return at;
  }

 public:
  /// Folds all whole groups of two vectors of `Bytes` bytes.
  template <std::size_t Bytes>
  [[gnu::always_inline]] static std::size_t fold_bulk(const fold_job& job) {
    using wide = group<Bytes / sizeof(number), 0, 1>;
    return job.input_count == 2 ? fold_groups<wide, true>(job, 0) : fold_groups<wide>(job, 0);
  }

  static void fold_rest(const fold_job& job, std::size_t at) {
    fold_groups<group<1, 0>>(job, fold_groups<group<16 / sizeof(number), 0>>(job, at));
  }

  static void fold(const fold_job& job) {
    if (const std::size_t done = job.count * sizeof(number) < 64 ? 0 : vector_kernel::bulk(job); done != job.count)
      fold_rest(job, done);
  }
};

COLL_DETAIL_PRECISE_END

}  // namespace coll::detail
