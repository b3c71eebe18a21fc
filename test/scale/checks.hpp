// What the two parts of this test share. They cannot use the suites' main, which is built for the real MPI.
#pragma once

#include <coll/coll.hpp>
#include <cstdio>
#include <list>
#include <string>

#include "tally.hpp"

namespace scale {

inline bool has_failed = false;

inline void expect(bool holds, const std::string& what) {
  if (holds) return;
  has_failed = true;
  std::printf("FAILED: %s\n", what.c_str());
}

/// Each count's greatest value on any rank.
inline tally most(tally mine, MPI_Comm comm) {
  PMPI_Allreduce(MPI_IN_PLACE, &mine, sizeof mine / sizeof(std::int64_t), MPI_INT64_T, MPI_MAX, comm);
  return mine;
}

inline void print_heading() {
  std::printf("%-24s %6s %12s %9s %9s %9s %12s %10s %10s\n", "most on any rank", "ranks", "collectives", "in levels",
              "messages", "bytes", "allocations", "kept heap", "peak heap");
}

inline void print(const std::string& title, int ranks, const tally& t) {
  std::printf("%-24s %6d %12ld %9ld %9ld %9ld %12ld %10ld %10ld\n", title.c_str(), ranks, long{t.collectives},
              long{t.level_messages}, long{t.messages}, long{t.bytes}, long{t.allocations}, long{t.heap},
              long{t.peak_heap});
}

/// Freeing a communicator takes messages, which would count against later calls.
inline const coll::communicator& kept(const coll::communicator& comm) {
  static std::list<coll::communicator> all;
  return all.emplace_back(comm);
}

}  // namespace scale
