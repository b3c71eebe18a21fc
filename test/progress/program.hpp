// A random program for all ranks: what they do together, before any rank has chosen when to start or wait.
#pragma once

#include <algorithm>
#include <array>

#include "support/testing.hpp"

namespace progress {

enum class kind {
  barrier,
  allreduce,
  broadcast,
  scan,
  allgather_axis,  // From here to sparse_alltoall, sizes are exchanged first.
  allgatherv,
  alltoallv,
  sparse_alltoall,
  message,
  halo,
  graph,
  neighbor,
  duplicate,
  split,
  build,
  drop
};

inline const char* name_of(kind what) {
  constexpr std::array names{"barrier",    "allreduce", "broadcast",       "scan",    "allgather on an axis",
                             "allgatherv", "alltoallv", "sparse_alltoall", "message", "halo",
                             "graph",      "neighbor",  "duplicate",       "split",   "build",
                             "drop"};
  return names.at(static_cast<std::size_t>(what));
}

inline bool is_collective(kind what) { return what <= kind::sparse_alltoall; }
inline bool exchanges_sizes(kind what) { return what >= kind::allgather_axis && what <= kind::sparse_alltoall; }
inline bool is_run(kind what) { return what >= kind::halo && what <= kind::neighbor; }
inline bool makes_handle(kind what) { return what >= kind::duplicate && what <= kind::build; }

/// Operations are numbered from 1. A communicator or plan has the number of the operation that made it; world has 0.
struct operation {
  kind what = kind::duplicate;
  int handle = 0;             ///< The communicator or plan that it is called on, or that is dropped.
  int comm = 0;               ///< That communicator, or the plan's.
  int length = 1;             ///< Of one rank's data.
  bool blocks = false;        ///< On all ranks. At messages and runs, each rank chooses for itself.
  int root = 0;               ///< A root or sender, as a rank of world.
  int receiver = 0;           ///< As a rank of world.
  int detail = 0;             ///< A tag, or the ranks per node of a duplicate.
  kind plan = kind::halo;     ///< What is built.
  std::vector<int> colors{};  ///< For each rank of world: its part of the communicator that is made.
};

class program {
 public:
  program(unsigned seed, int ranks, int operations) : ranks_(ranks) {
    testing::dice roll{seed};
    operations_.push_back({.colors = std::vector<int>(ranks)});
    for (const kind what : {kind::duplicate, kind::split, kind::build, kind::build}) add(what, roll);
    while (size() <= operations) add(any_kind(roll), roll);
  }

  [[nodiscard]] int ranks() const { return ranks_; }
  [[nodiscard]] int size() const { return static_cast<int>(operations_.size()); }
  const operation& operator[](int number) const { return operations_[number]; }

  /// The ranks of world that share the communicator with `rank`, in its order.
  [[nodiscard]] std::vector<int> members(int comm, int rank) const {
    const std::vector<int>& colors = operations_[comm].colors;
    std::vector<int> found;
    for (int other = 0; other != ranks_; ++other)
      if (colors[other] == colors[rank]) found.push_back(other);
    return found;
  }

  /// The rank in the communicator of a rank of world.
  [[nodiscard]] int place(int comm, int rank) const {
    const std::vector<int>& colors = operations_[comm].colors;
    return static_cast<int>(std::count(colors.begin(), colors.begin() + rank, colors[rank]));
  }

  [[nodiscard]] bool involves(int number, int rank) const {
    const operation& op = operations_[number];
    return op.what != kind::message || rank == op.root || rank == op.receiver;
  }

  /// Whether every rank has to start the two in the order of their numbers.
  [[nodiscard]] bool are_ordered(int first, int second) const {
    const operation &a = operations_[first], &b = operations_[second];
    if (a.handle != b.handle || (a.what == kind::message) != (b.what == kind::message)) return false;
    return a.what != kind::message || (a.root == b.root && a.receiver == b.receiver && a.detail == b.detail);
  }

  [[nodiscard]] std::string describe(int number) const {
    const operation& op = operations_[number];
    const auto text = [](const char* before, int value) { return before + std::to_string(value); };
    const std::string call = text("#", number) + " " + name_of(op.what);
    if (op.what == kind::duplicate) return call + text(" of world, ranks per node: ", op.detail);
    if (op.what == kind::drop) return call + text(" #", op.handle);
    if (op.what == kind::split) {
      std::string line = call + text(" of #", op.handle) + " into colors";
      for (const int color : op.colors) line += text(" ", color);
      return line;
    }
    const std::string data = text(" on #", op.handle) + text(", length ", op.length);
    if (op.what == kind::build) return call + " " + name_of(op.plan) + data;
    if (op.what != kind::message) return call + data;
    return call + data + text(", from ", op.root) + text(" to ", op.receiver) + text(", tag ", op.detail);
  }

 private:
  static int any_of(const std::vector<int>& choices, testing::dice& roll) {
    return choices[roll(0, static_cast<int>(choices.size()) - 1)];
  }

  static kind any_kind(testing::dice& roll) {
    const int share = roll(0, 99);
    if (share < 42) return static_cast<kind>(roll(0, static_cast<int>(kind::sparse_alltoall)));
    if (share < 62) return kind::message;
    if (share < 88) return kind::neighbor;  // A run of any plan.
    if (share < 90) return kind::duplicate;
    if (share < 93) return kind::split;
    return share < 97 ? kind::build : kind::drop;
  }

  /// Mostly short. The others are past MPI's eager limit, and the last is past a plan's slot too.
  static int any_length(testing::dice& roll) {
    const int share = roll(0, 99);
    return share < 72 ? roll(1, 9) : share < 92 ? 3000 : share < 99 ? 20000 : 130000;
  }

  void add(kind what, testing::dice& roll) {
    operation op{.what = what, .length = any_length(roll), .blocks = makes_handle(what) || what == kind::drop};
    op.handle = op.comm = what == kind::duplicate ? 0 : any_of(comms_, roll);
    op.root = roll(0, ranks_ - 1);
    if (is_collective(what)) op.blocks = roll(0, 9) < 4;
    if (what == kind::message) {
      std::vector<int> others = members(op.comm, op.root);
      std::erase(others, op.root);
      if (others.empty()) return;
      op.receiver = any_of(others, roll);
      op.detail = roll(0, 1);
    } else if (is_run(what)) {
      if (plans_.empty()) return;
      op.handle = any_of(plans_, roll);
      const operation& built = operations_[op.handle];
      op.what = built.plan, op.comm = built.comm, op.length = built.length;
    } else if (makes_handle(what)) {
      choose_handle(op, roll);
    } else if (what == kind::drop) {
      if (!plans_.empty() && roll(0, 1) == 0) op.handle = any_of(plans_, roll);
      if (op.handle == 0) return;
      std::erase(comms_, op.handle);
      std::erase(plans_, op.handle);
    }
    operations_.push_back(op);
  }

  void choose_handle(operation& op, testing::dice& roll) {
    (op.what == kind::build ? plans_ : comms_).push_back(size());
    op.colors = operations_[op.comm].colors;
    if (op.what == kind::build)
      op.plan = std::array{kind::halo, kind::graph, kind::neighbor, kind::neighbor}[roll(0, 3)];
    if (op.what == kind::duplicate) op.detail = roll(1, ranks_);
    if (op.what != kind::split) return;
    // Colors are ranks of world, so that they stay small however often a communicator is split.
    const std::vector<int> parent = op.colors;
    const std::vector<int> halves = testing::generated(ranks_, [&](int) { return roll(0, 1); });
    for (int rank = 0; rank != ranks_; ++rank) {
      int first = 0;
      while (parent[first] != parent[rank] || halves[first] != halves[rank]) ++first;
      op.colors[rank] = first;
    }
  }

  int ranks_;
  std::vector<operation> operations_;
  std::vector<int> comms_{0};  ///< Those not dropped so far.
  std::vector<int> plans_;
};

}  // namespace progress
