// Allreduce and reduce in two levels. Operands are always combined in the order of the nodes.
#pragma once

#include "coll/backend/two_level/lanes.hpp"
#include "coll/backend/two_level/meeting.hpp"

namespace coll::detail::two_level {

/// Folds the node's inputs into its leader's message.
inline bool fold_to_leader(job& work, position) {
  const region& operands = work.parts[0] = work.carried(work.in(), work.peer_message);
  work.run_on_node(on_node::reduce, operands, open_message(work, operands.bytes), 0);
  return true;
}

inline bool deliver_total(job& work, position at) {
  const std::size_t bytes = work.in().bytes;
  if (at.step == 0) return tell_node(work, work.holds_root(work.node) ? bytes * work.growth() : 0), false;
  if (work.task->plays_root(work.rank)) work.deliver(payload(work), 0, bytes, work.nodes.ranks());
  return true;
}

inline constexpr algorithm short_fold{&fold_to_leader, &leader_butterfly::run<merging::folded>, &deliver_total, true};

/// Folds the node's inputs of a chunk, each lane on the rank that carries it.
inline bool fold_to_lanes(job& work, position at) {
  const lanes chunk{work, at.chunk};
  chunk.divide(work.carried(job::clip(work.in(), chunk.offset, chunk.bytes), work.workspace), 0, work.growth());
  work.run_on_node(on_node::reduce_scatter, work.listed(), work.describe(1, chunk.own, work.parts[work.index].bytes));
  return true;
}

inline bool deliver_lanes(job& work, position at) {
  if (!work.holds_root(work.node)) return true;
  const lanes chunk{work, at.chunk};
  // The lanes of an allreduce have come as results.
  if (!work.task->is_allreduce()) work.finish(chunk.own, chunk.own, chunk.own_bytes, work.nodes.ranks());
  chunk.deliver(work.root_index());
  return true;
}

/// The allreduce of each lane among the nodes. The number of nodes is split into small factors. At each level, a group
/// of that many nodes divides what each of them holds, and each folds one share. The shares then return the same way,
/// as finished results.
class shared_out_fold {
 public:
  static bool run(job& work, position at) {
    const lanes chunk{work, at.chunk};
    bool is_last = true;
    for (std::size_t lane = chunk.first; lane != chunk.end; ++lane)
      is_last = shared_out_fold{work, chunk, lane}.step(at.step);
    return is_last;
  }

  /// The size of the next level's groups, where `left` nodes have yet to hear from each other.
  [[gnu::noinline]] static std::size_t group_size(const job& work, std::size_t left) {
    for (std::size_t size = smaller(work.bounds.fan, left); size > 1; --size)
      if (left % size == 0) return size;
    std::size_t size = 2;
    while (left % size != 0) ++size;
    return size;
  }

  static std::size_t largest_group(const job& work) {
    std::size_t largest = 0;
    for (std::size_t left = work.nodes.count(); left != 1; left /= group_size(work, left))
      largest = larger(largest, group_size(work, left));
    return largest;
  }

  /// What one lane may receive in a step. Shares are whole units, so together they can be longer than a piece.
  static std::size_t incoming_bytes(const job& work) {
    return (work.piece + largest_group(work) * work.unit()) * work.growth();
  }

 private:
  shared_out_fold(job& work, const lanes& chunk, std::size_t lane)
      : work_(work),
        chunk_(chunk),
        lane_(lane),
        incoming_(work.incoming + (lane - chunk.first) * incoming_bytes(work)) {}

  bool step(std::size_t number) {
    std::size_t levels = 1;
    for (enter(0); !is_top(); enter(levels++)) continue;
    const std::size_t returns = trades_all() ? levels - 1 : levels;
    if (number != 0 && number <= levels) enter(number - 1), fold_share();
    if (number == levels + returns) return true;
    const bool folds = number < levels;
    enter(folds ? number : levels + returns - 1 - number);
    for (std::size_t turn = 1; turn != size_; ++turn) {
      const std::size_t other = (member_ + turn) % size_;
      const std::size_t peer = chunk_.peer(work_.node + (other - member_) * stride_, lane_);
      work_.receive(folds ? landing(other) : result(other), folds ? bytes_of(member_) : narrowed(bytes_of(other)),
                    peer);
      work_.send(folds ? share(other) : result(member_), folds ? bytes_of(other) : narrowed(bytes_of(member_)), peer);
    }
    return false;
  }

  [[gnu::noinline]] void enter(std::size_t level) {
    data_ = chunk_.own + chunk_.place(lane_);
    bytes_ = chunk_.carried_bytes(lane_);
    for (stride_ = 1;; stride_ *= size_) {
      size_ = group_size(work_, work_.nodes.count() / stride_);
      member_ = work_.node / stride_ % size_;
      spacing_ = trades_all() ? 0 : round_up(divide_up(bytes_, size_), work_.unit() * work_.growth());
      if (level-- == 0) return;
      data_ = share(member_);
      bytes_ = bytes_of(member_);
    }
  }

  void fold_share() {
    work_.shares.reset(size_);
    for (std::size_t other = 0; other != size_; ++other)
      work_.shares[other] = other == member_ ? share(member_) : landing(other);
    work_.partial.op().fold(share(member_), work_.shares.data(), size_, bytes_of(member_));
    if (is_top())
      work_.finish(result(member_), share(member_), bytes_of(member_) / work_.growth(), work_.nodes.ranks());
  }

  [[nodiscard]] bool is_top() const { return stride_ * size_ == work_.nodes.count(); }
  /// Two nodes that trade all they hold need no step back. They send no more for it, unless results are narrower.
  [[nodiscard]] bool trades_all() const { return is_top() && size_ == 2 && !work_.narrows(); }
  [[nodiscard]] std::size_t narrowed(std::size_t bytes) const { return work_.narrows() ? bytes / 2 : bytes; }
  /// Lanes are finished in order, so their results can close up over what has been folded.
  [[nodiscard]] std::byte* result(std::size_t member) const {
    return chunk_.own + narrowed(to_size(share(member) - chunk_.own));
  }
  [[nodiscard]] std::byte* share(std::size_t member) const { return data_ + smaller(member * spacing_, bytes_); }
  [[nodiscard]] std::byte* landing(std::size_t member) const { return incoming_ + member * spacing_; }
  [[nodiscard]] std::size_t bytes_of(std::size_t member) const {
    return spacing_ == 0 ? bytes_ : piece_length(bytes_, member * spacing_, spacing_);
  }

  job& work_;
  const lanes& chunk_;
  std::size_t lane_;
  std::byte* incoming_;

  // Of the level that was entered last.
  std::byte* data_ = nullptr;  ///< What this node holds of the lane.
  std::size_t bytes_ = 0;
  std::size_t stride_ = 1;  ///< From one node of the group to the next.
  std::size_t size_ = 1;
  std::size_t member_ = 0;
  std::size_t spacing_ = 0;  ///< From one share to the next. 0 if each is the whole.
};

inline bool fold_up_tree(job& work, position at) {
  const lanes chunk{work, at.chunk};
  const tree_place tree{work};
  for (std::size_t lane = chunk.first; lane != chunk.end; ++lane) {
    std::byte* const own = chunk.own + chunk.place(lane);
    const std::size_t bytes = chunk.carried_bytes(lane);
    for (const std::size_t side : {0U, 1U}) {
      if (tree.children[side] == tree_place::none) continue;
      std::byte* const theirs = work.incoming + 2 * chunk.place(lane) + side * bytes;
      if (at.step == 0) work.receive(theirs, bytes, chunk.peer(tree.children[side], lane));
      else work.fold(own, side == 0 ? theirs : own, side == 0 ? own : theirs, bytes);
    }
    if (at.step != 0 && tree.parent != tree_place::none) work.send(own, bytes, chunk.peer(tree.parent, lane));
  }
  return at.step != 0;
}

inline constexpr algorithm long_allreduce{&fold_to_lanes, &shared_out_fold::run, &deliver_lanes};
inline constexpr algorithm long_reduce{&fold_to_lanes, &fold_up_tree, &deliver_lanes};

inline bool rides(const job& work, std::size_t bytes) { return bytes * work.growth() <= work.bounds.riding_bytes; }

/// `lane_bytes` is what each of this rank's lanes may receive in a step.
inline void take_fold_memory(job& work, std::size_t lane_bytes) {
  work.incoming = work.take(divide_up(work.lanes, work.node_size) * lane_bytes);
  if (work.growth() != 1) work.workspace = work.take(work.lanes * work.piece * work.growth());
}

inline const algorithm* allreduce(job& work) {
  // With a large prime number of nodes, shares would be too small to be worth their messages.
  constexpr std::size_t many_peers = 32;
  if (!work.can_fold()) return nullptr;
  if (rides(work, work.in().bytes)) return &short_fold;
  const std::size_t peers = shared_out_fold::largest_group(work);
  if (!work.has_two_levels() || (peers > many_peers && work.in().bytes / peers < work.bounds.least_lane_bytes))
    return nullptr;
  plan_lanes(work);
  take_fold_memory(work, shared_out_fold::incoming_bytes(work));
  return &long_allreduce;
}

inline const algorithm* reduce(job& work) {
  if (!work.can_fold()) return nullptr;
  if (rides(work, work.in().bytes)) return &short_fold;
  if (!work.has_two_levels()) return nullptr;
  plan_lanes(work);
  take_fold_memory(work, 2 * work.piece * work.growth());
  return &long_reduce;
}

}  // namespace coll::detail::two_level
