// The same-node protocol with threads for ranks, where tools can watch all its memory. MPI is never started.
#pragma once

#include <coll/coll.hpp>
#include <thread>
#include <vector>

namespace testing {

namespace inner = coll::detail;
namespace node = coll::detail::node;

/// Zeros that all threads see at one address.
inline node::segment shared_zeros(std::size_t bytes) {
  node::segment memory = node::segment::create(bytes);
  if (memory.data() == nullptr) throw std::bad_alloc{};
  return memory;
}

template <class Body>
void on_threads(std::size_t count, Body body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (std::size_t rank = 0; rank != count; ++rank) threads.emplace_back(body, rank);
}

struct thread_team {
  thread_team(std::size_t ranks, const inner::limits& bounds)
      : size(ranks), layout(ranks, bounds), memory(shared_zeros(layout.block_bytes * ranks)) {}

  /// Calls `body(team)` on each rank. A wait that cannot end ends the program.
  template <class Body>
  void run(Body body) const {
    on_threads(size, [&](std::size_t rank) {
      const inner::call_site site{"a test", std::source_location::current()};
      node::team ranks{memory.data(), layout, rank, size, 60, {}};
      ranks.begin_call(site);
      body(ranks);
    });
  }

  std::size_t size;
  node::team_layout layout;
  node::segment memory;
};

}  // namespace testing
