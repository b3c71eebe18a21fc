// A rank's own slice in place, one buffer for each rank, and alltoallv along an axis.
#include <sys/mman.h>
#include <unistd.h>

#include <list>

#include "shards/trials.hpp"

using namespace testing;
using coll::argument_error, coll::axis, coll::mismatch_error, coll::parts, coll::root;

namespace {

using ints = std::vector<int>;
using lists = std::vector<ints>;
using matrix = coll::tensor<int, coll::dims<2>>;

ints sequence(int first, std::size_t count) {
  return generated(count, [&](int i) { return first + i; });
}

std::span<int> slice(std::span<int> whole, std::size_t start, std::size_t count) { return whole.subspan(start, count); }

auto columns(matrix& whole, int start, int count) {
  return coll::view<int, coll::dims<2>>{
      whole.data() + start, coll::dims<2>{whole.extent(0), count}, {std::ptrdiff_t(whole.extent(1)), 1}};
}

/// Pages on which any write ends the job, while it lives.
class read_only {
 public:
  explicit read_only(std::span<int> pages) : pages_(pages) { protect(PROT_READ); }
  read_only(const read_only&) = delete;
  read_only& operator=(const read_only&) = delete;
  ~read_only() { protect(PROT_READ | PROT_WRITE); }

 private:
  void protect(int rights) const { CHECK(mprotect(pages_.data(), pages_.size_bytes(), rights) == 0); }

  std::span<int> pages_;
};

}  // namespace

TEST_CASE("slices, parts and rows agree with the model") {
  shards::words held;
  const shards::memory on_host{[&](const shards::words& values) { return (held = values).data(); },
                               [&] { return held; }, [](const coll::any_view& elements) { return elements; }};
  for (const coll::communicator& comm : usual_and_shrunk()) shards::run_trials(comm, on_host, 120);
}

TEST_CASE("a sharded step works in place, short or long, in ordinary and in shared memory") {
  const coll::communicator& comm = world();
  const int r = comm.rank(), p = comm.size();
  for (const int n : {1, 3, 70'001}) {
    ints ordinary(n * p);
    coll::shared_buffer<int> shared{comm, n * p};
    for (const std::span<int> whole : {std::span{ordinary}, std::span{shared.data(), shared.size()}}) {
      const std::span mine = slice(whole, r * n, n);
      std::iota(whole.begin(), whole.end(), 0);
      coll::reduce_scatter(comm, whole, mine);
      CHECK(flat(whole) == generated(n * p, [&](int i) { return i / n == r ? i * p : i; }));
      coll::allgather(comm, mine, whole);
      CHECK(flat(whole) == generated(n * p, [&](int i) { return i * p; }));
      coll::ireduce_scatter(comm, whole, mine, [](int a, int b) { return a + b; }).wait();
      CHECK(flat(whole) == generated(n * p, [&](int i) { return i / n == r ? i * p * p : i * p; }));
      coll::allgatherv(comm, mine, whole, ints(p, n));
      CHECK(flat(whole) == generated(n * p, [&](int i) { return i * p * p; }));
    }
  }
}

TEST_CASE("a slice that is in place is not written") {
  const auto page = std::size_t(sysconf(_SC_PAGESIZE)) / sizeof(int);
  for (const coll::communicator& comm : usual_and_shrunk()) {
    const int r = comm.rank(), p = comm.size();
    const root at{p - 1};
    const std::size_t n = comm.size() == 2 ? 40 * page : page;
    ints storage(n * p + page);
    const std::span whole = slice(storage, (0 - std::uintptr_t(storage.data())) / sizeof(int) % page, n * p);
    const std::span mine = slice(whole, r * n, n);
    const auto heads = generated(p, [&](int q) { return slice(whole, q * n, 3); });
    const auto grid = coll::as_view(whole, p, n);
    const auto row = coll::as_view(mine, 1, n);
    // Off the root, the output of a scatter is written.
    ints other(n);
    const std::span<int> share = r == p - 1 ? mine : other;
    const std::function<void()> calls[]{[&] { coll::allgather(comm, mine, whole); },
                                        [&] { coll::iallgather(comm, row, grid, axis{0}).wait(); },
                                        [&] { coll::allgather(comm, heads[r], parts(heads)); },
                                        [&] { coll::gather(comm, mine, whole, at); },
                                        [&] { coll::gather(comm, heads[r], parts(heads), at); },
                                        [&] { coll::scatter(comm, whole, share, at); },
                                        [&] { coll::scatter(comm, parts(heads), share.first(3), at); }};
    for (const auto& call : calls) {
      call();
      // MPI's own algorithms may pass a slice through other memory.
      if (comm.last_path() == coll::path::mpi) continue;
      const read_only guard{mine};
      call();
    }
  }
}

TEST_CASE("any other overlap is an error on all ranks, and changes nothing") {
  const coll::communicator comm = shares_errors(world()) ? world() : fresh({.checks = coll::checks::full});
  const int r = comm.rank(), p = comm.size(), n = 4;
  const bool is_odd = r == p - 1;
  const root at{p - 1};
  ints memory = sequence(100 * r, n * p + 1);
  const std::span whole = slice(memory, 0, n * p);
  const ints counts(p, n);
  for (const int start : {r * n + 1, p > 1 ? 0 : 1}) {
    const std::span mine = slice(memory, is_odd ? start : r * n, n);
    CHECK_FAILS(argument_error, "the input is not this rank's own slice", coll::allgather(comm, mine, whole));
    CHECK_FAILS(argument_error, "the input is not this rank's own slice", coll::gatherv(comm, mine, whole, counts, at));
    CHECK_FAILS(argument_error, "the output is not this rank's own slice", coll::scatter(comm, whole, mine, at));
    CHECK_FAILS(argument_error, "the output is not this rank's own slice",
                coll::scatterv(comm, whole, mine, counts, at));
    CHECK_FAILS(argument_error, "the output is not this rank's own slice", coll::reduce_scatter(comm, whole, mine));
  }
  const coll::view<int, coll::dims<1>> backwards{&whole[r * n + n - 1], coll::dims<1>{n}, {-1}};
  CHECK_FAILS(argument_error, "overlap", coll::allgather(comm, backwards, whole));
  // The results would change the other ranks' operands.
  const coll::view<int, coll::dims<2>> repeated{whole.data(), coll::dims<2>{p, n}, {0, 1}};
  if (p > 1) CHECK_FAILS(argument_error, "overlap", coll::reduce_scatter(comm, repeated, whole.first(n)));
  CHECK(memory == sequence(100 * r, n * p + 1));
}

TEST_CASE("along an axis, all ranks learn of a slice in the wrong place" * several_ranks) {
  for (const coll::communicator& comm : usual_and_shrunk()) {
    const int r = comm.rank(), p = comm.size();
    const root at{p - 1};
    matrix whole{3, 2 * p};
    std::iota(whole.begin(), whole.end(), 100 * r);
    for (const int start : {0, 2 * r - 1}) {
      const auto mine = columns(whole, r == p - 1 ? start : 2 * r, 2);
      const std::string cause = "begins at " + std::to_string(2 * p - 2);
      for (const bool starts : {false, true}) {
        CHECK_FAILS(argument_error, cause, EITHER(allgather, mine, whole, axis{1}));
        CHECK_FAILS(argument_error, cause, EITHER(gather, mine, whole, at, axis{1}));
        CHECK_FAILS(argument_error, cause, EITHER(scatter, whole, mine, at, axis{1}));
        CHECK_FAILS(argument_error, cause, EITHER(reduce_scatter, whole, mine, axis{1}));
      }
    }
    const auto dense = coll::as_view(slice({whole.data(), whole.size()}, 0, 6), 3, 2);
    CHECK_FAILS(argument_error, "own slice",
                coll::allgather(comm, r == 0 ? dense : columns(whole, 2 * r, 2), whole, axis{1}));
    CHECK(flat(whole) == sequence(100 * r, whole.size()));
  }
}

TEST_CASE("parts come from any range of buffers, and results may be returned") {
  const coll::communicator& comm = world();
  const int r = comm.rank(), p = comm.size();
  for (const int unit : {2, 20'000}) {
    const lists given = generated(p, [&](int q) { return sequence(q + r, q * unit); });
    const ints sums = generated(r * unit, [&](int i) { return (i + r) * p + p * (p - 1) / 2; });
    CHECK(coll::reduce_scatter(comm, parts(given)) == sums);
    CHECK(coll::ireduce_scatter(comm, parts(given), [](int a, int b) { return a + b; }).wait() == sums);
    CHECK(coll::scatter(comm, parts(given), root{0}) == sequence(r, r * unit));
    CHECK(coll::iscatter(comm, parts(given), ints(r * unit), root{0}).wait() == sequence(r, r * unit));
    std::list<ints> joined(given.begin(), given.end());
    coll::iallgather(comm, sequence(7 * r, r * unit), parts(joined)).wait();
    CHECK(lists(joined.begin(), joined.end()) == generated(p, [&](int q) { return sequence(7 * q, q * unit); }));
  }
  // Parts that are read may be one buffer, and a view without a dtype is an empty part.
  ints same = sequence(r, 2), got(2);
  coll::scatter(comm, parts(std::vector(p, std::span{same})), got, root{p - 1});
  CHECK(got == sequence(p - 1, 2));
  std::vector<coll::any_view> sparse(p);
  sparse.back() = {same.data(), coll::dtype::int32, {2}};
  coll::reduce_scatter(comm, parts(sparse), std::span{got}.first(r == p - 1 ? 2 : 0), coll::op::min);
  CHECK(got == sequence(r == p - 1 ? 0 : p - 1, 2));
}

TEST_CASE("parts that do not fit are an error on all ranks, and change nothing") {
  const coll::communicator comm = shares_errors(world()) ? world() : fresh({.checks = coll::checks::full});
  const int r = comm.rank(), p = comm.size();
  const bool is_odd = r == p - 1;
  const root at{p - 1};
  ints memory = sequence(0, 4 * p + 4), mine{1, 2};
  using spans = std::vector<std::span<int>>;
  const spans right = generated(p, [&](int q) { return slice(memory, 2 * q, 2); });
  const spans others = generated(p, [&](int q) { return slice(memory, 2 * (p + q), 2); });
  const auto changed = [&](std::span<int> first) {
    spans list = right;
    if (is_odd) list[0] = first;
    return parts(list);
  };
  const auto fewer = parts(std::span{right}.first(is_odd ? p - 1 : p));
  const std::string too_few = std::to_string(p - 1) + " parts for " + std::to_string(p) + " ranks";
  CHECK_FAILS(argument_error, too_few, coll::allgather(comm, mine, fewer));
  CHECK_FAILS(argument_error, too_few, coll::gather(comm, mine, fewer, at));
  CHECK_FAILS(argument_error, too_few, coll::scatter(comm, fewer, mine, at));
  CHECK_FAILS(argument_error, too_few, coll::reduce_scatter(comm, fewer, mine));
  CHECK_FAILS(argument_error, too_few, coll::alltoall(comm, parts(others), fewer));
  CHECK_FAILS(argument_error, "the parts have 2 elements for rank",
              coll::allgather(comm, std::span{mine}.first(1), parts(right)));
  CHECK_FAILS(argument_error, "overlap", coll::allgather(comm, slice(memory, 2 * r + 1, 2), parts(right)));
  CHECK_FAILS(argument_error, "overlap", coll::reduce_scatter(comm, parts(right), slice(memory, 2 * r + 1, 2)));
  CHECK_FAILS(argument_error, "overlap", coll::alltoall(comm, slice(memory, 1, 2 * p), parts(right)));

  auto untyped = generated(p, [&](int q) { return coll::any_view{right[q].data(), coll::dtype::int32, {2}}; });
  std::vector<float> floats(2);
  CHECK_FAILS(argument_error, "the input holds float, but the output int32_t",
              coll::allgather(comm, floats, parts(untyped)));
  if (is_odd) untyped[0] = {std::as_const(memory).data(), coll::dtype::int32, {2}};
  CHECK_FAILS(argument_error, "pointer to const", coll::allgather(comm, mine, parts(untyped)));
  if (p > 1) {
    if (is_odd) untyped[1] = {right[1].data(), coll::dtype::float32, {2}};
    CHECK_FAILS(argument_error, "part 1 of the input holds float", coll::reduce_scatter(comm, parts(untyped), mine));
    const auto shorter = changed(right[0].first(1));
    CHECK_FAILS(mismatch_error, "disagree on counts: 2 2", coll::allgather(comm, mine, shorter));
    CHECK_FAILS(mismatch_error, "disagree on counts", coll::reduce_scatter(comm, shorter, mine));
    CHECK_FAILS(mismatch_error, "parts have 1 elements for rank 0", coll::gather(comm, mine, shorter, at));
    CHECK_FAILS(mismatch_error, "parts have 1 elements for rank 0", coll::scatter(comm, shorter, mine, at));
    CHECK_FAILS(mismatch_error, "whose parts have 1 elements", coll::alltoall(comm, parts(others), shorter));
    CHECK_FAILS(argument_error, "parts 0 and 1 overlap", coll::allgather(comm, mine, changed(slice(memory, 1, 2))));
    CHECK_FAILS(argument_error, "part 0 of the input and part 1 of the output overlap",
                coll::alltoall(comm, changed(others[1]), parts(others)));
    CHECK_FAILS(argument_error, "the input and part 0 of the output overlap",
                coll::allgather(comm, right[0], parts(right)));
    CHECK_FAILS(argument_error, "do not divide", coll::alltoall(comm, parts(others), slice(memory, 0, 2 * p - 1)));
    CHECK_FAILS(
        mismatch_error, "the form of the call",
        is_odd ? coll::allgather(comm, mine, parts(right)) : coll::allgather(comm, mine, slice(memory, 0, 2 * p)));
  }
  CHECK(memory == sequence(0, 4 * p + 4));
  CHECK(mine == ints{1, 2});
}

TEST_CASE("alltoallv along an axis finds its counts in rows, and its adjoint sends the rows back") {
  for (const coll::communicator& comm : usual_and_shrunk())
    for (const int along : {0, 1})
      for (const int width : {0, 2, 300}) {
        const int r = comm.rank(), p = comm.size();
        const bool starts = width == 2 && along == 1;
        const auto rows = [](int from, int to) { return (from + 2 * to) % 3; };
        // Those that the ranks `from` and on have for `to` and on, with one of the two fixed.
        const auto array = [&](bool is_sent) {
          ints stamps;
          for (int q = 0; q != p; ++q)
            for (int i = 0, from = is_sent ? r : q, to = is_sent ? q : r; i != rows(from, to); ++i)
              stamps.push_back(100 * from + 10 * to + i);
          const int n = int(stamps.size());
          matrix made{along == 0 ? n : width, along == 0 ? width : n};
          for (int i = 0; i != n * width; ++i)
            (along == 0 ? made(i / width, i % width) : made(i % width, i / width)) =
                stamps[i / width] * 1000 + i % width;
          return made;
        };
        const matrix x = array(true), expected = array(false);
        const ints sent = generated(p, [&](int q) { return rows(r, q); });
        const auto [y, received] = EITHER(alltoallv, x, sent, axis{along});
        CHECK(received == generated(p, [&](int q) { return std::size_t(rows(q, r)); }));
        CHECK((y.shape() == expected.shape() && flat(y) == flat(expected)));
        const matrix back = EITHER(alltoallv, y, received, sent, axis{along}).data;
        CHECK((back.shape() == x.shape() && flat(back) == flat(x)));
      }
}

TEST_CASE("rows that do not fit are an error on all ranks") {
  const coll::communicator comm = shares_errors(world()) ? world() : fresh({.checks = coll::checks::full});
  const int p = comm.size(), odd = comm.rank() == p - 1 ? 1 : 0;
  const ints ones(p, 1);
  matrix x{p, 3}, wider{p, 3 + odd}, longer{p + odd, 3};
  CHECK_FAILS(argument_error, "but the input has " + std::to_string(p + 1) + " rows",
              (void)coll::alltoallv(comm, longer, ones, axis{0}));
  CHECK_FAILS(argument_error, "out of range", (void)coll::alltoallv(comm, x, ones, axis{2 * odd}));
  CHECK_FAILS(argument_error, "may differ only on axis 0", coll::alltoallv(comm, x, wider, ones, ones, axis{0}));
  CHECK_FAILS(argument_error, "but the result has shape", coll::alltoallv(comm, x, longer, ones, ones, axis{0}));
  if (p == 1) return;
  CHECK_FAILS(mismatch_error, "disagree on shape", (void)coll::alltoallv(world(), wider, ones, axis{0}));
  ints expected = ones;
  expected[0] += odd;
  CHECK_FAILS(mismatch_error, "rank 0 sends 1 rows", coll::alltoallv(comm, x, longer, ones, expected, axis{0}));
}
