// The communicators on which mistakes are made, and the rank that makes them.
#pragma once

#include <sys/mman.h>

#include <chrono>

#include "support/testing.hpp"

namespace mistakes {

inline const coll::communicator_options on_node{coll::checks::standard, coll::transport::automatic, coll::no_timeout,
                                                1000};
inline const coll::communicator_options on_node_checked{coll::checks::full, coll::transport::automatic,
                                                        coll::no_timeout, 1000};
inline const coll::communicator_options in_pairs{coll::checks::standard, coll::transport::automatic, coll::no_timeout,
                                                 2};
inline const coll::communicator_options by_mpi{coll::checks::standard, coll::transport::mpi, coll::no_timeout};
inline const coll::communicator_options by_mpi_checked{coll::checks::full, coll::transport::mpi, coll::no_timeout};

inline int odd_rank() { return testing::world().size() - 1; }
inline bool is_odd_one() { return testing::world().rank() == odd_rank(); }
inline std::string odd_name() { return "rank " + std::to_string(odd_rank()); }
inline bool works(const coll::communicator& comm) { return coll::allreduce_value(comm, 1) == comm.size(); }

/// Set while a communicator is made whose timeout is too short for that.
inline bool makes_impatient = false;

/// For waits that are meant to time out.
inline coll::communicator impatient(coll::communicator_options choices) {
  choices.timeout = std::chrono::milliseconds{10};
  makes_impatient = true;
  const coll::communicator comm = testing::fresh(choices);
  makes_impatient = false;
  return comm;
}

/// An address that the host can no more read than a device's.
inline int* unreadable() {
  static void* const memory = mmap(nullptr, 1U << 20U, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return static_cast<int*>(memory);
}

}  // namespace mistakes
