// Sums axes of a distributed array exactly, and rounds each result once.
#pragma once

#include "coll/array/exact_bins.hpp"
#include "coll/array/exact_kernel.hpp"
#include "coll/array/local_fold.hpp"
#include "coll/array/operations.hpp"

namespace coll::detail {

/// Numbers that a double holds exactly, and complex ones made of them.
template <class T>
concept exactly_summed = half_float<T> || one_of<operand_t<op_kind::sum, T>, float, double>;

template <exactly_summed T>
class exact_folder {
  using real = operand_t<op_kind::sum, T>;
  static constexpr std::size_t components = complex_number<T> ? 2 : 1;
  using word = typename real_bits<real>::word;
  using total = exact_sum<real>;
  using bins = exponent_bins<real, components>;
  static constexpr std::size_t chunk = 2048;
  static constexpr std::size_t chunks_between_carries = 256;
  /// Fewer values are not worth a call of the kernel, nor bins.
  static constexpr std::size_t few = 32;

 public:
  static constexpr T zero{};
  /// For the ranks to compare; it folds nothing itself.
  static constexpr reduction_type type{.name = "a reproducible sum"};
  static constexpr reducer op{&type, nullptr, &zero};

  exact_folder(const array_state& source, axis_set folded)
      : source_(source),
        table_(source.local, folded, true),
        lines_(table_.by_result()),
        spans_ranks_(has_axis(folded, source.layout.axis)) {}

  /// Writes results to `out`, from the one at position `first` on. If the split axis stays, they are this rank's own.
  /// `whole` is as for `allreduce_words`.
  void sum_into(const region& out, std::size_t first, const reducer* whole, const call_site& site) {
    constexpr std::size_t batch = 256;
    small_list<total, components> sums;
    small_list<word, components> values;
    for (std::size_t done = 0; done < table_.results; done += batch) {
      const std::size_t count = smaller(batch, table_.results - done);
      sums.reset(count * components);
      for (std::size_t i = 0; i != count; ++i) add_line(done + i, &sums[i * components]);
      if (spans_ranks_) add_across_ranks(sums, whole, site);
      const std::size_t low = std::clamp(first, done, done + count);
      const std::size_t high = std::clamp(first + out.count(), done, done + count);
      values.clear();
      for (std::size_t i = (low - done) * components; i != (high - done) * components; ++i)
        values.push_back(static_cast<word>(sums[i].rounded()));
      write(out, (low - first) * sizeof(T), (high - low) * sizeof(T), reinterpret_cast<std::byte*>(values.data()));
    }
  }

 private:
  void add_line(std::size_t line, total* totals) {
    for (std::size_t index = 0; index * chunk < table_.operands; ++index) {
      const std::size_t first = line * table_.operands + index * chunk;
      const std::size_t count = smaller(chunk, table_.operands - index * chunk);
      add_chunk(readable(lines_, first * sizeof(T), count * sizeof(T), room_.data()), count * components, totals);
      if ((index + 1) % chunks_between_carries == 0)
        for (std::size_t i = 0; i != components; ++i) totals[i].carry();
    }
    bins_.drain(totals);
  }

  void add_chunk(const std::byte* values, std::size_t count, total* totals) {
    // A kernel that has declined will likely do so again, so it is asked ever more seldom.
    const bool asks = count >= few && (declined_ == 0 || std::has_single_bit(declined_));
    std::size_t done = asks ? exact_kernel<real, components>::bulk({values, count, totals}) : 0;
    const bool has_declined = count - done >= few;
    if (count >= few) declined_ = has_declined ? declined_ + 1 : 0;
    if (has_declined && table_.operands * components >= bins::worthwhile)
      return bins_.add(values + done * sizeof(real), count - done, totals);
    for (; done != count; ++done) totals[done % components].add(real_bits<real>::at(values, done));
  }

  void add_across_ranks(small_list<total, components>& sums, const reducer* whole, const call_site& site) const {
    for (total& each : sums) each.carry();
    // Dependent, so that only programs that use it instantiate the kernel.
    using digit = std::conditional_t<exactly_summed<T>, std::uint64_t, void>;
    allreduce_words(source_, describe_bytes(sums.data(), sums.bytes()), {&built_in_reduction_type<op_kind::sum, digit>},
                    whole, site);
  }

  const array_state& source_;
  operand_table table_;
  region lines_;
  bool spans_ranks_;
  bins bins_;
  std::size_t declined_ = 0;  ///< Chunks in a row that the kernel has not finished.
  std::vector<std::byte> room_ =
      std::vector<std::byte>(lines_.direct() ? 0 : smaller(chunk, table_.operands) * sizeof(T));
};

template <class T>
T exact_value(const array_state& source, const call_site& site) {
  T value{};
  with_staging(
      [&] { exact_folder<T>{source, every_axis}.sum_into(detail::describe(value), 0, &exact_folder<T>::op, site); });
  return value;
}

template <class T>
array_state exact_array(const array_state& source, integer_span given, const array_kind& kind, const call_site& site) {
  const fold_plan plan = prepare_fold(source, given, exact_folder<T>::op, &kind, site);
  const array_state& result = plan.result;
  const std::size_t first = has_axis(plan.folded, source.layout.axis) ? stripes{result.layout, result.rank()}.first : 0;
  with_staging([&] { exact_folder<T>{source, plan.folded}.sum_into(result.local, first, nullptr, site); });
  return result;
}

}  // namespace coll::detail
