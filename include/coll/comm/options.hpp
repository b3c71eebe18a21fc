// What a communicator can be asked for.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace coll {

/// How much is checked.
enum class checks : std::uint8_t {
  standard,  ///< Everything that costs no message.
  full       ///< Also agreement across nodes and in non-blocking calls, and the element types of sends.
};

/// How collectives move their data.
enum class transport : std::uint8_t {
  automatic,  ///< Through shared memory if all ranks are on one node, else through MPI.
  mpi         ///< Through MPI.
};

/// A timeout that never passes.
inline constexpr std::chrono::duration<double> no_timeout = std::chrono::duration<double>::max();

/// Whatever is left out comes from the environment. Where ranks differ, the most careful choice holds for all.
struct communicator_options {
  std::optional<coll::checks> checks{};        ///< `COLL_CHECKS`
  std::optional<coll::transport> transport{};  ///< `COLL_TRANSPORT`
  /// `COLL_TIMEOUT`: how long a wait may last.
  std::optional<std::chrono::duration<double>> timeout{};
  /// `COLL_RANKS_PER_NODE`: treats each run of that many ranks of a machine as a node of its own.
  std::optional<int> ranks_per_node{};
};

}  // namespace coll
