// An exchange of tensors whose shapes are part of its type.
#pragma once

#include <tuple>

#include "coll/comm/request.hpp"
#include "coll/data/rules.hpp"
#include "coll/exchange/plan_types.hpp"
#include "coll/exchange/shape_lists.hpp"

namespace coll {
namespace detail {

template <class... Buffers>
std::array<region, sizeof...(Buffers)> describe_each(std::tuple<Buffers...>& buffers) {
  return std::apply([](auto&... each) { return std::array<region, sizeof...(Buffers)>{detail::describe(each)...}; },
                    buffers);
}

template <class Inputs, class Outputs>
struct started_exchange final : request_storage {
  started_exchange(Inputs given, Outputs results) : inputs(std::move(given)), outputs(std::move(results)) {}

  static call_pointer start(neighbor_plan_interface& links, bool back, Inputs given, Outputs results) {
    auto storage = std::make_unique<started_exchange>(std::move(given), std::move(results));
    started_exchange& held = *storage;
    return links.start(back, describe_each(held.inputs), held.described, std::move(storage));
  }

  static Outputs take(request_storage& storage) { return std::move(static_cast<started_exchange&>(storage).outputs); }

  Inputs inputs;
  Outputs outputs;
  std::array<region, std::tuple_size_v<Outputs>> described = describe_each(outputs);
};

}  // namespace detail

/// @cond
template <storable_element T, send_list Sends, receive_list Receives>
class neighbor_exchange;
/// @endcond

/// Sends input i to the i-th destination, and receives output j from the j-th source. A peer may be this rank or
/// `no_rank`, and may repeat: messages between two ranks match in listed order. Copies and the adjoint share one plan,
/// whose runs all ranks start in the same order.
template <storable_element T, any_shape... Sent, any_shape... Received>
class neighbor_exchange<T, sends<Sent...>, receives<Received...>> {
  static constexpr bool sends_are_static = ((Sent::ndim_dynamic == 0) && ...);
  static constexpr bool receives_are_static = ((Received::ndim_dynamic == 0) && ...);

 public:
  /// One tensor for each receive shape, in the memory space of the first input.
  template <buffer... Inputs>
  using outputs = std::tuple<tensor<T, Received, space_of<std::tuple_element_t<0, std::tuple<Inputs..., int>>>>...>;

  /// Empty, until a plan is assigned to it.
  neighbor_exchange() = default;

  /// Collective; each rank may have its own types. The last two arguments give the `dyn` extents.
  /// @throws argument_error, mismatch_error on all ranks: for a bad rank, an unmatched message, or ends that differ.
  neighbor_exchange(const communicator& comm, to<sizeof...(Sent)> to_peers, from<sizeof...(Received)> from_peers,
                    const sends<Sent...>& sent, const receives<Received...>& received,
                    std::source_location where = std::source_location::current())
      : plan_(detail::make_neighbor_plan(
            comm, detail::element_type_of<T>, {detail::value_of(to_peers), detail::value_of(sent)},
            {detail::value_of(from_peers), detail::value_of(received)}, {"neighbor_exchange", where})) {}

  /// The same, where the receive shapes are static.
  neighbor_exchange(const communicator& comm, to<sizeof...(Sent)> to_peers, from<sizeof...(Received)> from_peers,
                    const sends<Sent...>& sent, std::source_location where = std::source_location::current())
    requires receives_are_static
      : neighbor_exchange(comm, to_peers, from_peers, sent, receives<Received...>{}, where) {}

  /// The same, where the send shapes are static.
  neighbor_exchange(const communicator& comm, to<sizeof...(Sent)> to_peers, from<sizeof...(Received)> from_peers,
                    const receives<Received...>& received, std::source_location where = std::source_location::current())
    requires sends_are_static
      : neighbor_exchange(comm, to_peers, from_peers, sends<Sent...>{}, received, where) {}

  /// The same, where all shapes are static.
  neighbor_exchange(const communicator& comm, to<sizeof...(Sent)> to_peers, from<sizeof...(Received)> from_peers,
                    std::source_location where = std::source_location::current())
    requires(sends_are_static && receives_are_static)
      : neighbor_exchange(comm, to_peers, from_peers, sends<Sent...>{}, receives<Received...>{}, where) {}

  /// Runs the exchange. An output from `no_rank` is zeros.
  /// @throws argument_error if a run-time extent differs from the plan's. Nothing has been sent then.
  template <buffer... Inputs>
    requires fitting_buffers<sends<Sent...>, T, Inputs...>
  [[nodiscard]] outputs<Inputs...> operator()(Inputs&&... inputs) const {
    auto results = make_outputs<Inputs...>(std::index_sequence_for<Received...>{});
    plan().run(back_, std::array<detail::region, sizeof...(Inputs)>{detail::describe(inputs)...},
               detail::describe_each(results));
    return results;
  }

  /// The same, into given outputs, without allocating. An output may be one of the inputs.
  template <buffer... Inputs, in_place_buffer... Outputs>
    requires fitting_buffers<sends<Sent...>, T, Inputs...> && fitting_buffers<receives<Received...>, T, Outputs...>
  void into(std::tuple<Inputs...> inputs, std::tuple<Outputs...> results) const {
    plan().run(back_, detail::describe_each(inputs), detail::describe_each(results));
  }

  /// Starts the exchange; `wait` returns the outputs. The request borrows lvalues and owns the other inputs.
  template <buffer... Inputs>
    requires fitting_buffers<sends<Sent...>, T, Inputs...>
  request<outputs<Inputs...>> start(Inputs&&... inputs) const {
    using holder = detail::started_exchange<std::tuple<Inputs...>, outputs<Inputs...>>;
    return detail::make_request(holder::start(plan(), back_, std::tuple<Inputs...>(std::forward<Inputs>(inputs)...),
                                              make_outputs<Inputs...>(std::index_sequence_for<Received...>{})),
                                &holder::take);
  }

  /// Starts `into`. The request borrows the outputs, and the inputs that the tuple holds as lvalue references.
  template <buffer... Inputs, in_place_buffer... Outputs>
    requires fitting_buffers<sends<Sent...>, T, Inputs...> && fitting_buffers<receives<Received...>, T, Outputs...>
  request<> start_into(std::tuple<Inputs...> inputs, std::tuple<Outputs...> results) const {
    using holder = detail::started_exchange<std::tuple<held<Inputs>...>, std::tuple<held<Outputs>...>>;
    return detail::make_request(holder::start(plan(), back_, std::move(inputs), std::move(results)));
  }

  /// Whether it holds a plan.
  explicit operator bool() const noexcept { return plan_ != nullptr; }

  /// The exchange reversed, which is its gradient. Making it costs no message.
  [[nodiscard]] neighbor_exchange<T, sends<Received...>, receives<Sent...>> adjoint() const {
    return neighbor_exchange<T, sends<Received...>, receives<Sent...>>{plan_, !back_};
  }

  template <class To, class From, class... Rest>
    requires(!std::same_as<To, to<sizeof...(Sent)>> || !std::same_as<From, from<sizeof...(Received)>>)
  neighbor_exchange(detail::last_resort, To, From, Rest&&...) = delete;  // to{} and from{} need one rank per shape

  template <class... Inputs,
            class Rule = typename decltype(detail::find_broken_exchange_rule<sizeof...(Sent), T, Inputs...>())::type>
    requires(!fitting_buffers<sends<Sent...>, T, Inputs...>)
  void operator()(Inputs&&...) const = delete;  // one input of the declared type and shape for each send

  template <class... Inputs,
            class Rule = typename decltype(detail::find_broken_exchange_rule<sizeof...(Sent), T, Inputs...>())::type>
    requires(!fitting_buffers<sends<Sent...>, T, Inputs...>)
  void start(Inputs&&...) const = delete;  // one input of the declared type and shape for each send

  void into(...) const = delete;  // a tuple of inputs and one of writable outputs, with the declared shapes

  void start_into(...) const = delete;  // a tuple of inputs and one of writable outputs, with the declared shapes

 private:
  template <storable_element, send_list, receive_list>
  friend class neighbor_exchange;

  template <class B>
  using held = std::conditional_t<std::is_lvalue_reference_v<B>, B, detail::bare<B>>;

  neighbor_exchange(detail::neighbor_plan_pointer plan, bool back) : plan_(std::move(plan)), back_(back) {}

  [[nodiscard]] detail::neighbor_plan_interface& plan() const { return detail::built(plan_, "neighbor_exchange"); }

  template <class... Inputs, std::size_t... Index>
  [[nodiscard]] outputs<Inputs...> make_outputs(std::index_sequence<Index...>) const {
    return outputs<Inputs...>(std::tuple_element_t<Index, outputs<Inputs...>>(
        detail::to_shape<Received>(plan().output_extents(back_, Index)))...);
  }

  detail::neighbor_plan_pointer plan_;
  bool back_ = false;
};

}  // namespace coll
