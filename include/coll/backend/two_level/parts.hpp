// The calls in which each rank has a part of its own: gathers, scatters and reduce_scatter.
//
// A part crosses straight between its rank and one rank of the other node, its agent there, which shares it with that
// node or has collected it from that node. In each chunk, every node sends one piece of such parts to the node that
// lies a certain shift further on.
#pragma once

#include "coll/backend/two_level/reduce.hpp"
#include "coll/backend/two_level/short_move.hpp"

namespace coll::detail::two_level {

class shift {
 public:
  /// A chunk's buffer holds a piece of this rank's own part, and then one for each rank that it is the agent of.
  /// Returns false where MPI does better.
  static bool plan(job& work, const partition& parts) {
    constexpr std::size_t many_rounds = 16;
    if (!work.has_two_levels()) return false;
    const std::size_t largest = work.nodes.largest();
    const std::size_t most = smaller(work.bounds.lane_bytes, work.bounds.chunk_bytes / 4 / largest);
    const std::size_t longest = parts.longest();
    work.piece = round_up(divide_up(longest, divide_up(longest, larger(most, 1))), work.unit());
    const std::size_t rounds = divide_up(longest, work.piece);
    // Each round visits all ranks, also if few of them have anything left.
    const std::size_t ranks = work.nodes.ranks();
    if (rounds > many_rounds && parts.start(ranks) / rounds / ranks < work.piece / 64) return false;
    work.chunks = rounds * work.nodes.count();
    work.is_paced = rounds > 1;
    work.take_buffers((1 + divide_up(largest, work.node_size)) * work.piece * work.growth());
    return true;
  }

  [[gnu::noinline]] shift(job& work, const partition& parts, std::size_t chunk)
      : distance(chunk % work.nodes.count()),
        to((work.node + distance) % work.nodes.count()),
        from((work.node + work.nodes.count() - distance) % work.nodes.count()),
        offset(chunk / work.nodes.count() * work.piece),
        own(work.buffer(chunk)),
        work_(work),
        parts_(parts) {}

  [[nodiscard, gnu::noinline]] std::size_t bytes(std::size_t rank) const {
    return piece_length(parts_.bytes(rank), offset, work_.piece);
  }

  /// This rank's agent on a node.
  [[nodiscard]] std::size_t agent(std::size_t node) const {
    return work_.nodes.rank_at(node, work_.index % work_.nodes.size(node));
  }

  /// For a node that is larger than this one, agents serve several ranks, one in each turn.
  [[nodiscard]] std::size_t turns(std::size_t node) const { return divide_up(work_.nodes.size(node), work_.node_size); }
  [[nodiscard]] std::byte* served(std::size_t turn) const { return own + (1 + turn) * work_.piece * work_.growth(); }

  /// Calls `message(data, bytes, rank)` for each rank of a node that this rank is the agent of.
  template <class Message>
  void for_each_served(std::size_t node, Message message) const {
    for (std::size_t turn = 0, index = work_.index; index < work_.nodes.size(node); ++turn, index += work_.node_size) {
      const std::size_t rank = work_.nodes.rank_at(node, index);
      message(served(turn), bytes(rank) * work_.growth(), rank);
    }
  }

  /// Makes the job's `parts` the pieces that each agent serves in a turn. Returns whether any has bytes.
  [[nodiscard, gnu::noinline]] bool list(std::size_t node, std::size_t turn) const {
    std::size_t total = 0;
    for (std::size_t agent = 0; agent != work_.node_size; total += work_.parts[agent++].bytes) {
      const std::size_t index = turn * work_.node_size + agent;
      work_.parts[agent] = index < work_.nodes.size(node)
                               ? job::clip(parts_[work_.nodes.rank_at(node, index)], offset, work_.piece)
                               : region{};
    }
    return total != 0;
  }

  const std::size_t distance;
  const std::size_t to;
  const std::size_t from;
  const std::size_t offset;  ///< Of the piece in each part.
  std::byte* const own;

 private:
  job& work_;
  const partition& parts_;
};

inline bool skip(job&, position) { return true; }

inline bool send_to_agents(job& work, position at) {
  const shift chunk{work, work.task->out, at.chunk};
  if (chunk.distance == 0) return true;
  if (work.holds_root(work.node)) chunk.for_each_served(chunk.from, [&](auto... message) { work.receive(message...); });
  if (!work.holds_root(chunk.to)) return true;
  const std::size_t bytes = chunk.bytes(work.rank);
  if (chunk.distance == 1 || work.task->root != transfer::no_root) read(work.in(), chunk.offset, bytes, work.incoming);
  work.send(work.incoming, bytes, chunk.agent(chunk.to));
  return true;
}

inline bool share_served_parts(job& work, position at) {
  if (!work.holds_root(work.node)) return true;
  const shift chunk{work, work.task->out, at.chunk};
  if (chunk.list(chunk.from, at.step)) {
    if (chunk.distance != 0) {
      work.gather_parts(chunk.served(at.step), work.root_index());
    } else {
      const region& own = is_in_place(*work.task, work.rank) ? work.parts[work.index]
                                                             : work.describe(0, work.in(), chunk.offset, work.piece);
      work.run_on_node(on_node::gather, own, work.listed(), work.root_index());
    }
  }
  return at.step + 1 == chunk.turns(chunk.from);
}

inline constexpr algorithm long_gather{&skip, &send_to_agents, &share_served_parts};

inline const algorithm* gather(job& work) {
  if (move_rides(work)) return &riding_move;
  if (!shift::plan(work, work.task->out)) return nullptr;
  work.incoming = work.take(work.piece);
  return &long_gather;
}

/// Of a scatter or of a reduce_scatter, whose pattern on the node is `Kind`.
template <const pattern& Kind>
bool collect_served_parts(job& work, position at) {
  if (!work.holds_root(work.node)) return true;
  const shift chunk{work, work.task->in, at.chunk};
  if (chunk.list(chunk.to, at.step)) {
    for (std::size_t agent = 0; work.growth() != 1 && agent != work.node_size; ++agent)
      work.parts[agent] = work.carried(work.parts[agent], work.workspace + (2 + agent) * work.piece * work.growth());
    if (Kind.id == transfer_kind::scatter && chunk.distance == 0 && is_in_place(*work.task, work.rank))
      work.parts[work.index] = {};
    std::byte* const result = chunk.distance == 0 ? chunk.own : chunk.served(at.step);
    work.run_on_node(Kind, work.listed(), work.describe(1, result, work.parts[work.index].bytes), work.root_index());
  }
  return at.step + 1 == chunk.turns(chunk.to);
}

inline bool receive_from_agents(job& work, position at) {
  const shift chunk{work, work.task->in, at.chunk};
  if (chunk.distance == 0) return true;
  if (work.holds_root(chunk.from))
    work.receive(chunk.own, chunk.bytes(work.rank) * work.growth(), chunk.agent(chunk.from));
  if (work.holds_root(work.node)) chunk.for_each_served(chunk.to, [&](auto... message) { work.send(message...); });
  return true;
}

inline bool deliver_part(job& work, position at) {
  const shift chunk{work, work.task->in, at.chunk};
  if (work.holds_root(chunk.from) && !is_in_place(*work.task, work.rank))
    write(work.out(), chunk.offset, chunk.bytes(work.rank), chunk.own);
  return true;
}

inline constexpr algorithm long_scatter{&collect_served_parts<on_node::scatter>, &receive_from_agents, &deliver_part};

inline const algorithm* scatter(job& work) {
  if (move_rides(work)) return &riding_move;
  return shift::plan(work, work.task->in) ? &long_scatter : nullptr;
}

/// Totals come from this node down to the first, and then from the last node down. Each run is folded by itself, which
/// keeps the order.
inline bool fold_node_totals(job& work, position at) {
  const shift chunk{work, work.task->in, at.chunk};
  const std::size_t bytes = chunk.bytes(work.rank);
  const std::size_t carried = bytes * work.growth();
  std::byte* const lower = work.workspace;
  std::byte* const higher = lower + carried;
  std::byte* const run = chunk.from <= work.node ? lower : higher;
  const std::size_t last = work.nodes.count() - 1;
  if (chunk.from == work.node || chunk.from == last) std::memcpy(run, chunk.own, carried);
  else work.fold(run, chunk.own, run, carried);
  if (chunk.distance != last) return true;
  if (work.node != last) work.fold(lower, lower, higher, carried);
  work.deliver(lower, chunk.offset, bytes, work.nodes.ranks());
  return true;
}

/// A short one is an allreduce of all parts.
inline bool fold_parts_to_leader(job& work, position) {
  const partition& parts = work.task->in;
  const std::size_t bytes = parts.start(work.nodes.ranks());
  std::byte* const packed = work.peer_message + bytes * (work.growth() - 1);
  for (std::size_t rank = 0; rank != work.nodes.ranks(); ++rank)
    read(parts[rank], 0, parts.bytes(rank), packed + parts.start(rank));
  const region& operands = work.parts[0] = work.carried(describe_bytes(packed, bytes), work.peer_message);
  work.run_on_node(on_node::reduce, operands, open_message(work, operands.bytes), 0);
  return true;
}

inline bool deliver_part_of_total(job& work, position at) {
  const partition& parts = work.task->in;
  if (at.step == 0) return tell_node(work, parts.start(work.nodes.ranks()) * work.growth()), false;
  std::byte* const total = payload(work) + parts.start(work.rank) * work.growth();
  work.deliver(total, 0, parts.bytes(work.rank), work.nodes.ranks());
  return true;
}

inline constexpr algorithm short_reduce_scatter{&fold_parts_to_leader, &leader_butterfly::run<merging::folded>,
                                                &deliver_part_of_total, true};
inline constexpr algorithm long_reduce_scatter{&collect_served_parts<on_node::reduce_scatter>, &receive_from_agents,
                                               &fold_node_totals};

inline const algorithm* reduce_scatter(job& work) {
  if (!work.can_fold()) return nullptr;
  if (rides(work, work.task->in.start(work.nodes.ranks()))) return &short_reduce_scatter;
  if (!shift::plan(work, work.task->in)) return nullptr;
  work.workspace = work.take((2 + (work.growth() != 1 ? work.node_size : 0)) * work.piece * work.growth());
  return &long_reduce_scatter;
}

}  // namespace coll::detail::two_level
