// The same-node algorithms by name, and the table that chooses among them.
#pragma once

#include <array>

#include "coll/backend/backend.hpp"

namespace coll::detail::shm {

enum class algorithm : std::uint8_t { flat, butterfly, sliced, two_shot, ring, buffered, streamed, direct };
inline constexpr std::array<std::string_view, 8> algorithm_names{"flat", "butterfly", "sliced",   "two_shot",
                                                                 "ring", "buffered",  "streamed", "direct"};

/// An operation of the table stands for all its forms: ragged, along an axis, exclusive, non-blocking.
enum class tuned : std::uint8_t {
  allreduce,
  reduce,
  scan,
  reduce_scatter,
  broadcast,
  allgather,
  gather,
  scatter,
  alltoall
};
inline constexpr std::array<std::string_view, 9> operation_names{
    "allreduce", "reduce", "scan", "reduce_scatter", "broadcast", "allgather", "gather", "scatter", "alltoall"};

/// It holds where no entry does.
constexpr algorithm first_algorithm_of(tuned operation) {
  return operation < tuned::reduce_scatter ? algorithm::flat : algorithm::buffered;
}

inline std::span<const std::string_view> algorithms_of(tuned operation) {
  using enum algorithm;
  constexpr algorithm last[]{ring, two_shot, sliced, buffered, direct, direct, direct, direct, direct};
  return {&algorithm_names[static_cast<std::size_t>(first_algorithm_of(operation))],
          &algorithm_names[static_cast<std::size_t>(last[static_cast<std::size_t>(operation)])] + 1};
}

inline tuned operation_of(const transfer& task) {
  const bool has_root = task.root != transfer::no_root;
  switch (task.kind->id) {
    case transfer_kind::broadcast:
      return tuned::broadcast;
    case transfer_kind::gather:
      return has_root ? tuned::gather : tuned::allgather;
    case transfer_kind::scatter:
      return tuned::scatter;
    case transfer_kind::alltoall:
      return tuned::alltoall;
    default:
      return task.scope != fold_scope::all ? tuned::scan : has_root ? tuned::reduce : tuned::allreduce;
  }
}

/// It holds from `bytes` in a rank's part and from `ranks` on the node.
struct tuning_entry {
  tuned operation;
  algorithm chosen;
  std::size_t bytes = 0;
  std::size_t ranks = 0;
};

namespace default_tuning {
using enum algorithm;
using enum tuned;
inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = kib * kib;

/// The entries for two ranks are measured. Those for more follow from counts of cache lines and meetings.
inline constexpr tuning_entry entries[]{
    // Each rank reads all inputs only while that costs less than a second meeting.
    {allreduce, sliced, 64 * kib},
    {allreduce, two_shot, 4 * kib + 1, 3},
    {allreduce, butterfly, 0, 9},
    {allreduce, two_shot, 2 * kib + 1, 5},
    // Ranks write side by side in one slot only where their slices lie pages apart, beyond each other's prefetchers.
    {allreduce, sliced, 64 * kib, 3},
    {allreduce, two_shot, 64 * kib, 5},
    {allreduce, sliced, 256 * kib, 5},
    {allreduce, two_shot, 256 * kib, 33},
    // Between two ranks, these need only move the data one way.
    {reduce, butterfly, 0, 9},
    {reduce, two_shot, 2 * kib + 1, 3},
    {scan, butterfly, 0, 9},
    {scan, sliced, 2 * kib + 1, 3},
    // An output that no cache holds is not worth reading before it is overwritten.
    {broadcast, streamed, 16 * mib},
    {allgather, streamed, 4 * mib},
    {gather, streamed, 4 * mib},
    {scatter, streamed, 4 * mib},
    {alltoall, streamed, 4 * mib},
    // One copy by the system wins where two would share the memory's bandwidth. At two ranks it wins only if the input
    // has not been written since the last call.
    {alltoall, direct, 256 * kib, 3},
    // The root of a scatter would else copy every part by itself.
    {scatter, direct, 256 * kib, 4}};
}  // namespace default_tuning

/// For one number of ranks. The last entry that holds wins.
class tuning_table {
 public:
  [[gnu::cold, gnu::noinline]] void reset(std::size_t ranks, std::span<const tuning_entry> overrides) {
    for (auto& list : choices_) list.clear();
    for (const auto entries : {std::span<const tuning_entry>{default_tuning::entries}, overrides})
      for (const tuning_entry& next : entries)
        if (ranks >= next.ranks)
          choices_[static_cast<std::size_t>(next.operation)].push_back({next.bytes, next.chosen});
  }

  [[nodiscard]] algorithm choose(tuned operation, std::size_t bytes, bool allows_direct = true) const {
    algorithm chosen = first_algorithm_of(operation);
    for (const choice& next : choices_[static_cast<std::size_t>(operation)])
      if (bytes >= next.bytes && (allows_direct || next.chosen != algorithm::direct)) chosen = next.chosen;
    return chosen;
  }

  /// The least size above `bytes` at which it chooses otherwise, or `max_size`.
  [[nodiscard, gnu::cold]] std::size_t next_change(tuned operation, std::size_t bytes) const {
    std::size_t least = max_size;
    for (const choice& next : choices_[static_cast<std::size_t>(operation)])
      if (next.bytes > bytes && choose(operation, next.bytes) != choose(operation, bytes))
        least = smaller(least, next.bytes);
    return least;
  }

  /// Whether it does at any size.
  [[nodiscard, gnu::cold]] bool chooses(tuned operation, algorithm wanted) const {
    std::size_t bytes = 0;
    while (bytes != max_size && choose(operation, bytes) != wanted) bytes = next_change(operation, bytes);
    return bytes != max_size;
  }

 private:
  struct choice {
    std::size_t bytes;
    algorithm chosen;
  };

  small_list<choice, 4> choices_[operation_names.size()];
};

}  // namespace coll::detail::shm
