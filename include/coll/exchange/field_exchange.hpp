// The calls that halos and meshes have in common.
#pragma once

#include "coll/comm/each.hpp"
#include "coll/comm/request.hpp"
#include "coll/exchange/plan_types.hpp"

namespace coll {

/// A writable buffer of `T` whose first `Axes` axes choose a cell; any further axes are the cell's components. Or
/// `each(fields)`, for a number of such fields that is known at run time only.
template <class B, class T, std::size_t Axes>
concept field_of =
    (in_place_buffer<B> && buffer_of<B, T> && ndim_of<B> >= Axes) || std::same_as<detail::bare<B>, buffer_list<T>>;

/// One field or more.
template <class T, std::size_t Axes, class... Fields>
concept fields_of = sizeof...(Fields) != 0 && (field_of<Fields, T, Axes> && ...);

namespace detail {
namespace rule {
struct a_field_must_be_a_writable_buffer_and_no_temporary;
struct each_field_must_hold_the_element_type_of_the_plan;
struct a_field_needs_an_axis_for_each_axis_of_the_plan_so_use_as_view;
}  // namespace rule

template <class T, std::size_t Axes, class First = void, class... Rest>
constexpr auto find_broken_field_rule() {
  using std::type_identity;
  if constexpr (std::is_void_v<First>) return type_identity<rule::the_arguments_must_be_those_named_on_the_next_line>{};
  else if constexpr (callable_argument<bare<First>>) return find_broken_field_rule<T, Axes>();
  else if constexpr (field_of<First, T, Axes>) return find_broken_field_rule<T, Axes, Rest...>();
  else if constexpr (!buffer<First>) return type_identity<broken_rule<First>>{};
  else if constexpr (!in_place_buffer<First>)
    return type_identity<rule::a_field_must_be_a_writable_buffer_and_no_temporary>{};
  else if constexpr (!buffer_of<First, T>)
    return type_identity<rule::each_field_must_hold_the_element_type_of_the_plan>{};
  else return type_identity<rule::a_field_needs_an_axis_for_each_axis_of_the_plan_so_use_as_view>{};
}

template <class T, std::size_t Axes, class... Fields>
using broken_field_rule = typename decltype(find_broken_field_rule<T, Axes, Fields...>())::type;

/// Hands a plan the fields of its next member.
template <class T, class... Fields>
void add_member(field_plan_interface& plan, const reducer& op, Fields&... fields) {
  const auto add = [&]<class Field>(Field& field) {
    if constexpr (buffer<Field>) plan.add(detail::describe(field));
    else
      for (std::size_t i = 0; i != value_of(field).lengths().size(); ++i)
        plan.add(value_of(field).buffer(i, element_type_of<T>));
  };
  plan.begin_member(op);
  (add(fields), ...);
}

template <class T>
reducer accumulation() {
  reducer sum = detail::describe_reduction<T>(op::sum);
  sum.identity = zero_element<T>();
  return sum;
}

/// Returns the reduction that a request is to use.
template <class Op>
Op& keep_reduction(Op& op, keepalive& kept) {
  if constexpr (op_traits<Op>::kind != op_kind::custom) return op;
  else return *kept.keep(std::make_shared<Op>(std::move(op)));
}

}  // namespace detail

/// What a `halo` and a `graph_exchange` have in common, for code that takes either.
///
/// Peers make the same calls in the same order, on as many fields with as many components; else both throw
/// `mismatch_error`. All fields of a call share one message to each peer. Copies share one plan.
///
/// Each call throws `argument_error`, having sent nothing, if a field has the wrong shape, if two fields overlap, or
/// if the plan is empty or already running.
template <storable_element T, std::size_t Axes>
class field_exchange {
 public:
  /// Overwrites the ghosts with their owners' values.
  template <class... Fields>
    requires fields_of<T, Axes, Fields...>
  void exchange(Fields&&... fields) const {
    with(detail::run_kind::exchange, {}, fields...).run();
  }

  /// Starts `exchange`. What is sent has been read on return; the ghosts belong to the request until it ends.
  template <class... Fields>
    requires fields_of<T, Axes, Fields...>
  request<> start(Fields&&... fields) const {
    return launch(detail::run_kind::exchange, {}, {}, std::forward<Fields>(fields)...);
  }

  /// The adjoint of `exchange`: adds the ghosts into their owners, in a fixed order, and sets them to zero.
  template <class... Fields>
    requires fields_of<T, Axes, Fields...> && reduction<op::sum_t, T>
  void accumulate(Fields&&... fields) const {
    with(detail::run_kind::accumulate, detail::accumulation<T>(), fields...).run();
  }

  /// Starts `accumulate`. The ghosts, and the cells that are added to, belong to the request until it ends.
  template <class... Fields>
    requires fields_of<T, Axes, Fields...> && reduction<op::sum_t, T>
  request<> start_accumulate(Fields&&... fields) const {
    return launch(detail::run_kind::accumulate, detail::accumulation<T>(), {}, std::forward<Fields>(fields)...);
  }

  /// Each cell that several hold becomes the reduction of all their values, in rank order, with the same bits for all.
  /// Those are the layers of a halo's `overlap`, or the cells that a mesh both sends and receives. Ghosts are
  /// untouched.
  template <class Op, class... Fields>
    requires reduction<Op, T> && fields_of<T, Axes, Fields...>
  void allreduce(Op op, Fields&&... fields) const {
    with(detail::run_kind::allreduce, detail::describe_reduction<T>(op), fields...).run();
  }

  /// Starts `allreduce`. The shared cells belong to the request until it ends.
  template <class Op, class... Fields>
    requires reduction<Op, T> && fields_of<T, Axes, Fields...>
  request<> start_allreduce(Op op, Fields&&... fields) const {
    return launch_with(detail::run_kind::allreduce, op, std::forward<Fields>(fields)...);
  }

  /// Whether it holds a plan.
  explicit operator bool() const noexcept { return plan_ != nullptr; }

  template <class... Fields, class Rule = detail::broken_field_rule<T, Axes, Fields...>>
    requires(!fields_of<T, Axes, Fields...>)
  void exchange(Fields&&...) const = delete;  // (one or more fields)

  template <class... Fields, class Rule = detail::broken_field_rule<T, Axes, Fields...>>
    requires(!fields_of<T, Axes, Fields...>)
  void start(Fields&&...) const = delete;  // (one or more fields)

  template <class... Fields, class Rule = detail::broken_field_rule<T, Axes, Fields...>>
    requires(!fields_of<T, Axes, Fields...> || !reduction<op::sum_t, T>)
  void accumulate(Fields&&...) const = delete;  // (one or more fields whose elements have a sum)

  template <class... Fields, class Rule = detail::broken_field_rule<T, Axes, Fields...>>
    requires(!fields_of<T, Axes, Fields...> || !reduction<op::sum_t, T>)
  void start_accumulate(Fields&&...) const = delete;  // (one or more fields whose elements have a sum)

  template <class... Fields, class Rule = detail::broken_field_rule<T, Axes, Fields...>>
  void allreduce(detail::last_resort, Fields&&...) const = delete;  // (a reduction, one or more fields)

  template <class... Fields, class Rule = detail::broken_field_rule<T, Axes, Fields...>>
  void start_allreduce(detail::last_resort, Fields&&...) const = delete;  // as for allreduce

  field_exchange(const field_exchange&) = default;             ///< There is no move, so a plan is never emptied.
  field_exchange& operator=(const field_exchange&) = default;  ///< Shares the plan of the other.

 protected:
  /// @cond
  field_exchange() = default;
  explicit field_exchange(detail::field_plan_pointer plan) : plan_(std::move(plan)) {}
  ~field_exchange() = default;

  [[nodiscard]] detail::field_plan_interface& plan() const { return detail::built(plan_, "halo or graph_exchange"); }

  template <class... Fields>
  [[nodiscard]] detail::field_plan_interface& with(detail::run_kind kind, const detail::reducer& op,
                                                   Fields&... fields) const {
    plan().open(kind);
    detail::add_member<T>(*plan_, op, fields...);
    return *plan_;
  }

  template <class... Fields>
  request<> launch(detail::run_kind kind, const detail::reducer& op, detail::keepalive kept, Fields&&... fields) const {
    detail::field_plan_interface& opened = with(kind, op, kept.keep(std::forward<Fields>(fields))...);
    return detail::make_request(opened.start(std::move(kept)));
  }

  template <class Op, class... Fields>
  request<> launch_with(detail::run_kind kind, Op& op, Fields&&... fields) const {
    detail::keepalive kept;
    const detail::reducer described = detail::describe_reduction<T>(detail::keep_reduction(op, kept));
    return launch(kind, described, std::move(kept), std::forward<Fields>(fields)...);
  }
  /// @endcond

 private:
  friend detail::private_access;

  detail::field_plan_pointer plan_;
};

}  // namespace coll
