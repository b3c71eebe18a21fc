// The loops for reductions that have no vector kernel: a program's own, and built-in ones on classes.
#pragma once

#include <memory>

#include "coll/data/kernels.hpp"

namespace coll::detail {

/// The schoolbook product, whose bits no compiler flag changes.
template <complex_number T>
T complex_product(const T& a, const T& b) {
  return T{rounded(a.real() * b.real()) - rounded(a.imag() * b.imag()),
           rounded(a.real() * b.imag()) + rounded(a.imag() * b.real())};
}

/// It has no `target`, under which a callable's arithmetic could be fused into multiply-adds.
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

  /// For elements that the stack may not hold.
  template <class Callable>
  static void fold_with(const fold_job& job, Callable& op)
    requires large_element<T>
  {
    struct alignas(T) room {
      std::byte bytes[sizeof(T)];
    };
    const std::unique_ptr<room[]> rooms{new room[3]};
    const auto item_in = [](const std::byte* place) -> const T& {
      return *std::launder(reinterpret_cast<const T*>(place));
    };
    for (std::size_t at = 0; at != job.count * sizeof(T); at += sizeof(T)) {
      std::byte* total = rooms[0].bytes;
      std::byte* next = rooms[1].bytes;
      std::byte* const operand = rooms[2].bytes;
      std::memcpy(total, job.inputs[0] + at, sizeof(T));
      for (std::size_t input = 1; input < job.input_count; ++input, std::swap(total, next)) {
        std::memcpy(operand, job.inputs[input] + at, sizeof(T));
        ::new (static_cast<void*>(next)) T(op(item_in(total), item_in(operand)));
      }
      std::memcpy(job.out + at, total, sizeof(T));
      if (job.copy != nullptr) std::memcpy(job.copy + at, total, sizeof(T));
    }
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
        const auto divide = [&job](const T& sum, const T&) { return sum / rounded(static_cast<T>(job.divisor)); };
        combine(out, out, out, bytes, divide);
      }
      if (job.copy != nullptr) std::memcpy(job.copy + at, out, bytes);
    }
  }

 public:
  static void fold(const fold_job& job) {
    if constexpr (op_traits<Op>::kind == op_kind::custom) fold_with(job, *static_cast<Op*>(job.callable));
    else if constexpr (is_mean) fold_with(job, op::sum);
    else if constexpr (complex_number<T> && op_traits<Op>::kind == op_kind::prod) fold_with(job, complex_product<T>);
    else {
      const Op op{};
      fold_with(job, op);
    }
  }
};

}  // namespace coll::detail
