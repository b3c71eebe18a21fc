// What a rank asks of MPI and of the heap.
#pragma once

#include <cstdint>

namespace scale {

struct tally {
  std::int64_t collectives = 0;     ///< Those that make communicators too.
  std::int64_t messages = 0;        ///< Sent from rank to rank.
  std::int64_t level_messages = 0;  ///< Those of a collective in two levels, which count nowhere else.
  std::int64_t bytes = 0;           ///< Of those messages, and of the longest buffer of each collective.
  std::int64_t allocations = 0;
  std::int64_t heap = 0;  ///< Bytes that are still allocated.
  std::int64_t peak_heap = 0;
};

inline tally counted;

/// What `work` does on this rank.
template <class Work>
tally count(Work work) {
  counted = {};
  work();
  return counted;
}

}  // namespace scale
