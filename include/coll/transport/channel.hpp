// The choice between the same-node path and MPI, made from facts that all ranks share.
#pragma once

#include <vector>

#include "coll/transport/context.hpp"
#include "coll/transport/mpi/move.hpp"
#include "coll/transport/mpi/reduce.hpp"
#include "coll/transport/node/move.hpp"
#include "coll/transport/node/reduce.hpp"

namespace coll::detail {

/// On the same-node path, each operation has finished when it returns, and compares the ranks' digests before it
/// writes. On MPI's, it has finished when `calls.test()` says so.
struct channel {
  context& comm;
  node::team* team;
  mpi::batch& calls;

  [[nodiscard]] std::size_t rank() const { return comm.ranks().rank; }
  [[nodiscard]] std::size_t size() const { return comm.ranks().size; }

  void barrier() const {
    if (team != nullptr) team->meet();
    else calls.call(MPI_Barrier, MPI_Ibarrier);
  }

  void broadcast(const region& data, std::size_t root) const {
    if (team == nullptr) mpi::broadcast(calls, data, root);
    else if (!tries(&node::shortcut::broadcast, data, root)) node::broadcast(*team, data, root);
  }

  void allreduce(const region& in, const region& out, const reducer& op) const {
    if (size() == 1 && in.direct() && out.direct()) copy(in, out, 0, in.bytes);
    else if (reduces_on_node(op)) fold_on_node({in, out, op});
    else mpi::fold(calls, in, out, op, fold_scope::all);
  }

  void reduce(const region& in, const region& out, const reducer& op, std::size_t root) const {
    if (reduces_on_node(op)) fold_on_node({in, out, op, fold_scope::all, root});
    else mpi::reduce(calls, in, out, op, root);
  }

  void scan(const region& in, const region& out, const reducer& op, fold_scope scope) const {
    if (reduces_on_node(op)) fold_on_node({in, out, op, scope});
    else mpi::fold(calls, in, out, op, scope);
  }

  void reduce_scatter(const partition& in, const region& out, const reducer& op) const {
    if (!reduces_on_node(op)) mpi::reduce_scatter(calls, in, out, op);
    else if (!tries(&node::shortcut::reduce_scatter, in, out, op)) node::reduce_scatter(*team, in, out, op);
  }

  void allgather(const region& in, const partition& out) const {
    if (team != nullptr) gather_on_node(in, &out, node::flow::both_ways);
    else mpi::allgather(calls, in, out);
  }

  void gather(const region& in, const partition& out, std::size_t root) const {
    if (team != nullptr) gather_on_node(in, rank() == root ? &out : nullptr, node::flow::one_way);
    else mpi::gather(calls, in, out, root);
  }

  void scatter(const partition& in, const region& out, std::size_t root) const {
    if (deals_on_node(in, rank() == root)) node::scatter(*team, in, out, root);
    else mpi::scatter(calls, in, out, root);
  }

  void alltoall(const partition& in, const partition& out) const {
    if (!deals_on_node(in, true)) mpi::alltoall(calls, in, out);
    else if (!tries(&node::shortcut::alltoall, in, out)) node::alltoall(*team, in, out);
  }

 private:
  /// Whether the operation was done on shared buffers.
  template <class Operation, class... Arguments>
  [[nodiscard]] bool tries(Operation operation, const Arguments&... arguments) const {
    return comm.shortcut != nullptr && (*comm.shortcut.*operation)(*team, arguments...);
  }

  void fold_on_node(const node::fold_task& task) const {
    if (!tries(&node::shortcut::fold, task)) node::fold(*team, task);
  }

  void gather_on_node(const region& in, const partition* out, node::flow way) const {
    if (!tries(&node::shortcut::gather, in, out)) node::gather(*team, in, out, way);
  }

  [[nodiscard]] bool deals_on_node(const partition& parts, bool has_parts) const {
    return team != nullptr && (parts.is_even() || !node::is_skewed(*team, has_parts ? &parts : nullptr));
  }

  /// Elements too large for the slots go to MPI, but only once all ranks are known to have the same ones.
  [[nodiscard]] bool reduces_on_node(const reducer& op) const {
    if (team == nullptr) return false;
    if (node::can_reduce(*team, op)) return true;
    team->meet();
    return false;
  }
};

/// All ranks' copies of one object, in rank order.
template <class T>
std::vector<T> pooled(const channel& via, const T& mine) {
  std::vector<T> everyone(via.size());
  const region whole = describe_bytes(everyone.data(), everyone.size() * sizeof(T));
  via.allgather(describe_bytes(&mine, sizeof mine), partition::even(whole, sizeof(T)));
  return everyone;
}

}  // namespace coll::detail
