// How plans run: their paths, their memory, pending runs, and peers that misbehave.
#include <sys/resource.h>

#include <coll/core/retirement.hpp>
#include <optional>
#include <thread>

#include "support/testing.hpp"

namespace {

using namespace std::chrono_literals;
using testing::allocations, testing::generated, testing::world;

long mpi_sends = 0;

using line = coll::dims<1>;
using line_exchange = coll::neighbor_exchange<int, coll::sends<line>, coll::receives<line>>;

/// Each rank sends to the next one.
struct ring {
  explicit ring(const coll::communicator& ranks) : comm(ranks) {}

  [[nodiscard]] line_exchange lines(int length) const {
    return {comm, coll::to{next}, coll::from{previous}, coll::sends{line{length}}, coll::receives{line{length}}};
  }

  /// For fields of `length` cells and as many ghosts after them.
  [[nodiscard]] coll::graph_exchange<int> mesh(int length) const {
    return {comm,
            {{{next, generated(length, [](int i) { return i; })}},
             {{previous, generated(length, [&](int i) { return length + i; })}}}};
  }

  coll::communicator comm;
  int rank = comm.rank();
  int next = (rank + 1) % comm.size();
  int previous = (rank + comm.size() - 1) % comm.size();
};

std::vector<int> numbers(int length, int rank, int run = 0) {
  return generated(length, [&](int i) { return i + 1000000 * rank + 7 * run; });
}

/// Ranks 0 and 1, 2 and 3, and so on. A last rank may be alone.
coll::communicator pairs(const coll::communicator_options& choices = {}) {
  return coll::communicator{world().split(world().rank() / 2).native(), choices};
}

template <class Run>
long sends_of(Run run) {
  const long before = mpi_sends;
  run();
  return mpi_sends - before;
}

}  // namespace

extern "C" int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                         MPI_Request* request) {
  ++mpi_sends;
  return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

TEST_CASE("all fields share one message to each peer, and peers of one node need none") {
  const int rank = world().rank(), size = world().size();
  const std::vector<int> nodes =
      coll::allgather(world(), world().options().transport == coll::transport::mpi
                                   ? rank
                                   : coll::allreduce_value(world().split_by_node(), rank, coll::op::min));
  const coll::halo<int, 1> halo{coll::grid<1>{world()}, {.interior = {3}}};
  std::vector<int> u(5), v(5), w(5);
  long far_peers = 0;
  for (const int peer : {rank - 1, rank + 1}) far_peers += peer >= 0 && peer < size && nodes[peer] != nodes[rank];
  CHECK(sends_of([&] { halo.exchange(u, v, w); }) == far_peers);
  const coll::exchange_group both{halo, coll::halo<char, 1>{coll::grid<1>{world()}, {.interior = 3, .width = 2}}};
  std::vector<char> mask(7);
  CHECK(sends_of([&] { both.exchange(coll::each(u, v), mask); }) == far_peers);
}

// Without descriptors, Open MPI cannot poll its sockets.
TEST_CASE("if one end cannot have shared memory, both use MPI" * testing::several_ranks_on_one_machine) {
  const ring two{pairs()};
  for (int starved = 0; two.comm.size() == 2 && starved != 2; ++starved) {
    rlimit usual{};
    getrlimit(RLIMIT_NOFILE, &usual);
    const rlimit none{0, usual.rlim_max};
    if (two.rank == starved) setrlimit(RLIMIT_NOFILE, &none);
    const auto mesh = two.mesh(1);
    setrlimit(RLIMIT_NOFILE, &usual);
    std::vector<int> u{two.rank, -1};
    CHECK(sends_of([&] { mesh.exchange(u); }) == 1);
    CHECK(u == std::vector{two.rank, two.previous});
  }
}

TEST_CASE("cells of very many components take few messages" * testing::several_ranks) {
  const ring all{testing::fresh({.transport = coll::transport::mpi})};
  const auto mesh = all.mesh(1);
  const int components = 100000;
  std::vector<int> u = numbers(2 * components, all.rank);
  CHECK(sends_of([&] { mesh.exchange(coll::as_view(u, 2, components)); }) <= 8);
  CHECK(std::vector(u.begin() + components, u.end()) == numbers(components, all.previous));
}

TEST_CASE("a running plan allocates nothing") {
  for (const coll::communicator& comm : testing::usual_and_shrunk()) {
    const ring all{comm};
    const coll::halo<int, 2> halo{coll::grid<2>{comm, {.periodic = {true, true}}},
                                  {.interior = {400, 3}, .corners = true, .overlap = {true, true}}};
    const auto mesh = all.mesh(1500);
    const coll::exchange_group both{halo, mesh};
    const std::vector<coll::link> links{{all.comm.size() - 1 - all.rank, {0, 1}}};
    const coll::graph_exchange<int> joints{comm, {links, links}};
    const auto lines = all.lines(3000);
    coll::tensor<int, coll::dims<2>> tile{halo.shape()};
    std::vector<int> u(3000), v(3000);
    long before = 0;
    for (int run = 0; run != 3; ++run) {
      before = run == 1 ? allocations : before;
      halo.exchange(tile);
      halo.start(tile).wait();
      halo.accumulate(tile);
      halo.allreduce(coll::op::max, tile);
      both.start(tile, u).wait();
      joints.allreduce(coll::op::min, u);
      mesh.exchange(u, v);
      mesh.start_combine(coll::op::max, v).wait();
      mesh.start_accumulate(u).wait();
      lines.into(std::tie(u), std::tie(v));
      lines.adjoint().into(std::tie(u), std::tie(u));
    }
    const long made = allocations - before;
    CHECK(made == 0);
  }
}

TEST_CASE("when the tags of plans run out, new plans pass over those in use") {
  const auto usual =
      std::exchange(coll::detail::current_limits, {.plan_tag = coll::detail::private_tag::first_plan + 9});
  const ring all{testing::fresh({.transport = coll::transport::mpi})};
  coll::detail::current_limits = usual;
  const auto lasting = all.mesh(1);
  // Ranks need not have the same plans alive.
  std::optional own{all.mesh(1)};
  if (all.rank % 2 == 0) own.reset();
  for (int round = 0; round != 7; ++round) {
    const auto passing = all.mesh(1);
    std::vector u{all.rank, -1}, v{all.rank + 100, -1};
    std::array<coll::request<>, 2> runs;
    for (const int which : {all.rank % 2, 1 - all.rank % 2})
      runs[which] = which == 0 ? lasting.start(u) : passing.start(v);
    coll::wait_all(runs);
    CHECK(std::pair{u[1], v[1]} == std::pair{all.previous, all.previous + 100});
  }
  const auto second = all.mesh(1);
  std::optional<coll::graph_exchange<int>> third;
  CHECK_FAILS(coll::error, "tags suffice for 3 plans", third = all.mesh(1), all.mesh(1));
}

TEST_CASE("a queued run goes on with one peer, while the run before it waits for another" * testing::several_ranks) {
  const int rank = world().rank();
  if (world().size() < 3) return;
  using one = coll::shape<1>;
  const int first = rank == 0 ? 1 : rank < 3 ? 0 : coll::no_rank, second = rank == 0 ? 2 : coll::no_rank;
  const coll::neighbor_exchange<int, coll::sends<one, one>, coll::receives<one, one>> star{
      world(), coll::to{first, second}, coll::from{first, second}};
  const auto start = [&](int run) { return star.start(std::array{10 * rank + run}, std::array{10 * rank + run}); };
  if (rank == 2) (void)coll::recv<int>(world(), coll::from{1});
  std::array runs{start(1), start(2), start(3)};
  for (int run = 3; run != 0; --run) {
    const auto [a, b] = runs[run - 1].wait();
    CHECK(std::pair{a[0], b[0]} == std::pair{rank < 3 ? 10 * first + run : 0, rank == 0 ? 20 + run : 0});
  }
  if (rank == 1) coll::send(world(), 0, coll::to{2});
}

TEST_CASE("links of any length arrive, in place too") {
  for (const int length : {0, 1, 8, 9, 1023, 1024, 150000}) {
    const ring all{world()};
    const auto lines = all.lines(length);
    std::vector<int> u = numbers(length, all.rank);
    lines.into(std::tie(u), std::tie(u));
    CHECK(u == numbers(length, all.previous));
    CHECK(testing::flat(std::get<0>(lines.adjoint()(u))) == numbers(length, all.rank));
  }
}

TEST_CASE("several runs may be pending, and ranks may wait for them anywhere and in any order") {
  for (const int length : {5, 2000, 120000}) {
    const ring all{world()};
    const auto lines = all.lines(length);
    auto first = lines.start(numbers(length, all.rank, 1));
    auto second = lines.adjoint().start(numbers(length, all.rank, 2));
    auto third = lines.start(numbers(length, all.rank, 3));
    if (all.rank % 2 == 0) coll::wait_all(third, second, first);
    coll::barrier(world());
    CHECK(testing::flat(std::get<0>(lines(numbers(length, all.rank, 4)))) == numbers(length, all.previous, 4));
    CHECK(testing::flat(std::get<0>(first.wait())) == numbers(length, all.previous, 1));
    CHECK(testing::flat(std::get<0>(third.wait())) == numbers(length, all.previous, 3));
    CHECK(testing::flat(std::get<0>(second.wait())) == numbers(length, all.next, 2));
  }
}

TEST_CASE("a started exchange has read its cells, and needs no help while its rank is in plain MPI") {
  for (const coll::communicator& comm : testing::usual_and_shrunk()) {
    const ring all{comm};
    const int length = 5000;
    std::vector<int> u = numbers(2 * length, all.rank);
    auto pending = all.mesh(length).start(u);
    std::fill_n(u.begin(), length, -1);
    if (all.rank % 2 == 0) pending.wait();
    MPI_Barrier(MPI_COMM_WORLD);
    pending.wait();
    CHECK(std::vector(u.begin() + length, u.end()) == numbers(length, all.previous));
  }
}

TEST_CASE("a wait keeps the program's own messages moving" * testing::several_ranks) {
  const ring two{pairs()};
  if (two.comm.size() == 1) return;
  const auto mesh = two.mesh(1);
  std::vector<int> u{two.rank, -1}, message = numbers(100000, two.rank);
  MPI_Request receive = MPI_REQUEST_NULL;
  if (two.rank == 0) MPI_Irecv(message.data(), 100000, MPI_INT, 1, 0, two.comm.native(), &receive);
  else MPI_Ssend(message.data(), 100000, MPI_INT, 0, 0, two.comm.native());
  mesh.exchange(u);
  if (two.rank == 0) MPI_Wait(&receive, MPI_STATUS_IGNORE);
  CHECK(u[1] == two.previous);
  CHECK(message == numbers(100000, 1));
}

TEST_CASE("ends that disagree on a run both get an error, and their fields stay as they were" *
          testing::several_ranks) {
  for (const int length : {1, 40000})
    for (int mistake = 0; mistake != 4; ++mistake) {
      const ring two{pairs()};
      if (two.comm.size() == 1) continue;
      const auto mesh = two.mesh(length);
      const auto lines = two.lines(2 * length);
      const std::vector<int> before = numbers(2 * length, two.rank);
      std::vector<int> u = before, wide(before.size() * 9);
      const bool errs = two.rank == 1;
      if (mistake == 0)
        CHECK_FAILS(coll::mismatch_error, "exchange on 2 fields with 10 components (rank 1)",
                    errs ? mesh.exchange(u, coll::as_view(wide, 2 * length, 9)) : mesh.exchange(u));
      if (mistake == 1)
        CHECK_FAILS(coll::mismatch_error, "accumulate on 1 field (rank 1)",
                    errs ? mesh.accumulate(u) : mesh.exchange(u));
      if (mistake == 2)
        CHECK_FAILS(coll::mismatch_error, "combine by sum on 1 field (rank 0)",
                    errs ? mesh.combine(coll::op::max, u) : mesh.combine(coll::op::sum, u));
      if (mistake == 3)
        CHECK_FAILS(coll::mismatch_error, "the adjoint (rank 1)",
                    (errs ? lines.adjoint() : lines).into(std::tie(before), std::tie(u)));
      CHECK(u == before);
      CHECK_FAILS(coll::error, "the communicator is broken", mesh.exchange(u));
    }
}

TEST_CASE("a peer of the node that drops the plan is an error, unless it has done its part" * testing::several_ranks) {
  const ring two{pairs({.transport = coll::transport::automatic, .ranks_per_node = 2})};
  if (two.comm.size() == 1) return;
  const auto mesh = std::make_unique<coll::graph_exchange<int>>(two.mesh(1));
  std::vector<int> u{two.rank, -1};
  auto pending = mesh->start(u);
  if (two.rank == 1) return pending.wait();
  std::this_thread::sleep_for(20ms);
  pending.wait();
  CHECK(u[1] == 1);
  CHECK_FAILS(coll::error, "rank 1 dropped the plan without completing run 2", mesh->exchange(u));
}
