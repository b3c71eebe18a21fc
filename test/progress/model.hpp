// What each rank puts into an operation and must get out of it, worked out serially.
#pragma once

#include "progress/program.hpp"

namespace progress {

using list = std::vector<int>;

/// Fills what nothing has written yet.
inline constexpr int blank = -1;

/// The reduction of the scans: associative, and wrong in any other order. An element is the map x -> ax + b mod 251.
inline int compose(int first, int then) {
  const int a = first / 256 * (then / 256) % 251, b = (first % 256 * (then / 256) + then % 256) % 251;
  return a * 256 + b;
}

/// One operation as one rank sees it. Ranks are those of the operation's communicator.
class model {
 public:
  model(const program& work, int number, int world_rank)
      : op_(work[number]),
        number_(number),
        members_(work.members(op_.comm, world_rank)),
        rank_(work.place(op_.comm, world_rank)),
        size_(static_cast<int>(members_.size())),
        root_(work.place(op_.comm, op_.root) % size_) {}

  [[nodiscard]] int root() const { return root_; }
  /// Plans are rings.
  [[nodiscard]] int next() const { return (rank_ + 1) % size_; }
  [[nodiscard]] int previous() const { return (rank_ + size_ - 1) % size_; }

  [[nodiscard]] list input() const { return input_of(rank_); }

  /// What this rank sends to another in an alltoallv. An empty part of a sparse_alltoall is not sent.
  [[nodiscard]] list part_for(int receiver) const { return part(rank_, receiver); }

  /// The output, and after it any counts or sources.
  [[nodiscard]] list result() const {
    switch (op_.what) {
      case kind::allreduce:
        return folded(size_, [](int a, int b) { return a + b; });
      case kind::scan:
        return folded(rank_ + 1, compose);
      case kind::broadcast:
        return input_of(root_);
      case kind::message:
        return input_of(root_);
      case kind::neighbor:
        return input_of(previous());
      case kind::graph:
        return joined({input(), input_of(previous())});
      case kind::halo:
        return joined({{input_of(previous()).back()}, input(), {input_of(next()).front()}});
      default:
        return exchanges_sizes(op_.what) ? gathered() : list{};
    }
  }

  static list joined(std::initializer_list<list> parts) {
    list whole;
    for (const list& each : parts) whole.insert(whole.end(), each.begin(), each.end());
    return whole;
  }

 private:
  [[nodiscard]] list values(int rank, int salt, int length) const {
    list made(length);
    int value = (number_ * 7919 + members_[rank] * 1009 + salt * 101) % 59999;
    for (int& each : made) each = 256 + (value = (value + 31) % 59999);
    return made;
  }

  [[nodiscard]] list input_of(int rank) const {
    return values(rank, 0, exchanges_sizes(op_.what) ? ragged_length(rank) : op_.length);
  }

  [[nodiscard]] list part(int sender, int receiver) const {
    return values(sender, receiver, ragged_length(sender + 2 * receiver));
  }

  [[nodiscard]] int ragged_length(int salt) const { return (number_ + salt) % 3 * (op_.length + 1) / 2; }

  [[nodiscard]] list folded(int ranks, int (*reduce)(int, int)) const {
    list total = input_of(0);
    for (int rank = 1; rank != ranks; ++rank) std::ranges::transform(total, input_of(rank), total.begin(), reduce);
    return total;
  }

  [[nodiscard]] list gathered() const {
    list data, notes;
    for (int sender = 0; sender != size_; ++sender) {
      const list arrived = op_.what >= kind::alltoallv ? part(sender, rank_) : input_of(sender);
      data.insert(data.end(), arrived.begin(), arrived.end());
      if (op_.what == kind::allgatherv || op_.what == kind::alltoallv)
        notes.push_back(static_cast<int>(arrived.size()));
      if (op_.what == kind::sparse_alltoall && !arrived.empty()) notes.push_back(sender);
    }
    return joined({data, notes});
  }

  const operation& op_;
  int number_;
  list members_;
  int rank_;
  int size_;
  int root_;
};

}  // namespace progress
