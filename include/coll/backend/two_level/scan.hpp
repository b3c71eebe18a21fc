// Scans in two levels: each node learns the fold of the nodes before it, and puts that before its own scan.
#pragma once

#include "coll/backend/two_level/reduce.hpp"

namespace coll::detail::two_level {

/// The last two steps for a stretch of the data. `before` is the fold of the earlier nodes, and `room` holds two more
/// such operands.
inline bool scan_on_node(job& work, bool is_last_step, std::size_t offset, std::size_t bytes, std::byte* before,
                         std::byte* room) {
  const std::size_t carried = bytes * work.growth();
  const fold_scope scope = work.task->scope;
  if (!is_last_step) {
    const region& operands = work.parts[0] = work.carried(job::clip(work.in(), offset, bytes), room + carried);
    work.run_on_node(on_node::scan, operands, work.describe(1, room, carried), transfer::no_root, scope);
    return false;
  }
  const std::size_t contributors = operands_of(scope, work.rank, 0);
  if (contributors == 0) return true;
  std::byte* const result = operands_of(scope, work.index, 0) == 0 ? before : room;
  if (work.node != 0 && result == room) work.fold(result, before, room, carried);
  work.deliver(result, offset, bytes, contributors);
  return true;
}

/// The leaders have joined the totals of the nodes.
inline bool deliver_short_scan(job& work, position at) {
  const std::size_t carried = work.in().bytes * work.growth();
  if (at.step == 0) return tell_node(work, work.node * carried), false;
  for (std::size_t node = 1; at.step == 1 && node < work.node; ++node)
    work.fold(payload(work), payload(work), payload(work) + node * carried, carried);
  return scan_on_node(work, at.step == 2, 0, work.in().bytes, payload(work), work.peer_message);
}

inline bool is_last_node(const job& work) { return work.node + 1 == work.nodes.count(); }

/// In a chunk's buffer, the lanes of the earlier nodes' fold follow this node's own.
inline std::byte* prefix_lanes(const lanes& chunk) { return chunk.own + chunk.place(chunk.end); }

/// Nobody needs the last node's.
inline bool short_total_for_later_nodes(job& work, position at) {
  return is_last_node(work) ? arrive(work, at) : fold_to_leader(work, at);
}

inline bool total_for_later_nodes(job& work, position at) { return is_last_node(work) || fold_to_lanes(work, at); }

/// The chunks follow each other down the chain of nodes.
inline bool pass_prefix_on(job& work, position at) {
  const lanes chunk{work, at.chunk};
  for (std::size_t lane = chunk.first; lane != chunk.end; ++lane) {
    std::byte* const total = chunk.own + chunk.place(lane);
    std::byte* const before = prefix_lanes(chunk) + chunk.place(lane);
    const std::size_t bytes = chunk.carried_bytes(lane);
    if (at.step == 0 && work.node != 0) work.receive(before, bytes, chunk.peer(work.node - 1, lane));
    if (at.step == 0 || is_last_node(work)) continue;
    if (work.node != 0) work.fold(total, before, total, bytes);
    work.send(total, bytes, chunk.peer(work.node + 1, lane));
  }
  return at.step != 0;
}

inline bool deliver_long_scan(job& work, position at) {
  const lanes chunk{work, at.chunk};
  const std::size_t carried = chunk.bytes * work.growth();
  if (at.step != 0)
    return scan_on_node(work, at.step == 2, chunk.offset, chunk.bytes, work.workspace, work.workspace + carried);
  if (work.node == 0) return false;
  chunk.divide(describe_bytes(work.workspace, carried), 0, work.growth());
  work.gather_parts(prefix_lanes(chunk), transfer::no_root);
  return false;
}

inline constexpr algorithm short_scan{&short_total_for_later_nodes, &leader_butterfly::run<merging::joined>,
                                      &deliver_short_scan, true};
inline constexpr algorithm long_scan{&total_for_later_nodes, &pass_prefix_on, &deliver_long_scan};

inline const algorithm* scan(job& work) {
  if (!work.can_fold()) return nullptr;
  if (rides(work, work.in().bytes * work.nodes.count())) return &short_scan;
  if (!work.has_two_levels()) return nullptr;
  plan_lanes(work, 2);
  work.workspace = work.take((work.growth() != 1 ? 3 : 2) * work.lanes * work.piece * work.growth());
  return &long_scan;
}

}  // namespace coll::detail::two_level
