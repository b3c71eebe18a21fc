// How a long buffer that every rank holds is spread over the ranks of each node, to cross the network side by side.
//
// A chunk has one piece for each lane. All nodes have the same lanes, so the ranks of a small node carry several each.
#pragma once

#include "coll/backend/two_level/job.hpp"

namespace coll::detail::two_level {

/// Gives each chunk's buffer room for `copies` of this rank's pieces.
[[gnu::noinline]] inline void plan_lanes(job& work, std::size_t copies = 1) {
  const std::size_t bytes = work.in().bytes;
  work.lanes = smaller(larger(bytes / work.bounds.least_lane_bytes, 1), work.nodes.largest());
  const std::size_t most = larger(smaller(work.bounds.lane_bytes, work.bounds.chunk_bytes / 4 / work.lanes), 1);
  const std::size_t pieces = round_up(divide_up(bytes, most), work.lanes);
  work.piece = round_up(round_up(divide_up(bytes, pieces), cache_line), work.unit());
  work.chunks = divide_up(bytes, work.piece * work.lanes);
  work.is_paced = work.chunks > 2;
  work.take_buffers(copies * divide_up(work.lanes, work.node_size) * work.piece * work.growth());
}

/// This rank's lanes in one chunk. They lie one after another in the chunk's buffer, in the carried form.
class lanes {
 public:
  [[gnu::noinline]] lanes(job& work, std::size_t chunk)
      : work_(work),
        offset(chunk * work.lanes * work.piece),
        bytes(piece_length(work.in().bytes, offset, work.lanes * work.piece)),
        first(first_of(work.index)),
        end(first_of(work.index + 1)),
        own_bytes(start(end) - start(first)),
        own(work.buffer(chunk)) {}

  [[nodiscard]] std::size_t carried_bytes(std::size_t lane) const {
    return (start(lane + 1) - start(lane)) * work_.growth();
  }
  /// Where a lane lies among this rank's.
  [[nodiscard]] std::size_t place(std::size_t lane) const { return (lane - first) * work_.piece * work_.growth(); }
  /// Where this rank's lanes begin in the user's buffer.
  [[nodiscard]] std::size_t own_offset() const { return offset + start(first); }

  /// The rank that carries a lane on another node.
  [[nodiscard, gnu::noinline]] std::size_t peer(std::size_t node, std::size_t lane) const {
    return work_.nodes.rank_at(node, lane * work_.nodes.size(node) / work_.lanes);
  }

  /// Makes the job's `parts` each rank's lanes of a chunk that begins at `origin` in `whole`.
  [[gnu::noinline]] void divide(const region& whole, std::size_t origin, std::size_t growth = 1) const {
    for (std::size_t index = 0; index != work_.node_size; ++index) {
      const std::size_t from = start(first_of(index));
      work_.parts[index] = job::clip(whole, origin + from * growth, (start(first_of(index + 1)) - from) * growth);
    }
  }

  /// Starts to join all lanes of the node in the output of its rank `root`, or of all.
  void deliver(std::size_t root) const {
    // Off the root, only the sizes count.
    const std::size_t growth = work_.task->op.type != nullptr ? work_.task->op.result_bytes(1) : 1;
    divide(work_.task->plays_root(work_.rank) ? work_.out() : work_.in().window(0, work_.in().bytes * growth),
           offset * growth, growth);
    work_.gather_parts(own, root);
  }

 private:
  [[nodiscard]] std::size_t first_of(std::size_t index) const {
    return divide_up(index * work_.lanes, work_.node_size);
  }
  [[nodiscard]] std::size_t start(std::size_t lane) const { return smaller(lane * work_.piece, bytes); }

  job& work_;

 public:
  const std::size_t offset;  ///< Of the chunk in the user's buffer.
  const std::size_t bytes;
  const std::size_t first;
  const std::size_t end;
  const std::size_t own_bytes;
  std::byte* const own;
};

/// A node's neighbors in a binary tree of all nodes. Going through the tree from left to right keeps their order.
struct tree_place {
  static constexpr std::size_t none = dyn;

  explicit tree_place(const job& work) {
    std::size_t low = 0;
    std::size_t high = work.nodes.count();
    for (std::size_t at = work.nodes.node_of(work.task->root); at != work.node; at = (low + high) / 2) {
      parent = at;
      if (work.node < at) high = at;
      else low = at + 1;
    }
    if (low < work.node) children[0] = (low + work.node) / 2;
    if (work.node + 1 < high) children[1] = (work.node + 1 + high) / 2;
  }

  std::size_t parent = none;
  std::size_t children[2]{none, none};
};

}  // namespace coll::detail::two_level
