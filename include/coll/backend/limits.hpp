// The sizes at which a back end splits work or changes algorithm.
#pragma once

#include <climits>
#include <cstddef>

namespace coll::detail {

/// Tests shrink these, so that small data takes every path. All ranks must use the same ones.
struct limits {
  /// The largest count or offset that one MPI call is given. MPI 3.1 takes an `int`.
  std::size_t mpi_count = std::size_t{1} << 30U;
  /// The bytes that one round of a blocking MPI collective moves, which bounds what is packed at a time.
  std::size_t chunk_bytes = std::size_t{8} << 20U;
  /// The most bytes in one of a rank's two shared slots.
  std::size_t slot_bytes = std::size_t{448} << 10U;
  /// How many ranks' flags one rank reads at each level of a synchronization.
  std::size_t fan = 8;
  /// Without shared memory, a longer blocking call is worth a barrier, after which it can be a blocking call of MPI's.
  std::size_t polled_bytes = std::size_t{64} << 10U;
  /// Across nodes, the most data that rides on the meeting of the nodes' leaders.
  std::size_t riding_bytes = std::size_t{32} << 10U;
  /// The least that is worth a message from one more rank of a node, and the most that such a message holds.
  std::size_t least_lane_bytes = std::size_t{8} << 10U;
  std::size_t lane_bytes = std::size_t{256} << 10U;
  /// The longest part of an alltoall that shares a message with those of other ranks.
  std::size_t combined_bytes = std::size_t{2} << 10U;
  /// Each half of the device memory through which a communicator's calls pass.
  std::size_t device_scratch_bytes = std::size_t{32} << 20U;
  /// The `device_paths` that need not be named. A path joins them once its tests have passed on a GPU.
  unsigned automatic_device_paths = 0;
  /// Entries that come before those of COLL_TUNING.
  const char* tuning = nullptr;
  /// The largest tag that plans use, if MPI allows as much.
  int plan_tag = INT_MAX;
};

/// What new communicators use.
inline limits current_limits;

}  // namespace coll::detail
