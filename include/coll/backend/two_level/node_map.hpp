// Which ranks each node holds.
#pragma once

#include "coll/memory/small_list.hpp"

namespace coll::detail::two_level {

/// Nodes are numbered by their lowest ranks, and the ranks of a node in rising order.
class node_map {
 public:
  /// The usual layout, which takes no memory: runs of `per_node` ranks, of which the last may be short.
  void assign_runs(std::size_t ranks, std::size_t per_node) {
    ranks_ = ranks;
    count_ = divide_up(ranks, per_node);
    largest_ = per_node;
  }

  /// Any layout, from the lowest rank of each rank's node.
  [[gnu::cold]] void assign(const rank_set& leaders) {
    ranks_ = leaders.size();
    nodes_.reset(ranks_);
    members_.reset(ranks_);
    starts_.reset(ranks_ + 1);
    for (std::size_t rank = 0; rank != ranks_; ++rank) {
      const std::size_t leader = to_size(leaders[rank]);
      nodes_[rank] = leader == rank ? static_cast<int>(count_++) : nodes_[leader];
      largest_ = larger(largest_, to_size(++starts_[node_of(rank)]));
      is_consecutive_ = is_consecutive_ && node_of(rank) + 1 == count_;
    }
    for (std::size_t node = 0; node != count_; ++node) starts_[node + 1] += starts_[node];
    for (std::size_t rank = ranks_; rank-- != 0;) members_[to_size(--starts_[node_of(rank)])] = static_cast<int>(rank);
  }

  [[nodiscard]] std::size_t ranks() const { return ranks_; }
  [[nodiscard]] std::size_t count() const { return count_; }
  /// The most ranks on one node.
  [[nodiscard]] std::size_t largest() const { return largest_; }
  /// Whether going through the nodes in their order visits the ranks in theirs.
  [[nodiscard]] bool is_consecutive() const { return is_consecutive_; }

  [[nodiscard, gnu::noinline]] std::size_t size(std::size_t node) const { return start(node + 1) - start(node); }

  [[nodiscard]] std::size_t node_of(std::size_t rank) const {
    return nodes_.empty() ? rank / largest_ : to_size(nodes_[rank]);
  }

  [[nodiscard, gnu::noinline]] std::size_t rank_at(std::size_t node, std::size_t index) const {
    return nodes_.empty() ? start(node) + index : to_size(members_[start(node) + index]);
  }

  /// The place of a rank in its node.
  [[nodiscard]] std::size_t index_of(std::size_t rank) const {
    if (nodes_.empty()) return rank % largest_;
    std::size_t index = 0;
    while (rank_at(node_of(rank), index) != rank) ++index;
    return index;
  }

 private:
  [[nodiscard]] std::size_t start(std::size_t node) const {
    return nodes_.empty() ? smaller(node * largest_, ranks_) : to_size(starts_[node]);
  }

  std::size_t ranks_ = 0;
  std::size_t count_ = 0;
  std::size_t largest_ = 0;
  bool is_consecutive_ = true;
  rank_set nodes_;    ///< Of each rank.
  rank_set members_;  ///< Node after node.
  rank_set starts_;   ///< Of each node in `members_`.
};

}  // namespace coll::detail::two_level
