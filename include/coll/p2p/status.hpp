// What a receive tells about its message.
#pragma once

#include "coll/data/roles.hpp"

namespace coll {

/// Where a message came from, and how long it was.
struct status {
  int source = no_rank;   ///< The sender, or `no_rank` after a receive from it.
  int tag = 0;            ///< The sender's tag.
  std::size_t count = 0;  ///< The number of elements.
};

/// A message with its elements.
template <std::movable Data>
struct message {
  Data data{};           ///< A vector or a tensor.
  int source = no_rank;  ///< The sender, or `no_rank` after a receive from it.
  int tag = 0;           ///< The sender's tag.
};

/// The buffer that a non-blocking receive owned, and its status.
template <std::movable Data>
struct received {
  Data data;              ///< As long as it was; the message is at its start.
  int source = no_rank;   ///< The sender.
  int tag = 0;            ///< The sender's tag.
  std::size_t count = 0;  ///< The number of elements that arrived.
};

}  // namespace coll
