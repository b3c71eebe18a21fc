// Short calls that only move data. Whatever the ranks have to give is joined, node by node, and all pick from that.
#pragma once

#include "coll/backend/two_level/meeting.hpp"

namespace coll::detail::two_level {

class short_move {
 public:
  /// The bytes that all ranks give together.
  static std::size_t total(const job& work) {
    const transfer& task = *work.task;
    const std::size_t ranks = work.nodes.ranks();
    if (task.kind->id == transfer_kind::gather) return task.out.start(ranks);
    if (task.kind->id == transfer_kind::alltoall) return ranks * task.in.start(ranks);
    return task.kind->id == transfer_kind::scatter ? task.in.start(ranks) : work.in().bytes;
  }

  static bool collect(job& work, position) {
    const transfer& task = *work.task;
    std::size_t bytes = 0;
    for (std::size_t index = 0; index != work.node_size; bytes += work.parts[index++].bytes)
      work.parts[index] = describe_bytes(payload(work) + bytes, given(work, work.nodes.rank_at(work.node, index)));
    open_message(work, bytes);
    const bool packs = task.kind->id == transfer_kind::scatter && task.root == work.rank;
    for (std::size_t rank = 0; packs && rank != work.nodes.ranks(); ++rank)
      read(task.in[rank], 0, task.in.bytes(rank), work.peer_message + task.in.start(rank));
    const std::size_t own = given(work, work.rank);
    work.run_on_node(on_node::gather,
                     packs ? work.describe(0, work.peer_message, own) : work.describe(0, work.in(), 0, own),
                     work.listed(), 0);
    return true;
  }

  static bool distribute(job& work, position at) {
    const transfer& task = *work.task;
    const transfer_kind kind = task.kind->id;
    const bool is_wanted = kind != transfer_kind::gather || work.holds_root(work.node);
    if (at.step == 0) return tell_node(work, is_wanted ? total(work) : 0), false;
    if (kind == transfer_kind::gather || kind == transfer_kind::alltoall) pick_from_each(work);
    else if (kind == transfer_kind::scatter ? !is_in_place(task, work.rank) : task.root != work.rank)
      write(work.out(), 0, work.out().bytes,
            payload(work) + (kind == transfer_kind::scatter ? task.in.start(work.rank) : 0));
    return true;
  }

 private:
  static std::size_t given(const job& work, std::size_t rank) {
    const transfer& task = *work.task;
    if (task.kind->id == transfer_kind::gather) return task.out.bytes(rank);
    if (task.kind->id == transfer_kind::alltoall) return task.in.start(work.nodes.ranks());
    return rank == task.root ? total(work) : 0;
  }

  static void pick_from_each(const job& work) {
    const transfer& task = *work.task;
    if (!task.plays_root(work.rank)) return;
    const std::byte* next = payload(work) + (task.kind->id == transfer_kind::alltoall ? task.in.start(work.rank) : 0);
    for (std::size_t node = 0; node != work.nodes.count(); ++node)
      for (std::size_t index = 0; index != work.nodes.size(node); ++index) {
        const std::size_t source = work.nodes.rank_at(node, index);
        if (source != work.rank || !is_in_place(task, source)) write(task.out[source], 0, task.out.bytes(source), next);
        next += given(work, source);
      }
  }
};

inline constexpr algorithm riding_move{&short_move::collect, &leader_butterfly::run<merging::joined>,
                                       &short_move::distribute, true};

inline bool move_rides(const job& work) { return short_move::total(work) <= work.bounds.riding_bytes; }

}  // namespace coll::detail::two_level
