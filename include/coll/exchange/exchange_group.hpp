// Several halos or meshes whose fields travel together.
#pragma once

#include <tuple>

#include "coll/exchange/field_exchange.hpp"

namespace coll {
namespace detail {

template <class T, std::size_t Axes>
struct field_terms {
  using element = T;
  static constexpr std::size_t axes = Axes;
};

template <class T, std::size_t Axes>
field_terms<T, Axes> find_field_terms(const field_exchange<T, Axes>*);

template <class Plan>
using terms_of = decltype(detail::find_field_terms(std::declval<Plan*>()));

template <class Plan>
using plan_element = typename terms_of<Plan>::element;

}  // namespace detail

/// A `halo` or a `graph_exchange`.
template <class Plan>
concept halo_or_mesh = requires { typename detail::terms_of<Plan>; };

/// A field that `Plan` takes, or `each` of several.
template <class B, class Plan>
concept field_for = field_of<B, detail::plan_element<Plan>, detail::terms_of<Plan>::axes>;

namespace detail {

template <class... Fields, class... Plans>
constexpr bool are_fields_for(std::type_identity<std::tuple<Plans...>>) {
  if constexpr (sizeof...(Fields) != sizeof...(Plans)) return false;
  else return (field_for<Fields, Plans> && ...);
}

}  // namespace detail

/// Runs halos and meshes of any element types and widths as one plan, with one message for each peer. Its calls are
/// those of `field_exchange`, and take one field for each plan, in their order; `each` passes several for one.
template <halo_or_mesh... Plans>
  requires(sizeof...(Plans) != 0)
class exchange_group {
  template <class... Fields>
  static constexpr bool are_fields = detail::are_fields_for<Fields...>(std::type_identity<std::tuple<Plans...>>{});

  template <class Op>
  static constexpr bool reduces = (reduction<Op, detail::plan_element<Plans>> && ...);

 public:
  /// Empty, until a group is assigned to it.
  exchange_group() = default;

  /// Collective over the communicator that the plans share. They stay usable by themselves, and need not outlive it.
  /// @throws argument_error, mismatch_error on all ranks: for plans that are empty, have different communicators, or
  /// differ among the ranks.
  explicit(sizeof...(Plans) == 1)
      exchange_group(const Plans&... plans, std::source_location where = std::source_location::current())
      : plan_(detail::make_group_plan(std::array{detail::private_access::plan(plans)...}, {"exchange_group", where})) {}

  /// Overwrites the ghosts with their owners' values.
  template <class... Fields>
    requires are_fields<Fields...>
  void exchange(Fields&&... fields) const {
    with(detail::run_kind::exchange, {}, fields...).run();
  }

  /// Starts `exchange`.
  template <class... Fields>
    requires are_fields<Fields...>
  request<> start(Fields&&... fields) const {
    return launch(detail::run_kind::exchange, {}, {}, std::forward<Fields>(fields)...);
  }

  /// The adjoint of `exchange`.
  template <class... Fields>
    requires are_fields<Fields...> && reduces<op::sum_t>
  void accumulate(Fields&&... fields) const {
    with(detail::run_kind::accumulate, sums(), fields...).run();
  }

  /// Starts `accumulate`.
  template <class... Fields>
    requires are_fields<Fields...> && reduces<op::sum_t>
  request<> start_accumulate(Fields&&... fields) const {
    return launch(detail::run_kind::accumulate, sums(), {}, std::forward<Fields>(fields)...);
  }

  /// Reduces the shared cells of all plans.
  template <class Op, class... Fields>
    requires are_fields<Fields...> && reduces<Op>
  void allreduce(Op op, Fields&&... fields) const {
    with(detail::run_kind::allreduce, describe(op), fields...).run();
  }

  /// Starts `allreduce`.
  template <class Op, class... Fields>
    requires are_fields<Fields...> && reduces<Op>
  request<> start_allreduce(Op op, Fields&&... fields) const {
    detail::keepalive kept;
    const reducers described = describe(detail::keep_reduction(op, kept));
    return launch(detail::run_kind::allreduce, described, std::move(kept), std::forward<Fields>(fields)...);
  }

  /// Whether it holds a plan.
  explicit operator bool() const noexcept { return plan_ != nullptr; }

  void exchange(...) const = delete;          // (for each plan in turn, one writable field of its type and axes)
  void start(...) const = delete;             // as for exchange
  void accumulate(...) const = delete;        // as for exchange, with elements that have a sum
  void start_accumulate(...) const = delete;  // as for accumulate
  void allreduce(...) const = delete;         // (a reduction of all the plans' elements, then one field for each plan)
  void start_allreduce(...) const = delete;   // as for allreduce

  exchange_group(const exchange_group&) = default;             ///< There is no move, so a group is never emptied.
  exchange_group& operator=(const exchange_group&) = default;  ///< Shares the plan of the other.
  ~exchange_group() = default;                                 ///< Waits for no other rank.

 private:
  using reducers = std::array<detail::reducer, sizeof...(Plans)>;

  static reducers sums() { return {detail::accumulation<detail::plan_element<Plans>>()...}; }

  template <class Op>
  static reducers describe(Op& op) {
    return {detail::describe_reduction<detail::plan_element<Plans>>(op)...};
  }

  template <class... Fields>
  [[nodiscard]] detail::field_plan_interface& with(detail::run_kind kind, const reducers& ops,
                                                   Fields&... fields) const {
    detail::built(plan_, "exchange_group").open(kind);
    const detail::reducer* op = ops.data();
    (detail::add_member<detail::plan_element<Plans>>(*plan_, *op++, fields), ...);
    return *plan_;
  }

  template <class... Fields>
  request<> launch(detail::run_kind kind, const reducers& ops, detail::keepalive kept, Fields&&... fields) const {
    detail::field_plan_interface& opened = with(kind, ops, kept.keep(std::forward<Fields>(fields))...);
    return detail::make_request(opened.start(std::move(kept)));
  }

  detail::field_plan_pointer plan_;
};

/// @cond
template <halo_or_mesh... Plans>
exchange_group(const Plans&...) -> exchange_group<Plans...>;
/// @endcond

}  // namespace coll
