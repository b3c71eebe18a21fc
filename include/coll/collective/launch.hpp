// Turns a collective's typed arguments into descriptions, and runs it, blocking or not.
#pragma once

#include "coll/collective/arguments.hpp"
#include "coll/collective/wide_output.hpp"
#include "coll/comm/communicator.hpp"
#include "coll/comm/each.hpp"
#include "coll/comm/request.hpp"
#include "coll/data/results.hpp"
#include "coll/data/rules.hpp"

namespace coll::detail {

/// In place of an output: the input is the output.
struct in_place {};
/// The same, and the call may resize it.
struct resizing {};
/// In place of a reduction.
struct no_reduction {};

/// In place of an output: a `Result` is made and returned.
template <class Result>
struct returned {
  Result value{};
};

template <class In>
using new_result = returned<result_for<In>>;
template <class In>
using new_tensor = returned<tensor_for<In>>;
template <class In>
using new_ragged = returned<ragged<vector_for<In>>>;

/// The axis that is meant where a call that returns a tensor names none.
template <buffer In>
inline constexpr std::optional<axis> default_axis = ndim_of<In> > 1 ? std::optional{axis{0}} : std::nullopt;

template <class In, class Out>
region describe_input(In& in, Out&) {
  if constexpr (buffer<In> && buffer<Out>) return detail::describe_beside<Out>(in);
  else return detail::describe(in);
}

template <class In, class Out>
region describe_output(In& in, Out& out) {
  if constexpr (std::same_as<Out, in_place>) return detail::describe(in);
  else if constexpr (is_a<Out, returned> || std::same_as<Out, resizing>) return {};
  else if constexpr (is_a<Out, buffer_list>) return detail::describe(out);
  else return detail::describe_beside<In>(out);
}

template <class In>
struct elements_in {
  using value_type = element_of<In>;
};
template <class T>
struct elements_in<buffer_list<T>> {
  using value_type = T;
};

template <class In, class Out, class Op>
operands::operands(In& input, Out& output, Op& reduction)
    : in(detail::describe_input(input, output)), out(detail::describe_output(input, output)) {
  if constexpr (std::same_as<Out, resizing>) maker = maker_of(input);
  if constexpr (is_a<Out, returned>) {
    if constexpr (is_a<decltype(output.value), ragged>)
      maker = maker_of(output.value.data), result_counts = &output.value.counts;
    else maker = maker_of(output.value);
  }
  if constexpr (run_time_buffer<In> || run_time_buffer<Out>) share_element_type(in, out), is_untyped = true;
  if constexpr ((wider_than<Out, In> || may_be_wider_than<Out, In>) && is_built_in<Op>())
    if (widens(in.element->code, out.element->code)) {
      // For an `any_view` on either side, the compiler has not checked that the reduction exists.
      using wide = std::conditional_t<wider_than<Out, In>, element_of<Out>, any_element>;
      op = wider.describe<canonical_t<element_of<In>>, canonical_t<element_of<Out>>>(
          *in.element, *out.element, detail::describe_reduction<wide>(reduction, *out.element));
      is_untyped = true;
      return;
    }
  if constexpr (!std::same_as<Op, no_reduction> && !wider_than<Out, In>) {
    op = detail::describe_reduction<typename elements_in<In>::value_type>(reduction, *in.element);
    is_untyped = is_untyped || op.type->fold == nullptr;
  }
}

template <class B>
concept may_be_flat = run_time_buffer<B> || (buffer<B> && ndim_of<B> <= 1 && std::same_as<space_of<B>, host_memory>);

template <class A, class B>
concept may_have_same_elements = run_time_buffer<A> || run_time_buffer<B> || buffer_of<A, element_of<B>>;

template <class Call, class In, class Out, class Op>
short_outcome try_short(context& comm, const call_options& options, In& in, Out& out, Op& op) {
  if constexpr (std::same_as<Out, in_place>) {
    return detail::try_short<Call>(comm, options, in, in, op);
  } else if constexpr (one_of<Call, allreduce_call, broadcast_call, even_join_call, even_alltoall_call, barrier_call> &&
                       may_be_flat<In> && may_be_flat<Out> && may_have_same_elements<In, Out>) {
    const plain_elements from = detail::as_plain(in, false);
    const plain_elements to = detail::as_plain(out, true);
    if constexpr (run_time_buffer<In> || run_time_buffer<Out>) {
      const bool has_shapes = from.ndim > 1 || to.ndim > 1;
      const bool is_in_place = static_cast<const void*>(&in) == &out && !std::same_as<Call, even_alltoall_call>;
      if (from.element.id != to.element.id || (has_shapes && !is_in_place)) return short_outcome::declined;
    }
    const short_call call{comm, options.site, from.element, from.data, from.count, to.data, to.count};
    if constexpr (std::same_as<Call, allreduce_call>) {
      const reducer how = detail::describe_reduction<element_of<In>>(op, from.element);
      return how.type->fold != nullptr ? call.allreduce(how) : short_outcome::declined;
    } else if constexpr (std::same_as<Call, broadcast_call>) return call.broadcast(value_of(*options.root));
    else if constexpr (std::same_as<Call, barrier_call>) return call.barrier();
    else if constexpr (std::same_as<Call, even_alltoall_call>) return call.alltoall();
    else return options.root ? short_outcome::declined : call.allgather();
  } else {
    return short_outcome::declined;
  }
}

template <class Call, class In, class Out, class Op>
[[gnu::noinline]] auto run_in_full(context& comm, const call_options& options, In& in, Out& out, Op& op,
                                   short_outcome first_step) {
  operands buffers{in, out, op};
  launcher_of<Call>::run(comm, buffers, options, first_step == short_outcome::disagreed);
  if constexpr (is_a<Out, returned>) return std::move(out.value);
}

template <class Call, class In, class Out = in_place, class Op = no_reduction>
auto run(const communicator& comm, const call_options& options, In& in, Out&& out = {}, Op op = {}) {
  context& state = *state_of(comm);
  const short_outcome outcome = detail::try_short<Call>(state, options, in, out, op);
  if constexpr (!is_a<Out, returned>)
    if (outcome == short_outcome::done) return;
  return detail::run_in_full<Call>(state, options, in, out, op, outcome);
}

template <class Result>
struct handed_back<returned<Result>> {
  using type = Result;
};

/// Holds lvalue arguments by reference, and all others by value.
template <class In, class Out, class Op>
struct started_call final : request_storage {
  using output = std::conditional_t<std::same_as<Out, in_place>, In, Out>;

  started_call(const call_options& given, In&& input, Out&& result, Op reduction)
      : options(given),
        in(std::forward<In>(input)),
        out(std::forward<Out>(result)),
        op(std::move(reduction)),
        buffers(in, out, op) {
    borrows = !temporary<In> || !(temporary<output> || is_a<Out, returned>);
  }

  static typename handed_back<output>::type take(request_storage& storage) {
    [[maybe_unused]] auto& self = static_cast<started_call&>(storage);
    if constexpr (is_a<Out, returned>) return std::move(self.out.value);
    else if constexpr (temporary<output> && std::same_as<Out, in_place>) return std::move(self.in);
    else if constexpr (temporary<output>) return std::move(self.out);
  }

  call_options options;
  In in;
  Out out;
  Op op;
  operands buffers;
};

template <class Call, class In, class Out = in_place, class Op = no_reduction>
auto start(const communicator& comm, const call_options& options, In&& in, Out&& out = {}, Op op = {}) {
  using holder = started_call<In, Out, Op>;
  auto* const held = new holder{options, std::forward<In>(in), std::forward<Out>(out), std::move(op)};
  return make_request(
      launcher_of<Call>::start(state_of(comm), held->buffers, held->options, std::unique_ptr<request_storage>{held}),
      &holder::take);
}

}  // namespace coll::detail
