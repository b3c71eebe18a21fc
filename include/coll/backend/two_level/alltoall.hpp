// An alltoall of short, even parts, with one message for each pair of nodes. Longer parts gain nothing from sharing a
// message, and go to MPI.
//
// The ranks of a node take turns at being its agent for the other nodes: in turn t, rank i serves node t * size + i.
#pragma once

#include "coll/backend/two_level/short_move.hpp"

namespace coll::detail::two_level {

class combined_alltoall {
 public:
  /// The room for a message between this node and any other.
  static std::size_t message_bytes(const job& work) { return work.node_size * work.nodes.largest() * part(work); }
  static std::size_t turns(const job& work) { return divide_up(work.nodes.count(), work.node_size); }

  /// A message holds, for each rank of the sending node, its parts for each rank of the other.
  static bool collect(job& work, position at) {
    list_rows(work, at.step, work.buffer(0));
    for_each_part(work, at.step,
                  [&](std::size_t rank, std::byte* place) { read(work.task->in[rank], 0, part(work), place); });
    work.run_on_node(on_node::alltoall, work.listed(0), work.listed(1));
    return at.step + 1 == turns(work);
  }

  static bool cross(job& work, position) {
    for (std::size_t turn = 0, node = work.index; node < work.nodes.count(); ++turn, node += work.node_size) {
      const std::size_t place = turn * message_bytes(work);
      const std::size_t bytes = work.node_size * row_bytes(work, node);
      const std::size_t peer = work.nodes.rank_at(node, work.node % work.nodes.size(node));
      if (node == work.node) std::memcpy(work.buffer(1) + place, work.buffer(0) + place, bytes);
      else work.receive(work.buffer(1) + place, bytes, peer), work.send(work.buffer(0) + place, bytes, peer);
    }
    return true;
  }

  static bool distribute(job& work, position at) {
    if (at.step != 0)
      for_each_part(work, at.step - 1, [&](std::size_t rank, const std::byte* place) {
        write(work.task->out[rank], 0, part(work), place);
      });
    if (at.step == turns(work)) return true;
    const std::size_t sources = row_bytes(work, at.step * work.node_size + work.index) / part(work);
    const std::byte* next = work.buffer(1) + at.step * message_bytes(work);
    list_rows(work, at.step, work.buffer(0));
    for (std::size_t source = 0; source != sources; ++source)
      for (std::size_t index = 0; index != work.node_size; ++index, next += part(work))
        std::memcpy(work.parts[work.node_size + index].address(source * part(work)), next, part(work));
    work.run_on_node(on_node::alltoall, work.listed(1), work.listed(0));
    return false;
  }

 private:
  static std::size_t part(const job& work) { return work.task->in.bytes(0); }

  /// What one rank has for all ranks of a node, or gets from them.
  static std::size_t row_bytes(const job& work, std::size_t node) {
    return node < work.nodes.count() ? work.nodes.size(node) * part(work) : 0;
  }

  /// Lists this rank's row for each agent, in the workspace, and then each rank's row in this agent's message.
  static void list_rows(job& work, std::size_t turn, std::byte* messages) {
    const std::size_t first = turn * work.node_size;
    const std::size_t row = row_bytes(work, first + work.index);
    for (std::size_t index = 0; index != work.node_size; ++index) {
      work.parts[index] =
          describe_bytes(work.workspace + index * work.nodes.largest() * part(work), row_bytes(work, first + index));
      work.parts[work.node_size + index] = describe_bytes(messages + turn * message_bytes(work) + index * row, row);
    }
  }

  /// Calls `visit(rank, place)` for each rank of the nodes of a turn, with its place in this rank's rows.
  template <class Visit>
  static void for_each_part(job& work, std::size_t turn, Visit visit) {
    for (std::size_t agent = 0; agent != work.node_size; ++agent)
      for (std::size_t index = 0; index * part(work) != work.parts[agent].bytes; ++index)
        visit(work.nodes.rank_at(turn * work.node_size + agent, index), work.parts[agent].address(index * part(work)));
  }
};

inline constexpr algorithm alltoall_by_nodes{&combined_alltoall::collect, &combined_alltoall::cross,
                                             &combined_alltoall::distribute};

inline const algorithm* alltoall(job& work) {
  const partition& parts = work.task->in;
  if (!parts.is_even()) return nullptr;
  if (move_rides(work)) return &riding_move;
  const std::size_t largest = work.nodes.largest();
  const std::size_t row = largest * parts.bytes(0);
  if (!work.has_two_levels() || parts.bytes(0) > work.bounds.combined_bytes ||
      row * (work.nodes.count() + largest) > work.bounds.combined_bytes * 4096)
    return nullptr;
  work.take_buffers(combined_alltoall::turns(work) * combined_alltoall::message_bytes(work));
  work.workspace = work.take(combined_alltoall::message_bytes(work));
  return &alltoall_by_nodes;
}

}  // namespace coll::detail::two_level
