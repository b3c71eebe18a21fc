// Resizing, lists, displacements, subsets, and what a request keeps alive.
#include <malloc.h>

#include <numeric>

#include "support/testing.hpp"

using coll::argument_error, coll::each, coll::from, coll::mismatch_error, coll::placed, coll::root, coll::to;
using testing::flat, testing::generated, testing::world;
using list = std::vector<int>;

namespace {

int right() { return (world().rank() + 1) % world().size(); }
int left() { return (world().rank() + world().size() - 1) % world().size(); }

/// Its elements live as long as any copy of it.
struct handle {
  std::shared_ptr<list> storage;
};

/// From `first` on, in steps of 1.
list rising(int first, int count) {
  return generated(count, [&](int i) { return first + i; });
}

}  // namespace

template <>
struct coll::buffer_traits<handle> {
  static auto view(const handle& given) { return coll::as_view(*given.storage); }
};

static_assert(coll::resizable_buffer<std::string> && coll::resizable_buffer<coll::tensor<int, coll::dims<2>>> &&
              !coll::resizable_buffer<const list> && !coll::resizable_buffer<std::array<int, 2>> &&
              !coll::resizable_buffer<coll::tensor<int, coll::shape<2, coll::dyn>>> &&
              !coll::resizable_buffer<std::span<int>>);

TEST_CASE("broadcast into resized gives every rank the root's length or shape") {
  const int r = world().rank(), p = world().size();
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (const int length : {0, 5, 3000}) {
      const int at = length % p;
      list values = r == at ? rising(7, length) : list(r * 4, -1), later = values;
      coll::broadcast(comm, coll::resized(values), root{at});
      coll::ibroadcast(comm, coll::resized(later), root{at}).wait();
      CHECK(values == rising(7, length));
      CHECK(later == values);
    }
  coll::tensor<int, coll::dims<2>> matrix{2 + r, 3};
  std::iota(matrix.begin(), matrix.end(), 100 * r);
  coll::broadcast(world(), coll::resized(matrix), root{p - 1});
  CHECK(matrix.shape() == coll::dims<2>{p + 1, 3});
  CHECK(flat(matrix) == rising(100 * (p - 1), 3 * (p + 1)));
}

TEST_CASE("a mistake in a resizing broadcast leaves the containers as they were" * testing::several_ranks) {
  const int r = world().rank();
  list values(r + 1, r);
  CHECK_FAILS(mismatch_error, "disagree on root", coll::broadcast(world(), coll::resized(values), root{r}));
  CHECK(values == list(r + 1, r));
}

TEST_CASE("reductions, scans and messages take lists") {
  const int r = world().rank(), p = world().size();
  for (const coll::communicator& comm : testing::usual_and_shrunk()) {
    std::vector<list> rows;
    const auto times = [](int factor) {
      return std::vector{generated(300, [&](int i) { return factor * i; }), list{}, list{factor}};
    };
    const auto fresh = [&] { return each(rows = times(1)); };
    coll::reduce(comm, fresh(), root{p - 1});
    CHECK(rows == times(r == p - 1 ? p : 1));
    coll::ireduce(comm, fresh(), root{0}, std::plus{}).wait();
    CHECK(rows == times(r == 0 ? p : 1));
    coll::scan(comm, fresh());
    CHECK(rows == times(r + 1));
    coll::iscan(comm, fresh()).wait();
    CHECK(rows == times(r + 1));
    coll::exscan(comm, fresh(), 0);
    CHECK(rows == times(r));
    coll::iexscan(comm, fresh(), 0).wait();
    CHECK(rows == times(r));

    auto sent = times(r);
    auto arrival = coll::irecv(comm, fresh(), from{left()});
    coll::send(comm, each(sent), to{right()});
    CHECK(arrival.wait().count == 301);
    CHECK(rows == times(left()));
    const auto departure = coll::isend(comm, each(sent), to{right()});
    coll::recv(comm, fresh(), from{left()});
    CHECK(rows == times(left()));
    CHECK_FAILS(argument_error, "buffers 0 and 1 overlap", coll::recv(comm, each(rows[0], rows[0][7])));
  }
}

TEST_CASE("overlap among many interleaved buffers is found exactly") {
  const coll::communicator alone{MPI_COMM_SELF, {.checks = coll::checks::full}};
  testing::dice roll{5};
  list ids = rising(0, 400);
  int refused = 0;
  for (int trial = 0; trial != 300; ++trial) {
    const auto parts = generated(roll(2, 6), [&](int) {
      const int first = roll(0, 399), step = std::array{1, 7, 20, 20, -20}[roll(0, 4)];
      return coll::subview(ids, coll::slice{first, std::clamp(first + step * roll(0, 9), 0, 400), step});
    });
    list uses(400);
    for (const auto& part : parts)
      for (const int id : part) ++uses[id];
    const bool overlaps = *std::max_element(uses.begin(), uses.end()) > 1;
    refused += int{overlaps};
    CHECK(testing::thrown<argument_error>([&] {
            coll::allreduce(alone, each(parts));
          }).ends_with("nothing was thrown") != overlaps);
  }
  CHECK(std::pair{refused > 20, refused < 280} == std::pair{true, true});
}

TEST_CASE("placed parts lie where their offsets say, and nothing between them is touched") {
  const int r = world().rank(), p = world().size();
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (const int unit : {1, 150}) {
      // The parts lie in reverse order with gaps, and some are empty.
      const auto count = [&](int source, int target) { return (source + target + 1) % 3 * unit; };
      const auto part = [&](int source, int target) {
        return rising(100000 * source + 1000 * target, count(source, target));
      };
      const list offsets = generated(p, [&](int rank) { return (p - 1 - rank) * (2 * unit + 1) + 1; });
      const auto laid_out = [&](auto part_of) {
        list whole(p * (2 * unit + 1) + 3, -1);
        for (int rank = 0; rank != p; ++rank) std::ranges::copy(part_of(rank), whole.begin() + offsets[rank]);
        return whole;
      };
      const list blank = laid_out([](int) { return list{}; }),
                 outgoing = laid_out([&](int rank) { return part(r, rank); }),
                 incoming = laid_out([&](int rank) { return part(rank, r); }),
                 joined = laid_out([&](int rank) { return part(rank, 0); });
      const list mine = generated(p, [&](int rank) { return count(r, rank); }),
                 of_first = generated(p, [&](int rank) { return count(rank, 0); });

      list out = blank;
      coll::alltoallv(comm, outgoing, placed(mine, offsets), out, placed(mine, offsets));
      CHECK(out == incoming);
      out = outgoing;
      coll::ialltoallv(comm, out, placed(mine, offsets), out, placed(list{mine}, list{offsets})).wait();
      CHECK(out == incoming);
      coll::allgatherv(comm, part(r, 0), out = blank, placed(of_first, offsets));
      CHECK(out == joined);
      coll::igatherv(comm, part(r, 0), out = blank, placed(of_first, offsets), root{p - 1}).wait();
      CHECK(out == (r == p - 1 ? joined : blank));
      CHECK(coll::scatterv(comm, outgoing, placed(mine, offsets), root{p / 2}).data == part(p / 2, r));
      CHECK(coll::scatterv(comm, rising(5, 9), placed(list(p, 2), list(p, 3)), root{0}).data == list{8, 9});
      CHECK(coll::alltoallv(comm, outgoing, placed(mine, offsets)).counts ==
            std::vector<std::size_t>(mine.begin(), mine.end()));
    }
  const list spaced =
      coll::allgatherv(world(), r + 1, placed(list(p, 1), generated(p, [](int rank) { return 2 * rank; }))).data;
  CHECK(spaced == generated(2 * p - 1, [](int i) { return i % 2 == 0 ? i / 2 + 1 : 0; }));
}

TEST_CASE("bad offsets are errors of all ranks" * testing::several_ranks) {
  const coll::communicator comm = testing::fresh({.checks = coll::checks::full});
  const int p = comm.size();
  const list ones(p, 1);
  list out(p, -1);
  CHECK_FAILS(argument_error, "overlap", coll::allgatherv(comm, 1, out, placed(ones, list(p, 0))));
  CHECK_FAILS(argument_error, "but the output has", coll::gatherv(comm, 1, out, placed(ones, rising(1, p)), root{1}));
  CHECK_FAILS(argument_error, "but the input has",
              (void)coll::scatterv(comm, ones, placed(ones, rising(1, p)), root{0}));
  CHECK_FAILS(argument_error, "offsets have -1 for rank 0",
              coll::allgatherv(comm, 1, out, placed(ones, rising(-1, p))));
  CHECK_FAILS(argument_error, "there are 1 offsets", coll::allgatherv(comm, 1, out, placed(ones, list{0})));
  CHECK_FAILS(argument_error, "too large", coll::allgatherv(comm, 1, out, placed(ones, std::vector(p, SIZE_MAX))));
  CHECK(out == list(p, -1));
}

TEST_CASE("a subset keeps the order and the settings of its members") {
  const int r = world().rank(), p = world().size();
  const auto odd = testing::fresh({.checks = coll::checks::full}).subset(r % 2 == 1);
  REQUIRE(odd.has_value() == (r % 2 == 1));
  if (odd) CHECK(coll::allgather(*odd, r) == generated(p / 2, [](int i) { return 2 * i + 1; }));
  if (odd) CHECK(odd->options().checks == coll::checks::full);
  CHECK(!world().subset(false));
}

TEST_CASE("peers from plain MPI") {
  const int r = world().rank(), p = world().size();
  int got = -7;
  coll::sendrecv(world(), r, to{coll::peer_from_mpi(r + 1 < p ? r + 1 : MPI_PROC_NULL)}, got,
                 from{coll::peer_from_mpi(r > 0 ? MPI_ANY_SOURCE : MPI_PROC_NULL)});
  CHECK(got == (r > 0 ? r - 1 : -7));
  CHECK_FAILS(argument_error, "wildcard", coll::send(world(), r, to{coll::peer_from_mpi(MPI_ANY_SOURCE)}));
  coll::barrier(world());
}

TEST_CASE("a request keeps a temporary handle alive") {
  const coll::graph_exchange<int> ring{world(), {{{right(), {0}}}, {{left(), {1}}}}};
  std::weak_ptr<list> watcher;
  const auto temporary = [&] {
    const auto storage = std::make_shared<list>(50000, 1);
    watcher = storage;
    return handle{storage};
  };
  const auto check = [&](coll::request<> pending, bool is_message = false) {
    CHECK(!watcher.expired());
    if (is_message) CHECK(coll::recv<int>(world()).data == list(50000, 1));
    pending.wait();
    CHECK(watcher.expired());
  };
  // Each is a statement of its own, so that its temporaries are gone before the check.
  coll::request<> pending = coll::isend(world(), temporary(), to{right()});
  check(std::move(pending), true);
  pending = coll::iallreduce(world(), temporary());
  check(std::move(pending));
  int other = 0;
  pending = coll::iallreduce(world(), each(temporary(), other));
  check(std::move(pending));
  pending = coll::ibroadcast(world(), each(std::vector{temporary()}), root{0});
  check(std::move(pending));
  pending = ring.start(temporary());
  check(std::move(pending));
  pending = ring.start_combine(coll::op::max, temporary());
  check(std::move(pending));
  pending = ring.start_accumulate(each(std::vector{temporary()}));
  check(std::move(pending));
}

TEST_CASE("an error from emplace names no standard header") {
  std::optional<coll::grid<1>> made;
  const std::string message =
      testing::thrown<argument_error>([&] { made.emplace(world(), coll::grid_options<1>{.dims = {-1}}); });
  CHECK(message.starts_with("grid (made by emplace or the like): dims -1"));
}

TEST_CASE("no call keeps memory of its operand's size") {
  const auto in_use = [] { return long(mallinfo2().uordblks + mallinfo2().hblkhd); };
  const int p = world().size();
  // MPI and coll set themselves up in the first round.
  for (const bool counts : {false, true}) {
    const coll::communicator plain = testing::fresh();
    list data((counts ? 5'000'000 : 50'000) / p * p, 1);
    const long before = in_use();
    coll::alltoall(plain, data, data);
    coll::allreduce(plain, coll::subview(data, coll::slice{0, coll::all, 2}), [](int a, int b) { return a | b; });
    auto arrival = coll::irecv(plain, coll::subview(data, coll::slice{0, coll::all, 2}), from{left()});
    coll::send(plain, coll::subview(data, coll::slice{1, coll::all, 2}), to{right()});
    CHECK(arrival.wait().count == data.size() / 2);
    coll::barrier(plain);
    if (counts) CHECK(in_use() - before < 18 << 20);
  }
}
