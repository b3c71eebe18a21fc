// The loops that combine arrays, in the widest vectors that the processor has.
#pragma once

#include <new>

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
};

using fold_function = void (*)(const fold_job&);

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
  else {
    if constexpr (Kind == min) a = b < a ? b : a;
    else a = a < b ? b : a;
    // A NaN in `a` has stayed; one in `b` must replace it.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wfloat-equal"
    if constexpr (std::is_floating_point_v<bare<decltype(a[0])>>)
      a = b != b ? b : a;  // NOLINT(misc-redundant-expression)
#pragma GCC diagnostic pop
  }
}

/// A built-in reduction of elements stored in format `In`, giving elements in format `Out`.
template <op_kind Kind, class In, class Out = In>
class vector_kernel {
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

  /// Folds whole groups from element `at` on, and returns where it stopped. `Pair` says that there are two inputs; with
  /// no inner loop, more cache lines are under way at once.
  template <class Group, bool Pair = false>
  [[gnu::always_inline]] static std::size_t fold_groups(const fold_job job, std::size_t at) {
    const std::byte* const first = job.inputs[0];
    const std::byte* const second = Pair ? job.inputs[1] : nullptr;
    for (const std::size_t end = round_down(job.count, Group::elements); at < end; at += Group::elements) {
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

#ifdef __x86_64__
  // Every processor with AVX2 takes the other two. Each further set of them would add to every build.
  [[gnu::target("avx2,f16c,prfchw"), gnu::flatten]] static std::size_t bulk_avx2(const fold_job& job) {
    return fold_bulk<32>(job);
  }

  [[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,f16c,prfchw"), gnu::flatten]] static std::size_t bulk_avx512(
      const fold_job& job) {
    constexpr bool converts = std::same_as<In, binary16_format> || std::same_as<Out, binary16_format>;
    return fold_bulk<(converts ? 32 : 64)>(job);
  }

  static std::size_t bulk(const fold_job& job) {
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
      return bulk_avx512(job);
    return __builtin_cpu_supports("avx2") ? bulk_avx2(job) : 0;
  }
#else
  static std::size_t bulk(const fold_job& job) { return fold_bulk<16>(job); }
#endif

  static void fold(const fold_job& job) {
    if (const std::size_t done = job.count * sizeof(number) < 64 ? 0 : bulk(job); done != job.count)
      fold_rest(job, done);
  }
};

/// Any other reduction. It has no `target`, under which a callable's arithmetic could be fused into multiply-adds.
template <class Op, class T>
class callable_kernel {
  static constexpr bool is_mean = op_traits<Op>::kind == op_kind::mean;

  /// An aligned copy of an element, which needs no default constructor.
  union item {
    explicit item(const std::byte* from) { std::memcpy(static_cast<void*>(&value), from, sizeof(T)); }
    T value;
  };

  /// `out` is one of the operands, or lies apart from both.
  template <std::size_t N, class Callable>
  [[gnu::always_inline]] static std::size_t combine_groups(std::byte* out, const std::byte* left,
                                                           const std::byte* right, std::size_t at, std::size_t bytes,
                                                           Callable& op) {
    // At -O2, g++ vectorizes only a loop of fixed length whose operands cannot overlap.
    for (; bytes - at >= N * sizeof(T); at += N * sizeof(T)) {
#if defined(__clang__)
#pragma clang loop vectorize(assume_safety)
#elif !defined(__CUDACC__)
#pragma GCC ivdep
#pragma GCC unroll 4
#endif
      for (std::size_t i = 0; i != N; ++i) {
        const item a{left + at + i * sizeof(T)};
        const item b{right + at + i * sizeof(T)};
        std::byte* const to = out + at + i * sizeof(T);
        // Copied as bytes, a struct would go by way of the stack and stall there.
        if (!std::is_arithmetic_v<T> && reinterpret_cast<std::uintptr_t>(to) % alignof(T) == 0) {
          ::new (static_cast<void*>(to)) T(static_cast<T>(op(a.value, b.value)));
        } else {
          const T result = static_cast<T>(op(a.value, b.value));
          std::memcpy(to, static_cast<const void*>(&result), sizeof(T));
        }
      }
    }
    return at;
  }

  template <class Callable>
  static void combine(std::byte* out, const std::byte* left, const std::byte* right, std::size_t bytes, Callable& op) {
    std::size_t at = 0;
    if constexpr (std::is_arithmetic_v<T>) at = combine_groups<256 / sizeof(T)>(out, left, right, 0, bytes, op);
    combine_groups<1>(out, left, right, at, bytes, op);
  }

  /// Block by block, so that the totals stay in the nearest cache and `out` may be any of the inputs.
  template <class Callable>
  static void fold_with(const fold_job& job, Callable& op) {
    constexpr std::size_t block = larger(1024 / sizeof(T), 1) * sizeof(T);
    std::byte totals[block];
    for (std::size_t at = 0; at < job.count * sizeof(T); at += block) {
      const std::size_t bytes = smaller(block, job.count * sizeof(T) - at);
      std::byte* const out = job.out + at;
      const std::byte* left = job.inputs[0] + at;
      for (std::size_t input = 1; input < job.input_count; ++input) {
        std::byte* const total = input + 1 == job.input_count ? out : totals;
        combine(total, std::exchange(left, total), job.inputs[input] + at, bytes, op);
      }
      if (left != out) std::memcpy(out, left, bytes);
      if constexpr (is_mean) {
        const auto divide = [&job](const T& sum, const T&) { return sum / static_cast<T>(job.divisor); };
        combine(out, out, out, bytes, divide);
      }
      if (job.copy != nullptr) std::memcpy(job.copy + at, out, bytes);
    }
  }

 public:
  static void fold(const fold_job& job) {
    if constexpr (op_traits<Op>::kind == op_kind::custom) fold_with(job, *static_cast<Op*>(job.callable));
    else if constexpr (is_mean) fold_with(job, op::sum);
    else {
      const Op op{};
      fold_with(job, op);
    }
  }
};

}  // namespace coll::detail
