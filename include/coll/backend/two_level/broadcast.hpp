// A broadcast in two levels: the lanes of each chunk go down a tree of the nodes.
#pragma once

#include "coll/backend/two_level/lanes.hpp"
#include "coll/backend/two_level/short_move.hpp"

namespace coll::detail::two_level {

inline bool broadcast_on_first_node(job& work, position at) {
  if (!work.holds_root(work.node)) return true;
  const lanes chunk{work, at.chunk};
  if (at.step != 0) return read(work.in(), chunk.own_offset(), chunk.own_bytes, chunk.own), true;
  const region& data = work.describe(0, work.in(), chunk.offset, chunk.bytes);
  work.run_on_node(on_node::broadcast, data, data, work.root_index());
  return false;
}

inline bool pass_down_tree(job& work, position at) {
  const lanes chunk{work, at.chunk};
  const tree_place tree{work};
  for (std::size_t lane = chunk.first; lane != chunk.end; ++lane) {
    std::byte* const own = chunk.own + chunk.place(lane);
    const std::size_t bytes = chunk.carried_bytes(lane);
    if (at.step == 0 && tree.parent != tree_place::none) work.receive(own, bytes, chunk.peer(tree.parent, lane));
    for (const std::size_t child : tree.children)
      if (at.step != 0 && child != tree_place::none) work.send(own, bytes, chunk.peer(child, lane));
  }
  return at.step != 0;
}

inline bool join_on_other_nodes(job& work, position at) {
  if (work.holds_root(work.node)) return true;
  const lanes chunk{work, at.chunk};
  chunk.divide(work.out(), chunk.offset);
  work.gather_parts(chunk.own, transfer::no_root);
  return true;
}

inline constexpr algorithm long_broadcast{&broadcast_on_first_node, &pass_down_tree, &join_on_other_nodes};

inline const algorithm* broadcast(job& work) {
  if (move_rides(work)) return &riding_move;
  if (!work.has_two_levels()) return nullptr;
  plan_lanes(work);
  return &long_broadcast;
}

}  // namespace coll::detail::two_level
