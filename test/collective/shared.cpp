// Collectives on shared buffers: alone, in parts, beside ordinary buffers, and when they fail.
#include <sys/resource.h>

#include <span>
#include <stdexcept>

#include "support/testing.hpp"

namespace {

using testing::flat;
using testing::generated;
using buffer = coll::shared_buffer<unsigned>;

unsigned value(int rank, int i) { return (rank + 1) * 1000003U + i * 7U; }

unsigned sum_of_first(int ranks, int i) {
  unsigned total = 0;
  for (int rank = 0; rank != ranks; ++rank) total += value(rank, i);
  return total;
}

std::span<unsigned> filled(std::span<unsigned> data, int rank) {
  for (std::size_t i = 0; i != data.size(); ++i) data[i] = value(rank, int(i));
  return data;
}

bool can_share(const coll::communicator& comm) {
  return comm.uses_shared_memory() && comm.size() > 1 && comm.options().timeout->count() > 1e9;
}

/// Every collective from `in` to `out`, which are `n` times the number of ranks long.
void check_collectives(const coll::communicator& comm, std::span<unsigned> in, std::span<unsigned> out, int n) {
  const int me = comm.rank(), ranks = comm.size(), all = n * ranks;
  const coll::root last{ranks - 1};
  const auto sums = [&](int count) { return generated(all, [&](int i) { return sum_of_first(count, i); }); };
  const auto joined = generated(all, [&](int i) { return value(i / n, i % n); });

  coll::allreduce(comm, filled(in, me), out);
  CHECK(flat(out) == sums(ranks));
  CHECK(flat(in) == generated(all, [&](int i) { return value(me, i); }));
  coll::allreduce(comm, in);
  CHECK(flat(in) == sums(ranks));
  coll::scan(comm, filled(in, me));
  CHECK(flat(in) == sums(me + 1));
  coll::exscan(comm, filled(in, me), 0U);
  CHECK(flat(in) == sums(me));
  coll::reduce(comm, filled(in, me), filled(out, 0), last);
  CHECK(flat(out) == sums(me == ranks - 1 ? ranks : 1));
  coll::reduce(comm, in, in.first(me == ranks - 1 ? all : 0), last);
  CHECK(flat(in) == generated(all, [&](int i) { return me == ranks - 1 ? sum_of_first(ranks, i) : value(me, i); }));
  coll::reduce_scatter(comm, filled(in, me), out.first(n));
  CHECK(flat(out.first(n)) == generated(n, [&](int i) { return sum_of_first(ranks, me * n + i); }));
  coll::alltoall(comm, in, out);
  CHECK(flat(out) == generated(all, [&](int i) { return value(i / n, me * n + i % n); }));
  coll::allgather(comm, in.first(n), out);
  CHECK(flat(out) == joined);
  coll::gather(comm, in.first(n), filled(out, 0), last);
  CHECK(flat(out) == (me == ranks - 1 ? joined : sums(1)));
  coll::scatter(comm, in, out.first(n), last);
  CHECK(flat(out.first(n)) == generated(n, [&](int i) { return value(ranks - 1, me * n + i); }));
  coll::broadcast(comm, in, last);
  CHECK(flat(in) == generated(all, [&](int i) { return value(ranks - 1, i); }));
}

}  // namespace

TEST_CASE("a shared buffer starts as zeros, of each rank's own size") {
  const coll::communicator& comm = testing::world();
  buffer data{comm, comm.rank() == 1 ? 0 : 3000 + 5000 * comm.rank()};
  CHECK(data.is_shared() == can_share(comm));
  CHECK(flat(data) == std::vector<unsigned>(comm.rank() == 1 ? 0 : 3000 + 5000 * comm.rank()));
  CHECK(buffer{comm, 0}.empty());

  buffer uneven{comm, 700 + comm.rank()};
  std::vector<unsigned> expected;
  for (int rank = 0; rank != comm.size(); ++rank)
    for (int i = 0; i != 700 + rank; ++i) expected.push_back(value(rank, i));
  CHECK(coll::allgatherv(comm, filled(uneven, comm.rank())).data == expected);
}

TEST_CASE("collectives take shared buffers, parts of them, and any mix with others") {
  for (const coll::communicator& comm : testing::usual_and_shrunk()) {
    for (const int n : {3, 777}) {
      const int all = n * comm.size();
      buffer first{comm, 2 * all + 9}, second{comm, all};
      std::vector<unsigned> ordinary(all);
      const std::span<unsigned> head{first.data(), std::size_t(all)}, tail{first.end() - all, std::size_t(all)};
      const bool is_odd = comm.rank() % 2 == 1;
      check_collectives(comm, head, second, n);
      check_collectives(comm, tail, head, n);
      check_collectives(comm, head, ordinary, n);
      check_collectives(comm, is_odd ? std::span{ordinary} : head, second, n);
      check_collectives(comm, is_odd ? std::span{second} : head, tail, n);
      check_collectives(comm, is_odd ? tail : head, second, n);
    }
  }
}

TEST_CASE("a shared buffer is an ordinary one for other communicators, messages and requests") {
  const coll::communicator& comm = testing::world();
  const int me = comm.rank(), ranks = comm.size();
  buffer data{comm, 2000}, other{comm, 2000};
  const auto sums = generated(2000, [&](int i) { return sum_of_first(ranks, i); });
  coll::allreduce(testing::fresh(), filled(data, me));
  CHECK(flat(data) == sums);
  coll::sendrecv(comm, filled(data, me), coll::to{(me + 1) % ranks}, other, coll::from{(me + ranks - 1) % ranks});
  CHECK(flat(other) == generated(2000, [&](int i) { return value((me + ranks - 1) % ranks, i); }));
  const buffer handed_back = coll::iallreduce(comm, std::move(data)).wait();
  CHECK(flat(handed_back) == sums);
}

TEST_CASE("ranks drop shared buffers when they like, and may keep them longer than the communicator") {
  buffer kept;
  {
    const coll::communicator comm = testing::fresh();
    buffer early{comm, 2000};
    kept = buffer{comm, 2000};
    if (comm.rank() == 0) early = {};
    coll::allreduce(comm, filled(comm.rank() == 0 ? kept : early, comm.rank()));
    coll::allreduce(comm, filled(kept, comm.rank()));
  }
  CHECK(flat(kept) == generated(2000, [&](int i) { return sum_of_first(testing::world().size(), i); }));
}

TEST_CASE("one rank's shortage of shared memory gives all ranks ordinary memory") {
  const coll::communicator& comm = testing::world();
  for (const int poor : {0, comm.size() - 1}) {
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit low{4096, usual.rlim_max};
    if (comm.rank() == poor) setrlimit(RLIMIT_FSIZE, &low);
    buffer data{comm, 5000};
    setrlimit(RLIMIT_FSIZE, &usual);
    CHECK_FALSE(data.is_shared());
    coll::allreduce(comm, filled(data, comm.rank()));
    CHECK(flat(data) == generated(5000, [&](int i) { return sum_of_first(comm.size(), i); }));
  }
}

TEST_CASE("mistakes with shared buffers are errors on all ranks" * testing::several_ranks) {
  const coll::communicator comm = testing::fresh();
  const bool is_first = comm.rank() == 0;
  CHECK_FAILS(coll::argument_error, "negative", buffer{comm, is_first ? -1 : 1});
  CHECK_FAILS(coll::argument_error, "overflows", buffer{comm, is_first ? SIZE_MAX : 1});
  CHECK_FAILS(coll::mismatch_error, "element type",
              is_first ? buffer{comm, 1}.size() : coll::shared_buffer<float>{comm, 1}.size());
  if (!testing::shares_errors(comm)) return;
  buffer data{comm, 5000};
  const auto before = flat(filled(data, comm.rank()));
  for (const int other_length : {2, 4999})
    CHECK_FAILS(coll::mismatch_error, "length",
                coll::allreduce(comm, std::span{data}.first(is_first ? 5000 : other_length)));
  CHECK_FAILS(coll::argument_error, "root", coll::broadcast(comm, data, coll::root{is_first ? -1 : 0}));
  CHECK(flat(data) == before);
  CHECK(coll::allreduce_value(comm, 1) == comm.size());
}

TEST_CASE("a reduction that throws on one rank of a shared buffer fails on all" * testing::several_ranks) {
  const coll::communicator comm = testing::fresh();
  buffer data{comm, 5000};
  data[4999] = 1;
  const auto fussy = [](unsigned a, unsigned b) { return b == 1 ? throw std::runtime_error("a one") : a + b; };
  CHECK_THROWS_AS(coll::allreduce(comm, data, fussy), std::runtime_error);
}

TEST_CASE("no rank writes to a shared buffer whose call has thrown" * testing::several_ranks) {
  const coll::communicator comm = testing::fresh();
  buffer data{comm, 3000};
  if (!data.is_shared()) return;
  bool is_late = true;
  const auto slow_or_failing = [&](unsigned, unsigned) {
    if (comm.rank() == 0) throw std::runtime_error("the first rank fails");
    if (std::exchange(is_late, false)) usleep(20000 * (comm.rank() % 3));
    return 1U;
  };
  CHECK_THROWS_AS(coll::allreduce(comm, data, slow_or_failing), std::runtime_error);
  const auto at_the_throw = flat(data);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(flat(data) == at_the_throw);
}

TEST_CASE("a shared buffer constructs and aligns its elements, whichever memory it gets") {
  struct seven {
    int value = 7;
  };
  struct alignas(16384) page {
    int value;
  };
  CHECK(coll::shared_buffer<seven>{testing::world(), 3}[2].value == 7);
  CHECK(std::uintptr_t(coll::shared_buffer<page>{testing::world(), 1}.data()) % alignof(page) == 0);
}
