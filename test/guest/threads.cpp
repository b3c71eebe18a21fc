// Threads that communicate at once.
#include <atomic>
#include <functional>
#include <latch>
#include <thread>

#include "support/testing.hpp"

namespace {

using testing::world;
using list = std::vector<int>;

// It comes before the environment of main, which then finds MPI running.
const coll::environment threaded{{.threads = coll::threads::multiple}};

/// The threads start together, and are numbered from 0.
void in_threads(int count, const std::function<void(int)>& body) {
  std::latch all_are_ready{count};
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int number = 0; number != count; ++number)
    threads.emplace_back([&, number] {
      all_are_ready.arrive_and_wait();
      const std::string error = testing::thrown<std::exception>([&] { body(number); });
      // This ends the job, in which other threads would wait for ever.
      REQUIRE(error == "nothing was thrown");
    });
}

/// Each result depends on `salt`, so data that strays into another thread's call shows.
void use(const coll::communicator& comm, int salt) {
  const int r = comm.rank(), p = comm.size(), next = (r + 1) % p, previous = (r + p - 1) % p;
  const coll::graph_exchange<int> ring{comm, {{{next, {0}}}, {{previous, {1}}}}};
  const auto add_with_salt = [salt](int a, int b) { return a + b + salt; };
  list arrived(5000), field{salt + r, -1}, ones(100, 1);

  auto receiving = coll::irecv(comm, arrived, coll::from{previous});
  auto reducing = coll::iallreduce(comm, ones, add_with_salt);
  auto gathering = coll::iallgatherv(comm, list(r + 1, salt));
  auto running = ring.start(field);
  CHECK(coll::allreduce_value(comm, salt) == p * salt);
  coll::send(comm, list(5000, salt + r), coll::to{next});
  coll::wait_all(running, reducing, receiving);

  CHECK(gathering.wait().data == list(p * (p + 1) / 2, salt));
  CHECK(arrived == list(5000, salt + previous));
  CHECK(ones == list(100, p + (p - 1) * salt));
  CHECK(field[1] == salt + previous);
}

}  // namespace

TEST_CASE("threads make, use and drop communicators of their own at once") {
  const auto parents = testing::generated(3, [](int) { return testing::fresh(); });
  in_threads(3, [&](int thread) {
    for (int round = 0; round != 3; ++round) use(parents[thread].split(0), 100 * thread + 10 * round);
  });
}

TEST_CASE("threads make, use and drop communicators of their rank alone at once") {
  in_threads(3, [](int thread) {
    for (int round = 0; round != 30; ++round) use(threaded.self(), 1000 * thread + round);
  });
}

TEST_CASE("threads run reductions of their own through MPI at once") {
  const auto comms = testing::generated(3, [](int) { return testing::fresh({.transport = coll::transport::mpi}); });
  in_threads(3, [&](int thread) {
    for (int round = 0; round != 10; ++round) {
      list values(1 + 300 * round, thread);
      coll::allreduce(comms[thread], values, [&](int a, int b) { return a + b + round; });
      CHECK(values.back() == world().size() * (thread + round) - round);
    }
  });
}

TEST_CASE("threads may take turns at one communicator, and finish each other's requests") {
  const coll::communicator comm = testing::fresh();
  list ones{1};
  coll::request<> pending;
  in_threads(1, [&](int) { pending = coll::iallreduce(comm, ones); });
  in_threads(1, [&](int) { use(comm, 1); });
  pending.wait();
  CHECK(ones[0] == comm.size());
  use(comm, 2);
}

TEST_CASE("a second thread in the collectives of a communicator is refused, and the first goes on") {
  for (const int length : {1, 50000}) {
    CAPTURE(length);
    const coll::communicator comm = testing::fresh();
    std::atomic<int> refusals = 0;
    // The other ranks come only after the refusal, so whichever thread is first is still inside when the second enters.
    if (comm.rank() != 0) coll::barrier(world());
    in_threads(comm.rank() == 0 ? 2 : 1, [&](int) {
      list ones(length, 1);
      try {
        coll::allreduce(comm, ones);
        CHECK(ones == list(length, comm.size()));
      } catch (const coll::error&) {
        CHECK_FAILS(coll::error, "thread", throw);
        CHECK(ones == list(length, 1));
        REQUIRE(++refusals == 1);
        CHECK_FAILS(coll::error, "thread", coll::ibarrier(comm).wait());
        CHECK_FAILS(coll::error, "thread", (void)comm.split(0));
        coll::barrier(world());
      }
    });
    CHECK(refusals == (comm.rank() == 0 ? 1 : 0));
    use(comm, 3);
  }
}
