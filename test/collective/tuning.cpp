// COLL_TUNING, the loans of long moves, and inputs that ride with their sizes. Further runs force each algorithm on all
// cases of the suite.
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <coll/core/context.hpp>
#include <span>

#include "support/testing.hpp"

namespace {

using testing::generated;
using testing::world;
namespace shm = coll::detail::shm;

std::atomic<std::size_t> bytes_read_from_peers = 0;
std::atomic<bool> refuses_reads = false;

coll::communicator tuned(const char* value) {
  const char* const usual = std::getenv("COLL_TUNING");
  const std::string kept = usual != nullptr ? usual : "";
  const struct restorer {
    ~restorer() { setenv("COLL_TUNING", text.c_str(), 1); }
    const std::string& text;
  } at_end{kept};
  setenv("COLL_TUNING", value, 1);
  testing::forget_spare_memory();
  return testing::fresh({.checks = coll::checks::standard,
                         .transport = coll::transport::automatic,
                         .timeout = coll::no_timeout,
                         .ranks_per_node = world().size()});
}

const shm::team& team_of(const coll::communicator& comm) { return *coll::detail::state_of(comm)->team(); }

bool tells(const coll::communicator& comm, const std::string& part) {
  return comm.describe().find(part) != std::string::npos;
}

template <class Call>
std::uint64_t steps_in(const coll::communicator& comm, Call call) {
  const std::uint64_t before = team_of(comm).steps();
  call();
  return team_of(comm).steps() - before;
}

int value(int rank, int i) { return rank * 1000003 + i; }

void check_alltoall(const coll::communicator& comm, int n) {
  const auto in = generated(n * comm.size(), [&](int i) { return value(comm.rank(), i); });
  CHECK(coll::alltoall(comm, in) == generated(in.size(), [&](int i) { return value(i / n, comm.rank() * n + i % n); }));
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the system's are reserved
extern "C" ssize_t process_vm_readv(pid_t process, const iovec* to, unsigned long to_count, const iovec* from,
                                    unsigned long from_count, unsigned long flags) noexcept {
  if (refuses_reads) return errno = EPERM, -1;
  const ssize_t bytes = syscall(SYS_process_vm_readv, process, to, to_count, from, from_count, flags);
  if (bytes > 0 && process != getpid()) bytes_read_from_peers += bytes;
  return bytes;
}

TEST_CASE("the last entry of a tuning that holds wins, however it is typed" * testing::several_ranks_on_one_machine) {
  const std::string ranks = std::to_string(world().size()), more = std::to_string(world().size() + 1);
  const std::string table = "allreduce:flat,allreduce:ring@16384,allreduce:sliced@2097152,reduce:";
  CHECK(tells(tuned(("allreduce:two_shot@99999,allreduce:flat,allreduce:ring@16384/" + ranks +
                     ",allreduce:sliced@2097152,allreduce:butterfly@0/" + more)
                        .c_str()),
              table));
  CHECK(tells(tuned(" AllReduce : FLAT,, allreduce:ring @ 16 KiB / 2,\r\n allreduce:sliced@2M,\r\n"), table));
  CHECK(tells(tuned(world().rank() == 0 ? "scan:Sliced@0/0" : "scan:sliced"), ",scan:sliced,"));
  CHECK(tuned("").describe() == tuned(" , ").describe());
}

TEST_CASE("a bad tuning on one rank fails on all") {
  const auto on_last = [](const char* value) { return tuned(world().rank() == world().size() - 1 ? value : ""); };
  using coll::argument_error;
  CHECK_FAILS(argument_error, "COLL_TUNING has 'ring', but an entry is operation:algorithm", on_last("scan:flat,ring"));
  CHECK_FAILS(argument_error, "operations are allreduce, reduce, scan,", on_last("bcast:direct"));
  CHECK_FAILS(argument_error, "algorithms are flat, butterfly and sliced", on_last("scan:ring"));
  CHECK_FAILS(argument_error, "algorithms are buffered, streamed and direct", on_last("gather:direct;scan:flat"));
  CHECK_FAILS(argument_error, "algorithms are", on_last("allreduce:"));
  for (const char* bad : {"scan:flat@", "scan:flat@-1", "scan:flat@1.5M", "scan:flat@K", "scan:flat@99999999999G"})
    CHECK_FAILS(argument_error, "a number of bytes", on_last(bad));
  for (const char* bad : {"scan:flat@1/", "scan:flat@1/2K", "scan:flat/2@1", "scan:flat@1/99999999999999999999"})
    CHECK_FAILS(argument_error, "a number of ranks", on_last(bad));
}

TEST_CASE("tunings that differ give way to the usual one" * testing::several_ranks_on_one_machine) {
  const auto comm = tuned(world().rank() == 0 ? "allreduce:ring" : "");
  CHECK(tells(comm, "COLL_TUNING is ignored, since it differs between ranks"));
  CHECK_FALSE(tells(comm, ":ring"));
  CHECK(coll::allreduce_value(comm, 1) == comm.size());
}

TEST_CASE("each algorithm of allreduce takes its own number of meetings" * testing::several_ranks_on_one_machine) {
  const int n = 1500, p = world().size();
  using forced = std::pair<const char*, std::uint64_t>;
  for (const auto& [entry, steps] :
       {forced{"allreduce:flat", 1}, forced{"allreduce:butterfly", 3}, forced{"allreduce:sliced", 2},
        forced{"allreduce:two_shot", 2}, forced{"allreduce:ring", 2}}) {
    const auto comm = tuned(entry);
    auto data = generated(n, [&](int i) { return value(comm.rank(), i); });
    CHECK(steps_in(comm, [&] { coll::allreduce(comm, data); }) == steps);
    CHECK(data == generated(n, [&](int i) { return value(p * (p - 1) / 2, p * i); }));
  }
}

TEST_CASE("a ring starts each slice at its own rank, unless order matters" * testing::several_ranks_on_one_machine) {
  const auto comm = tuned("allreduce:ring");
  const auto first = [](int a, int) { return a; };
  std::vector<int> data(64 * comm.size(), comm.rank()), ordered = data;
  coll::allreduce(comm, data, coll::op::commutative(first));
  CHECK(data == generated(data.size(), [](int i) { return i / 64; }));
  coll::allreduce(comm, ordered, first);
  CHECK(ordered == std::vector<int>(data.size(), 0));
}

TEST_CASE("a direct move reads each part once, or falls back on all ranks" * testing::several_ranks_on_one_machine) {
  const int n = 5000;
  const auto comm = tuned("alltoall:direct");
  bytes_read_from_peers = 0;
  check_alltoall(comm, n);
  if (tells(comm, "refused")) MESSAGE("skipped the count of bytes: the system forbids process_vm_readv");
  else CHECK(bytes_read_from_peers == n * sizeof(int) * (comm.size() - 1));

  refuses_reads = comm.rank() == 1;
  check_alltoall(comm, n);
  refuses_reads = false;
  CHECK(tells(comm, "the system has refused process_vm_readv"));
  bytes_read_from_peers = 0;
  check_alltoall(comm, n);
  CHECK(bytes_read_from_peers == 0);
}

TEST_CASE("one rank that works in place keeps all from lending" * testing::several_ranks_on_one_machine) {
  const int n = 5000;
  const auto comm = tuned("alltoall:direct");
  auto in = generated(n * comm.size(), [&](int i) { return value(comm.rank(), i); }), apart = in;
  auto& out = comm.rank() == 1 ? in : apart;
  coll::alltoall(comm, in, out);
  CHECK(out == generated(in.size(), [&](int i) { return value(i / n, comm.rank() * n + i % n); }));
}

TEST_CASE("shared buffers are read where they are, by any receiver" * testing::several_ranks_on_one_machine) {
  const auto comm = tuned("scatter:buffered,alltoall:buffered");
  const int me = comm.rank(), p = comm.size(), n = 3000;
  const auto is_unstaged = [&] { return team_of(comm).has_heard(shm::notice::shares); };
  coll::shared_buffer<int> in{comm, n * p};
  for (int i = 0; i != n * p; ++i) in[i] = value(me, i);
  const auto own_part = generated(n, [&](int i) { return value(0, me * n + i); });

  std::vector<int> out(n);
  coll::scatter(comm, std::span{in}.first(me == 0 ? n * p : 0), out, coll::root{0});
  CHECK(is_unstaged());
  CHECK(out == own_part);

  // Rank 0 sends long parts, rank 1 nothing, and the others a little.
  const auto count = [&](int sender) { return sender == 0 ? n : sender == 1 ? 0 : 2; };
  const auto got = coll::alltoallv(comm, std::span{in}.first(count(me) * p), std::vector<int>(p, count(me))).data;
  CHECK(is_unstaged());
  std::vector<int> expected;
  for (int sender = 0; sender != p; ++sender)
    for (int i = 0; i != count(sender); ++i) expected.push_back(value(sender, me * count(sender) + i));
  CHECK(got == expected);

  for (const bool refuses : {false, true}) {
    if (me == 1) in = {};
    refuses_reads = refuses;
    CHECK(coll::scatter(comm, in, coll::root{0}) == own_part);
    refuses_reads = false;
  }
}

TEST_CASE("short inputs take one step with their sizes" * testing::several_ranks_on_one_machine) {
  const auto comm = tuned("allreduce:flat,alltoall:buffered");
  const int p = comm.size();
  const coll::root last{p - 1};
  const coll::axis columns{1};
  const std::vector<int> counts(p, 2);
  std::vector<int> part(2), all(2 * p), more(2 * p);
  const auto narrow = coll::as_view(part, 2, 1), wide = coll::as_view(all, 2, p);
  CHECK(steps_in(comm, [&] { coll::gatherv(comm, part, all, counts, last); }) == 1);
  CHECK(steps_in(comm, [&] { (void)coll::allgatherv(comm, part); }) == 1);
  CHECK(steps_in(comm, [&] { coll::scatterv(comm, all, part, counts, last); }) == 1);
  CHECK(steps_in(comm, [&] { (void)coll::scatter(comm, all, last); }) == 1);
  CHECK(steps_in(comm, [&] { coll::alltoallv(comm, all, more, counts, counts); }) == 1);
  CHECK(steps_in(comm, [&] { (void)coll::alltoallv(comm, all, counts); }) == 1);
  CHECK(steps_in(comm, [&] { coll::allgather(comm, narrow, wide, columns); }) == 1);
  CHECK(steps_in(comm, [&] { coll::scatter(comm, wide, narrow, last, columns); }) == 1);
  CHECK(steps_in(comm, [&] { coll::reduce_scatter(comm, wide, narrow, columns); }) == 1);
  CHECK(steps_in(comm, [&] { (void)coll::alltoall(comm, wide, coll::split_axis{1}, coll::join_axis{0}); }) == 1);
  const std::vector<int> uneven(comm.rank() == 0 ? 1000 : 1, comm.rank());
  CHECK(steps_in(comm, [&] { CHECK(coll::allgatherv(comm, uneven).data.back() == p - 1); }) == 2);
}

TEST_CASE("wrong receive counts whose errors cancel are found" * testing::several_ranks_on_one_machine) {
  const auto comm = tuned("");
  std::vector<int> counts(comm.size(), 2), expected = counts, in(2 * comm.size(), 1);
  if (comm.rank() < 2) expected[1 - comm.rank()] += comm.rank() == 0 ? 1 : -1;
  std::vector<int> out(in.size() + expected[0] + expected[1] - 4);
  CHECK_FAILS(coll::mismatch_error, "whose receive counts have", coll::alltoallv(comm, in, out, counts, expected));
  CHECK(out == std::vector<int>(out.size()));
}
