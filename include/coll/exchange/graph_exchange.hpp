// An exchange of listed cells, for meshes and particles.
#pragma once

#include "coll/exchange/field_exchange.hpp"

namespace coll {

/// A peer, and the cells that go to it or come from it.
struct link {
  loose_integer peer = no_rank;  ///< Any rank, this one too, or `no_rank`. It takes and gives any integer.
  index_list indices{};          ///< Along the first axis of a field, in any order. They may repeat.
};

/// What a `graph_exchange` is made from. Between two ranks, sends and receives match in listed order.
struct graph_options {
  std::vector<link> sends{};     ///< What this rank sends.
  std::vector<link> receives{};  ///< Where it puts what arrives.
  /// If given, the number of cells in every field, so that a bad index is found when the plan is built.
  std::optional<loose_integer> size{};
};

/// A reduction that can take in one value at a time, as all but `op::mean` can.
template <class Op, class T>
concept pairwise_reduction = reduction<Op, T> && detail::op_traits<Op>::kind != detail::op_kind::mean;

/// Sends listed cells of fields to peers, and puts what arrives into listed cells, the ghosts. All that is sent is
/// read first; what arrives is applied in the listed order of the receives, whatever the timing. It has the calls of
/// `field_exchange`, and the two below.
template <storable_element T>
class graph_exchange : public field_exchange<T, 1> {
 public:
  /// Empty, until a plan is assigned to it.
  graph_exchange() = default;

  /// Collective.
  /// @throws argument_error, mismatch_error on all ranks: for a bad rank or index, an unmatched link, or ends that
  /// differ in length or type.
  graph_exchange(const communicator& comm, const graph_options& links,
                 std::source_location where = std::source_location::current())
      : field_exchange<T, 1>(
            detail::make_graph_plan(comm, links, detail::element_type_of<T>, {"graph_exchange", where})) {}

  /// As `exchange`, but a cell becomes `op(cell, arrived)` for each value that arrives.
  template <class Op, class... Fields>
    requires pairwise_reduction<Op, T> && fields_of<T, 1, Fields...>
  void combine(Op op, Fields&&... fields) const {
    this->with(detail::run_kind::combine, detail::describe_reduction<T>(op), fields...).run();
  }

  /// Starts `combine`. What is sent has been read on return; the received cells belong to the request until it ends.
  template <class Op, class... Fields>
    requires pairwise_reduction<Op, T> && fields_of<T, 1, Fields...>
  request<> start_combine(Op op, Fields&&... fields) const {
    return this->launch_with(detail::run_kind::combine, op, std::forward<Fields>(fields)...);
  }

  template <class... Fields, class Rule = detail::broken_field_rule<T, 1, Fields...>>
  void combine(detail::last_resort, Fields&&...) const = delete;  // (a reduction other than mean, one or more fields)

  template <class... Fields, class Rule = detail::broken_field_rule<T, 1, Fields...>>
  void start_combine(detail::last_resort, Fields&&...) const = delete;  // as for combine
};

}  // namespace coll
