// A built-in reduction whose result has a wider type than its operands, and is computed in that type.
#pragma once

#include "coll/data/reducer.hpp"

namespace coll::detail {

/// Whether `to` is longer than `from`, a number of the same kind, and holds all its values.
constexpr bool widens(dtype from, dtype to) {
  using enum dtype;
  const auto within = [](dtype type, dtype first, dtype last) { return type >= first && type <= last; };
  if (within(from, float16, float32)) return to > from && within(to, float32, float64);
  if (within(from, int8, int64)) return to > from && to <= int64;
  const auto its_signed = static_cast<dtype>(static_cast<int>(from) - static_cast<int>(uint8) + static_cast<int>(int8));
  return within(from, uint8, uint64) && ((to > from && to <= uint64) || (to > its_signed && to <= int64));
}

struct conversion {
  fold_function widen = nullptr;
  fold_function mean = nullptr;  ///< Where one kernel widens, adds and divides.
};

COLL_DETAIL_PRECISE_BEGIN

template <class Format, class To>
struct conversion_kernel {
  template <std::size_t N>
  [[gnu::always_inline]] static std::size_t convert_from(const fold_job job, std::size_t at) {
    for (const std::byte* const from = job.inputs[0]; at + N <= job.count; at += N) {
      lanes<typename Format::number, N> narrow;
      Format::template load<N>(narrow, from + at * Format::size);
      plain_format<To>::template store<N>(job.out + at * sizeof(To), __builtin_convertvector(narrow, lanes<To, N>));
    }
    return at;
  }

  static void convert(const fold_job& job) { convert_from<1>(job, convert_from<4>(job, 0)); }
};

COLL_DETAIL_PRECISE_END

template <class From, class To>
constexpr conversion conversion_between() {
  if constexpr (!widens(dtype_of<From>, dtype_of<To>)) return {};
  else if constexpr (!half_float<From>)
    return {&conversion_kernel<plain_format<From>, operand_t<op_kind::sum, To>>::convert};
  else if constexpr (!std::same_as<To, float>) return {&conversion_kernel<half_format<From>, To>::convert};
  else
    return {&vector_kernel<op_kind::sum, half_format<From>, plain_format<float>>::fold,
            &vector_kernel<op_kind::mean, half_format<From>, plain_format<float>>::fold};
}

template <class...>
struct type_list {};

/// Either type may be `any_element`, and is then found by its dtype. A typed call compiles its own pair alone.
template <class From, class To, class... Types>
conversion find_conversion(dtype from, dtype to, type_list<Types...> all) {
  conversion found;
  if constexpr (std::same_as<From, any_element>)
    ((from == dtype_of<Types> ? void(found = find_conversion<Types, To>(from, to, all)) : void()), ...);
  else if constexpr (std::same_as<To, any_element>)
    ((to == dtype_of<Types> ? void(found = conversion_between<From, Types>()) : void()), ...);
  else found = conversion_between<From, To>();
  return found;
}

/// It is made for one call, so that no pair of types needs a kernel for each reduction.
class widening {
 public:
  widening() {}  // NOLINT(modernize-use-equals-default): most calls have none
  widening(const widening&) = delete;
  widening& operator=(const widening&) = delete;

  /// `wide` is the reduction on `out`. The result borrows this.
  template <class From, class To>
  reducer describe(const element_type& in, const element_type& out, const reducer& wide) {
    return describe(find_conversion<From, To>(in.code, out.code, with_dtypes<type_list>{}), in, out, wide);
  }

 private:
  [[gnu::noinline]] reducer describe(conversion how, const element_type& in, const element_type& out,
                                     const reducer& wide) {
    const reduction_type& base = *wide.type;
    ::new (&type_) reduction_type{.fold = base.fold != nullptr ? &fold : nullptr,
                                  .unit = in.size,
                                  .kind = base.kind,
                                  .commutative = base.commutative,
                                  .rounds = base.rounds,
                                  .wide = &base,
                                  .widen = how.widen,
                                  .narrow = base.fold,
                                  .growth = out.size / in.size,
                                  .result_shift = to_size(std::countr_zero(out.size / in.size))};
    // By its name, ranks agree on the output's type.
    char* end = name_;
    for (const std::string_view part : {std::string_view{base.name.text}, std::string_view{" into "}, out.name})
      end += part.copy(end, part.size());
    *end = '\0';
    type_.name.text = name_;
    type_.name.hash = mix(base.name.hash, out.id);
    mean_ = base.kind == op_kind::sum || base.kind == op_kind::mean ? how.mean : nullptr;
    return {&type_, this, wide.identity};
  }

  /// A result may begin where an operand does, so the blocks go from the last to the first.
  static void fold(const fold_job& job) {
    const widening& self = *static_cast<const widening*>(job.callable);
    const reduction_type& type = self.type_;
    fold_job last = job;
    if (type.kind != op_kind::mean) last.divisor = 1;
    bool is_apart = true;
    for (const std::byte* const input : std::span{job.inputs, job.input_count})
      is_apart = is_apart && input != job.out && input != job.copy;
    if (is_apart && self.mean_ != nullptr) return self.mean_(last);

    constexpr std::size_t block_bytes = 8192;
    alignas(cache_line) std::byte blocks[2][block_bytes];
    const std::byte* const pair[]{blocks[0], blocks[1]};
    const std::size_t unit = type.wide->unit;
    for (std::size_t at = job.count; at != 0;) {
      const std::size_t count = smaller(at, exact_quotient(block_bytes, unit));
      at -= count;
      for (std::size_t input = 0; input != job.input_count; ++input) {
        if (input > 1) type.wide->fold({blocks[0], pair, 2, count});
        const std::byte* const narrow = job.inputs[input] + at * type.unit;
        type.widen({blocks[smaller(input, 1)], &narrow, 1, count});
      }
      type.wide->fold({job.out + at * unit, pair, smaller(job.input_count, 2), count, job.divisor, nullptr,
                       job.copy != nullptr ? job.copy + at * unit : nullptr});
    }
  }

  union {
    reduction_type type_;
  };
  fold_function mean_;
  char name_[sizeof "logical_and into uint64_t"];
};

}  // namespace coll::detail
