// Every form of every reduction into an output, against a serial fold.
#pragma once

#include <numeric>

#include "support/testing.hpp"

namespace halves {

using coll::bfloat16;

/// In runs of `per_node` ranks, unless the job has nodes of its own.
inline coll::communicator_options on_nodes(int per_node, coll::transport way = coll::transport::automatic) {
  return {.transport = way, .ranks_per_node = testing::is_on_one_machine() ? per_node : 1000};
}

/// Whole numbers that `T` holds, but whose sums it does not. Those are exact in any wider type, in any order.
template <class T>
T operand(int rank, std::size_t i) {
  const auto mixed = static_cast<int>((i * 7919 + static_cast<std::size_t>(rank) * 104729 + i / 251) % 251);
  if constexpr (std::is_integral_v<T>) return static_cast<T>(std::numeric_limits<T>::max() - static_cast<T>(mixed));
  else if constexpr (sizeof(T) == 4) return static_cast<T>(mixed) * (rank % 2 == 0 ? 0x1p24F : 1);
  else return static_cast<T>(static_cast<float>((mixed - 60) * (rank % 3 == 0 ? 16 : 1)));
}

/// What `op` makes of element `i` of the first `count` ranks: folded as `Wide`, and rounded once.
template <class In, class Out, class Op, class Wide = std::conditional_t<coll::detail::half_float<Out>, float, Out>>
Out folded(Op op, int count, std::size_t i) {
  constexpr bool is_mean = std::same_as<Op, coll::op::mean_t>;
  const auto widened = [i](int rank) {
    if constexpr (std::is_integral_v<In>) return static_cast<Wide>(operand<In>(rank, i));
    else return static_cast<Wide>(static_cast<float>(operand<In>(rank, i)));
  };
  Wide total = widened(0);
  for (int rank = 1; rank < count; ++rank) {
    if constexpr (is_mean) total += widened(rank);
    else total = op(total, widened(rank));
  }
  return static_cast<Out>(is_mean ? total / static_cast<Wide>(count) : total);
}

template <class T>
std::vector<T> operands(int rank, std::size_t n) {
  return testing::generated(n, [&](int i) { return operand<T>(rank, static_cast<std::size_t>(i)); });
}

template <class T>
bool same_bits(const std::vector<T>& a, const std::vector<T>& b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size() * sizeof(T)) == 0);
}

}  // namespace halves
