// The same-node protocol with threads for ranks, where tools can watch all its memory. MPI is never started.
#pragma once

#include <chrono>
#include <coll/backend/patterns.hpp>
#include <coll/backend/shm/slots.hpp>
#include <coll/os/segment.hpp>
#include <thread>
#include <vector>

namespace testing {

namespace inner = coll::detail;
namespace shm = coll::detail::shm;
namespace patterns = coll::detail::patterns;

/// Zeros that all threads see at one address.
inline inner::os::segment shared_zeros(std::size_t bytes) {
  inner::os::segment memory;
  if (memory.create(bytes) != 0) throw std::bad_alloc{};
  return memory;
}

template <class Body>
void on_threads(std::size_t count, Body body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (std::size_t rank = 0; rank != count; ++rank) threads.emplace_back(body, rank);
}

/// Runs a transfer to its end. A wait that cannot end ends the program.
inline inner::progress drive(inner::backend& engine, const inner::transfer& task) {
  if (!engine.start(task)) return inner::progress::declined;
  for (const auto end = std::chrono::steady_clock::now() + std::chrono::seconds{60};;) {
    const inner::progress state = engine.advance();
    if (state != inner::progress::waiting && state != inner::progress::moved) return state;
    if (std::chrono::steady_clock::now() > end) throw std::runtime_error{"a transfer hangs"};
    if (state == inner::progress::waiting) std::this_thread::yield();
  }
}

struct thread_team {
  thread_team(std::size_t ranks, const inner::limits& bounds)
      : size(ranks), layout(ranks, bounds), memory(shared_zeros(layout.block_bytes * ranks)) {}

  /// Calls `body(team)` on each rank.
  template <class Body>
  void run(Body body) const {
    on_threads(size, [&](std::size_t rank) {
      shm::team ranks{memory.data(), layout, rank, size};
      body(ranks);
    });
  }

  std::size_t size;
  shm::team_layout layout;
  inner::os::segment memory;
};

}  // namespace testing
