// Sums axes of a distributed array exactly, and rounds each result once.
#pragma once

#include "coll/array/exact_sum.hpp"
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
  static constexpr int precision = is_bfloat16<T> ? 8 : is_binary16<T> ? 11 : sizeof(real) == sizeof(float) ? 24 : 53;
  static constexpr std::size_t chunk = 2048;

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
  void sum_into(const region& out, std::size_t first, const call_site& site) {
    constexpr std::size_t batch = 256;
    small_list<exact_sum, components> sums;
    std::vector<real> values;
    for (std::size_t done = 0; done < table_.results; done += batch) {
      const std::size_t count = smaller(batch, table_.results - done);
      sums.reset(count * components);
      for (std::size_t i = 0; i != count; ++i) add_line(done + i, &sums[i * components]);
      if (spans_ranks_) add_across_ranks(sums, site);
      const std::size_t low = std::clamp(first, done, done + count);
      const std::size_t high = std::clamp(first + out.count(), done, done + count);
      values.clear();
      for (std::size_t i = (low - done) * components; i != (high - done) * components; ++i)
        values.push_back(static_cast<real>(sums[i].rounded(precision)));
      write(out, (low - first) * sizeof(T), (high - low) * sizeof(T), reinterpret_cast<std::byte*>(values.data()));
    }
  }

 private:
  void add_line(std::size_t line, exact_sum* totals) {
    const bool is_long = table_.operands >= exponent_bins::worthwhile;
    for (std::size_t done = 0; done < table_.operands; done += chunk) {
      const std::size_t count = smaller(chunk, table_.operands - done);
      const std::byte* const values =
          readable(lines_, (line * table_.operands + done) * sizeof(T), count * sizeof(T), room_.data());
      if (is_long && components == 1) bins_.add<real>(values, count, *totals);
      else
        for (std::size_t i = 0; i != count * components; ++i)
          totals[i % components].add(double_bits_at<real>(values, i));
      if (done % (chunk << 8U) == 0 && done != 0)
        for (std::size_t i = 0; i != components; ++i) totals[i].carry();
    }
    if (is_long) bins_.drain(*totals);
  }

  void add_across_ranks(small_list<exact_sum, components>& sums, const call_site& site) const {
    for (exact_sum& total : sums) total.carry();
    // Dependent, so that only programs that use it instantiate the kernel.
    using word = std::conditional_t<exactly_summed<T>, std::uint64_t, void>;
    allreduce_words(source_.comm, describe_bytes(sums.data(), sums.bytes()),
                    {&built_in_reduction_type<op_kind::sum, word>}, site);
  }

  const array_state& source_;
  operand_table table_;
  region lines_;
  bool spans_ranks_;
  exponent_bins bins_;
  std::vector<std::byte> room_ = std::vector<std::byte>(smaller(chunk, table_.operands) * sizeof(T));
};

template <class T>
T exact_value(const array_state& source, const call_site& site) {
  T value{};
  prepare_fold(source, {}, exact_folder<T>::op, nullptr, site);
  with_staging([&] { exact_folder<T>{source, every_axis}.sum_into(detail::describe(value), 0, site); });
  return value;
}

template <class T>
array_state exact_array(const array_state& source, integer_span given, const array_kind& kind, const call_site& site) {
  const fold_plan plan = prepare_fold(source, given, exact_folder<T>::op, &kind, site);
  const array_state& result = plan.result;
  const std::size_t first = has_axis(plan.folded, source.layout.axis) ? stripes{result.layout, result.rank()}.first : 0;
  with_staging([&] { exact_folder<T>{source, plan.folded}.sum_into(result.local, first, site); });
  return result;
}

}  // namespace coll::detail
