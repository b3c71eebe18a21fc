// Bad arguments and ranks that disagree: who learns of it, what the message says, and what is left afterwards.
#include <map>
#include <span>

#include "coll/backend/shm/roster.hpp"
#include "coll/core/report.hpp"
#include "support/testing.hpp"

using coll::argument_error, coll::axis, coll::mismatch_error, coll::root;
using testing::fresh, testing::world;

namespace {

using matrix = coll::tensor<int, coll::dims<2>>;
using list = std::vector<int>;

const coll::communicator_options on_node{coll::checks::standard, coll::transport::automatic, coll::no_timeout, 1000};

// Where all ranks learn of every mistake.
std::vector<coll::communicator> checked() {
  return {fresh(on_node), testing::shrunk(on_node), fresh({coll::checks::full, coll::transport::mpi})};
}

bool is_odd_one() { return world().rank() == world().size() - 1; }
bool works(const coll::communicator& comm) { return coll::allreduce_value(comm, 1) == comm.size(); }

}  // namespace

TEST_CASE("one rank's bad argument is thrown on all, with buffers unchanged") {
  const int p = world().size();
  const bool odd = is_odd_one();
  for (const coll::communicator& comm : checked()) {
    list data(4 * p, 1), out(4 * p, 2), part(4, 3);
    const auto some = [&](list& values, int fewer) {
      return std::span{values}.first(values.size() - (odd ? fewer : 0));
    };
    const std::string message = "broadcast at " __FILE__ ":" + std::to_string(__LINE__ + 1) + ": root -1 is not a rank";
    CHECK_FAILS(argument_error, message, coll::broadcast(comm, data, root{odd ? -1 : 0}));
    CHECK_FAILS(argument_error, "(on rank " + std::to_string(p - 1) + ")", coll::reduce(comm, data, root{odd ? p : 0}));
    CHECK_FAILS(argument_error, "the output has", coll::allreduce(comm, data, some(out, 1)));
    CHECK_FAILS(argument_error, "the output has", coll::allgather(comm, part, some(out, 1)));
    CHECK_FAILS(argument_error, "the output has", coll::gather(comm, part, some(out, 1), root{p - 1}));
    CHECK_FAILS(argument_error, "the output has", coll::scatter(comm, data, some(part, 1), root{p - 1}));
    CHECK_FAILS(argument_error, "the output has 3 elements, but the result has 4",
                coll::reduce_scatter(comm, data, some(part, 1)));
    CHECK_FAILS(argument_error, "overlap",
                coll::scan(comm, std::span{data}.first(2), std::span{data}.subspan(odd ? 1 : 2, 2)));
    CHECK_FAILS(argument_error, "buffers 0 and 1 overlap", coll::allreduce(comm, coll::each(data, odd ? data : out)));
    CHECK_FAILS(argument_error, "shape 4 x 1, but the result has shape 2 x 2",
                coll::allreduce(comm, matrix{2, 2}, odd ? coll::as_view(part, 4, 1) : coll::as_view(part, 2, 2)));
    CHECK_FAILS(argument_error, "make its elements overlap",
                coll::allreduce(comm, coll::view<int, coll::dims<1>>{data.data(), coll::dims<1>{2}, {odd ? 0 : 1}}));
    CHECK_FAILS(argument_error, "null address",
                coll::allreduce(comm, coll::view<int, coll::shape<2>>{odd ? nullptr : data.data(), {}}));
    if (p > 1) CHECK_FAILS(argument_error, "do not divide", (void)coll::alltoall(comm, some(data, 1)));
    CHECK(std::tuple{data, out, part} == std::tuple{list(4 * p, 1), list(4 * p, 2), list(4, 3)});
    CHECK(works(comm));
  }
}

TEST_CASE("ranks that differ in length, type, reduction, root or operation all throw" * testing::several_ranks) {
  const int p = world().size();
  const bool odd = is_odd_one();
  const std::string others = p == 2 ? "rank 0" : "ranks 0-" + std::to_string(p - 2);
  for (const coll::communicator& comm : checked())
    for (const int n : {0, 11, 70000}) {
      list data(n, 1), longer(odd ? n + 50000 : n, 1), counts(p, n), room(n * p);
      std::vector<float> floats(n);
      CHECK_FAILS(mismatch_error,
                  "ranks disagree on length: " + std::to_string(n) + " (" + others + "), " + std::to_string(n + 50000) +
                      " (rank " + std::to_string(p - 1) + ")",
                  coll::allreduce(comm, longer));
      CHECK_FAILS(mismatch_error, "length", (void)coll::allgather(comm, longer));
      CHECK_FAILS(mismatch_error, "length", coll::broadcast(comm, longer, root{0}));
      CHECK_FAILS(mismatch_error, "type: int32_t (" + others + "), float",
                  odd ? coll::scan(comm, floats) : coll::scan(comm, data));
      CHECK_FAILS(mismatch_error, "reduction: sum",
                  odd ? coll::allreduce(comm, data, coll::op::max) : coll::allreduce(comm, data));
      CHECK_FAILS(mismatch_error, "root: 0", coll::reduce(comm, data, root{odd ? 1 : 0}));
      CHECK_FAILS(mismatch_error, "barrier at mistakes.cpp",
                  odd ? coll::barrier(comm) : (void)coll::allgatherv(comm, data));
      CHECK_FAILS(
          mismatch_error, "counts",
          odd ? coll::allreduce(comm, coll::each(data, counts)) : coll::allreduce(comm, coll::each(counts, data)));
      CHECK_FAILS(mismatch_error, "the root's counts have", (void)coll::gatherv(comm, longer, counts, root{0}));
      CHECK_FAILS(mismatch_error, "the root's counts have", coll::scatterv(comm, room, longer, counts, root{0}));
      list expected = counts;
      expected[0] += odd ? 1 : 0;
      CHECK_FAILS(mismatch_error, "whose receive counts have", (void)coll::alltoallv(comm, room, counts, expected));
      CHECK(std::pair{data, longer} == std::pair{list(n, 1), list(longer.size(), 1)});
      CHECK(works(comm));
    }
}

TEST_CASE("where ranks exchange sizes, all learn of a bad shape, axis or count under any setting") {
  const int p = world().size();
  const bool odd = is_odd_one();
  const coll::communicator& comm = world();
  const matrix x{2, 3};
  matrix out{2, 3 * p + (odd ? 1 : 0)}, share{2, odd ? 4 : 0}, tall{odd ? 3 : 2, 3 * p};
  CHECK_FAILS(argument_error, "axis -3 is out of range for shape 2 x 3",
              (void)coll::allgather(comm, x, axis{odd ? -3 : 0}));
  CHECK_FAILS(argument_error, "axis 2", (void)coll::iscatter(comm, x, root{0}, axis{odd ? 2 : 0}).wait());
  CHECK_FAILS(argument_error, "but the result has shape 2 x " + std::to_string(3 * p),
              coll::allgather(comm, x, out, axis{1}));
  CHECK_FAILS(argument_error, "may differ only on axis 1", coll::igather(comm, x, tall, root{p - 1}, axis{1}).wait());
  CHECK_FAILS(mismatch_error, "add up to shape 2 x 4, but the input has shape 2 x 3",
              coll::reduce_scatter(comm, x, share, axis{1}));
  CHECK_FAILS(mismatch_error, "add up to shape 2 x 4", coll::scatter(comm, x, share, root{0}, axis{1}));
  CHECK_FAILS(argument_error, "both split and joined",
              (void)coll::alltoall(comm, x, coll::split_axis{0}, coll::join_axis{odd ? -2 : 1}));
  list counts(p, 1), items(p);
  counts[0] = odd ? -1 : 1;
  CHECK_FAILS(argument_error, "-1 for rank 0, which is negative", (void)coll::alltoallv(comm, items, counts));
  counts[0] = odd ? 2 : 1;
  CHECK_FAILS(argument_error, "add up to " + std::to_string(p + 1), (void)coll::ialltoallv(comm, items, counts).wait());
  CHECK_FAILS(argument_error, "add up to", (void)coll::scatterv(comm, items, counts, root{p - 1}));
  CHECK_FAILS(argument_error, "there are 0 counts", (void)coll::scatterv(comm, items, list{}, root{0}));
  CHECK_FAILS(argument_error, "destination -1",
              (void)coll::sparse_alltoall(comm, std::map<int, int>{{odd ? -1 : 0, 5}}));
  if (p > 1) {
    CHECK_FAILS(mismatch_error, "5 x 3 (rank " + std::to_string(p - 1),
                (void)coll::allgather(comm, matrix{odd ? 5 : 2, 3}, axis{1}));
    CHECK_FAILS(mismatch_error, "axis: 0", (void)coll::iallgather(comm, x, axis{odd ? 1 : 0}).wait());
    CHECK_FAILS(mismatch_error, "element type",
                odd ? (void)coll::allgatherv(comm, 1.0F) : (void)coll::allgatherv(comm, 1));
  }
  CHECK(works(comm));
}

TEST_CASE("under full checks, non-blocking calls agree too" * testing::several_ranks) {
  const auto comm = fresh({.checks = coll::checks::full});
  list data(is_odd_one() ? 2 : 3, 1);
  auto wrong = coll::iallreduce(comm, data);
  auto right = coll::iallreduce(comm, 1);
  CHECK(right.wait() == comm.size());
  CHECK_FAILS(mismatch_error, "length", wrong.wait());
  CHECK_FAILS(mismatch_error, "ibarrier", is_odd_one() ? coll::ibarrier(comm).wait() : coll::barrier(comm));
  CHECK(data == list(data.size(), 1));
  CHECK(works(comm));
}

TEST_CASE("an error that only this rank knows of breaks the communicator" * testing::several_ranks) {
  const auto comm = fresh({coll::checks::standard, coll::transport::mpi});
  int value = 0;
  CHECK_FAILS(argument_error, "root 99", coll::broadcast(comm, value, root{99}));
  CHECK_FAILS(coll::error, "broken, since an earlier call failed: broadcast", coll::barrier(comm));
  CHECK_FAILS(coll::error, "broken", coll::send(comm, value, coll::to{0}));
}

TEST_CASE("a message about a thousand ranks stays short") {
  namespace detail = coll::detail;
  const detail::call_site site{"allreduce", std::source_location::current()};
  auto reports = testing::generated(
      1000, [&](int rank) { return detail::report_of({.length = std::size_t(rank % 2 == 0 ? 8 : rank)}, site); });
  const auto verdict = [&] { return testing::thrown<coll::error>([&] { detail::explain(reports, site); }); };
  CHECK(verdict().find("8 (ranks 0, 2, 4") != std::string::npos);
  CHECK(verdict().size() - site.label().size() < 200);
  for (int rank = 1; rank < 1000; rank += 2) reports[rank].local_error.assign("a bad root");
  CHECK(verdict() == "a bad root (on ranks 1, 3, 5, 7, 9, 11, 13 and 493 more)");

  // Every other rank has reached the call.
  std::vector<detail::shm::roster_entry> entries(1000);
  const auto member = [&](std::size_t rank) {
    return detail::shm::roster{reinterpret_cast<std::byte*>(entries.data()), sizeof entries[0], rank, entries.size()};
  };
  for (std::size_t rank = 2; rank < 1000; rank += 2) member(rank).announce(site);
  auto first = member(0);
  first.announce(site);
  CHECK(first.missing(1).starts_with("ranks 1, 3, 5, 7, 9, 11, 13 and 493 more; the last call of rank 1 was"));
  CHECK(first.missing(1).size() < 300);
}
