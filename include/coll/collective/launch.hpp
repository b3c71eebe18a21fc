// Turns a collective's typed arguments into descriptions, and runs it, blocking or not.
#pragma once

#include <type_traits>
#include <utility>

#include "coll/collective/buffer_call.hpp"
#include "coll/comm/communicator.hpp"
#include "coll/comm/request.hpp"
#include "coll/data/results.hpp"
#include "coll/data/rules.hpp"
#include "coll/transport/blocking.hpp"
#include "coll/transport/pending_collective.hpp"

namespace coll::detail {

/// In place of an output: the input is the output.
struct in_place {};
/// In place of a reduction.
struct no_reduction {};

/// In place of an output: a `Result` is made and returned.
template <class Result>
struct returned {
  Result value{};
};

template <class T>
inline constexpr bool is_returned = false;
template <class Result>
inline constexpr bool is_returned<returned<Result>> = true;

template <class T>
inline constexpr bool is_ragged = false;
template <class Data>
inline constexpr bool is_ragged<ragged<Data>> = true;

/// The axis that is meant where a call that returns a tensor names none.
template <buffer In>
inline constexpr std::optional<axis> default_axis = ndim_of<In> > 1 ? std::optional{axis{0}} : std::nullopt;

template <class T>
struct fused;
template <class T>
region describe(fused<T>& buffers);

template <class Result>
region make_result(void* address, const extent_list& extents) {
  Result& result = *static_cast<Result*>(address);
  if constexpr (is_ragged<Result>) {
    return make_result<decltype(result.data)>(&result.data, extents);
  } else if constexpr (is_tensor<Result>) {
    using result_shape = typename Result::shape_type;
    const extent_list flat{1, {extents.product(0, extents.ndim)}};
    result = Result{to_shape<result_shape>(result_shape::ndim == 1 ? flat : extents)};
    return detail::describe(result);
  } else {
    result.resize(extents.product(0, extents.ndim));
    return detail::describe(result);
  }
}

template <class In, class Out>
region describe_output(In& in, Out& out) {
  if constexpr (std::same_as<Out, in_place>) return detail::describe(in);
  else if constexpr (is_returned<Out>) return {};
  else return detail::describe(out);
}

template <class In, class Out, class Op>
operands::operands(In& input, Out& output, Op& reduction)
    : in(detail::describe(input)), out(detail::describe_output(input, output)) {
  if constexpr (is_returned<Out>) maker = {&output.value, &make_result<decltype(output.value)>};
  if constexpr (!std::same_as<Op, no_reduction>) op = detail::describe_reduction<element_of<In>>(reduction);
}

template <class Result>
Result take_returned(returned<Result>& out, const buffer_call& call) {
  if constexpr (is_ragged<Result>) out.value.counts = counts_of(call.result_offsets());
  return std::move(out.value);
}

template <class B>
concept flat_on_host = buffer<B> && ndim_of<B> <= 1 && std::same_as<space_of<B>, host_memory>;

template <class Call, class In, class Out, class Op>
short_outcome try_short(context& comm, const call_options& options, In& in, Out& out, Op& op) {
  if constexpr (std::same_as<Out, in_place>) {
    return detail::try_short<Call>(comm, options, in, in, op);
  } else if constexpr (has_short_form<Call> && flat_on_host<In> && flat_on_host<Out>) {
    const auto from = detail::view_of(in);
    const auto to = detail::view_of(out);
    const auto has_gaps = [](const auto& strides) { return !strides.empty() && *strides.data() != 1; };
    if (has_gaps(from.strides()) || has_gaps(to.strides())) return short_outcome::declined;
    const short_call call{comm,      options.site, element_type_of<element_of<In>>, from.data(), from.size(),
                          to.data(), to.size()};
    if constexpr (std::same_as<Op, no_reduction>) return Call::run_short(call, options);
    else return Call::run_short(call, detail::describe_reduction<element_of<In>>(op));
  } else {
    return short_outcome::declined;
  }
}

template <class Call, class In, class Out, class Op>
[[gnu::noinline]] auto run_in_full(context& comm, const call_options& options, In& in, Out& out, Op& op,
                                   short_outcome first_step) {
  operands buffers{in, out, op};
  Call call{buffers, options};
  if (first_step == short_outcome::disagreed) call.skip_to_reports();
  run_blocking(comm, call);
  if constexpr (is_returned<Out>) return take_returned(out, call);
}

template <class Call, class In, class Out = in_place, class Op = no_reduction>
auto run(const communicator& comm, const call_options& options, In& in, Out&& out = {}, Op op = {}) {
  context& state = *state_of(comm);
  const short_outcome outcome = detail::try_short<Call>(state, options, in, out, op);
  if constexpr (!is_returned<Out>)
    if (outcome == short_outcome::done) return;
  return detail::run_in_full<Call>(state, options, in, out, op, outcome);
}

template <class Result>
struct handed_back<returned<Result>> {
  using type = Result;
};

/// Holds lvalue arguments by reference, and all others by value.
template <class Call, class In, class Out, class Op>
class started_call final : public pending_collective {
 public:
  using output = std::conditional_t<std::same_as<Out, in_place>, In, Out>;

  started_call(const communicator& comm, const call_options& options, In&& in, Out&& out, Op op)
      : pending_collective(state_of(comm), options.site),
        options_(options),
        in_(std::forward<In>(in)),
        out_(std::forward<Out>(out)),
        op_(std::move(op)),
        buffers_(in_, out_, op_),
        call_(buffers_, options_) {
    start(call_);
  }

  static typename handed_back<output>::type take(pending& work) {
    [[maybe_unused]] auto& self = static_cast<started_call&>(work);
    if constexpr (is_returned<Out>) return take_returned(self.out_, self.call_);
    else if constexpr (temporary<output> && std::same_as<Out, in_place>) return std::move(self.in_);
    else if constexpr (temporary<output>) return std::move(self.out_);
  }

 private:
  [[nodiscard]] bool borrows() const override { return !temporary<In> || !(temporary<output> || is_returned<Out>); }

  call_options options_;
  In in_;
  Out out_;
  Op op_;
  operands buffers_;
  Call call_;
};

template <class Call, class In, class Out = in_place, class Op = no_reduction>
auto start(const communicator& comm, const call_options& options, In&& in, Out&& out = {}, Op op = {}) {
  using holder = started_call<Call, In, Out, Op>;
  return request_access::make(
      pending_pointer{new holder{comm, options, std::forward<In>(in), std::forward<Out>(out), std::move(op)}},
      &holder::take);
}

}  // namespace coll::detail
