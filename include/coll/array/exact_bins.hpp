// Adds many numbers of any range exactly, one at a time.
#pragma once

#include <vector>

#include "coll/array/exact_sum.hpp"

namespace coll::detail {

/// Stands before `exact_sum`s: each value costs one addition, to the bin for its head, which is its sign and exponent.
/// Values go to `Components` totals in turn.
template <class Real, std::size_t Components>
class exponent_bins {
  using format = real_bits<Real>;
  static constexpr std::size_t heads = 2 * (format::sign >> format::fraction_bits);

 public:
  /// From this many values on, the bins repay the time it takes to drain them.
  static constexpr std::size_t worthwhile = heads / 2;

  void add(const std::byte* values, std::size_t count, exact_sum<Real>* totals) {
    bins_.resize(heads * ways);
    std::uint64_t* const bins = bins_.data();
    const auto add_one = [&](std::size_t index, std::size_t way) __attribute__((always_inline)) {
      const format value = format::at(values, index);
      if (!value.is_finite()) [[unlikely]]
        return totals[way % Components].add(value);
      const std::size_t head = value.bits >> format::fraction_bits;
      is_used_[head / run] = true;
      std::uint64_t& bin = bins[head * ways + way];
      bin += value.significand();
      if (bin >> 63U != 0) [[unlikely]]
        empty(head * ways + way, totals);
    };
    std::size_t i = 0;
    for (; i + ways <= count; i += ways) {
      add_one(i, 0);
      add_one(i + 1, 1);
    }
    if (i != count) add_one(i, 0);
  }

  void drain(exact_sum<Real>* totals) {
    if (bins_.empty()) return;
    for (std::size_t head = 0; head != heads; head += run)
      if (std::exchange(is_used_[head / run], false))
        for (std::size_t way = 0; way != ways; ++way) empty_run(head * ways + way, totals);
  }

 private:
  /// So many heads are drained together.
  static constexpr std::size_t run = 32;
  /// Neighbors often share an exponent, and would wait for each other at a single bin.
  static constexpr std::size_t ways = 2;

  static format head_of(std::size_t bin) { return {std::uint64_t{bin / ways} << format::fraction_bits}; }

  void empty(std::size_t bin, exact_sum<Real>* totals) {
    totals[bin % Components].add(head_of(bin).place(), std::exchange(bins_[bin], 0), head_of(bin).is_negative());
  }

  /// By Horner's rule, in halves that cannot overflow. The first bin goes alone, since subnormals break the rule.
  void empty_run(std::size_t first, exact_sum<Real>* totals) {
    std::uint64_t low = 0;
    std::uint64_t high = 0;
    for (std::size_t bin = first + (run - 1) * ways; bin != first; bin -= ways) {
      low = 2 * low + (bins_[bin] & 0xffffffffU);
      high = 2 * high + (std::exchange(bins_[bin], 0) >> 32U);
    }
    const format second = head_of(first + ways);
    totals[first % Components].add(second.place(), low, second.is_negative());
    totals[first % Components].add(second.place() + 32, high, second.is_negative());
    empty(first, totals);
  }

  std::vector<std::uint64_t> bins_;
  std::array<bool, heads / run> is_used_{};
};

}  // namespace coll::detail
