// Distributed arrays: known results, and bad input.
#include <bit>
#include <cfloat>
#include <cmath>
#include <complex>
#include <list>

#include "sharpy.hpp"

using coll::all, coll::axis, coll::slice, coll::argument_error, coll::mismatch_error;
using testing::flat, testing::generated, testing::world;
using matrix = coll::dist_array<float, 2>;

namespace {

template <class Array>
auto values(const Array& array) {
  return flat(coll::allgather(array));
}

/// 11 x 10, with 10 i + j at (i, j).
matrix table(const coll::communicator& comm = world()) {
  return {comm, {11, 10}, [](std::size_t i, std::size_t j) { return 10 * i + j; }};
}

template <class T>
coll::dist_array<T, 1> spread(const std::vector<T>& whole) {
  return coll::from_root(world(), whole, coll::root{0});
}

template <class T>
T exact(const std::vector<T>& whole) {
  return coll::sum(spread(whole), coll::reproducible);
}

template <class A>
concept writable = requires(A array) {
  array.fill(0);
  array.assign(array);
};
template <class A, class... Arguments>
concept has_sum = requires(A array, Arguments... arguments) { coll::sum(array, arguments...); };
template <class A>
concept gathers = requires(A array) {
  coll::allgather(std::forward<A>(array));
  coll::gather(std::forward<A>(array), coll::root{0});
  coll::reduce(std::forward<A>(array), coll::op::max);
  coll::reduce(std::forward<A>(array), axis{0}, coll::op::max);
};
template <class... Selectors>
concept selects = requires(matrix array, Selectors... selectors) { coll::subview(array, selectors...); };
template <class Part>
concept joins = requires(Part part) { coll::from_locals(world(), part); };
template <class T, class Bound>
concept counts_to = requires(Bound stop) { coll::arange<T>(world(), stop); };

static_assert(writable<matrix> && !writable<coll::dist_array<const float, 2>>);
static_assert(std::is_convertible_v<matrix, coll::dist_array<const float, 2>>);
static_assert(!std::is_convertible_v<coll::dist_array<const float, 2>, matrix>);
static_assert(std::is_assignable_v<matrix&, matrix> && !std::is_assignable_v<matrix, matrix>);
static_assert(gathers<matrix> && gathers<matrix&> && gathers<const matrix&> && gathers<const matrix>);
static_assert(has_sum<matrix, coll::axes<2>> && !has_sum<matrix, coll::axes<3>> && !has_sum<matrix, int>);
static_assert(!has_sum<coll::dist_array<bool, 1>> && !has_sum<coll::dist_array<float, 0>, axis>);
static_assert(!has_sum<coll::dist_array<long double, 1>, coll::reproducible_t>);
static_assert(selects<int, slice> && !selects<int, int, int> && !selects<double>);
static_assert(joins<std::vector<int>> && !joins<std::list<int>> && !joins<int>);
static_assert(counts_to<float, double> && !counts_to<int, double>);

long bytes_sent = 0;

}  // namespace

// MPI's profiling interface lets a program stand in for any of its calls.
extern "C" int MPI_Isend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                         MPI_Request* request) {
  int size = 0;
  MPI_Type_size(datatype, &size);
  bytes_sent += long{count} * size;
  return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

TEST_CASE("the cases of sharpy") {
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    sharpy::check_table<coll::host_memory>(
        comm, [](const auto& buffer) { return flat(buffer); }, [](auto view, float value) { *view.data() = value; });
}

TEST_CASE("the first ranks hold one row more, and know where their rows are") {
  const int r = world().rank(), p = world().size();
  const matrix a = table();
  std::size_t start = 0;
  for (int rank = 0; rank != p; ++rank) {
    const std::size_t count = 11 / p + (rank < 11 % p);
    CHECK(a.block(rank) == coll::index_block<2>{{start, 0}, {count, 10}});
    start += count;
  }
  CHECK(a.block() == a.block(r));
  CHECK(a.local()(0, 3) == 10 * a.block().start[0] + 3);
  CHECK(a.extent(-1) == 10);

  const matrix zeros{world(), coll::shape<2, 3>{}, axis{-1}};
  CHECK(zeros.split_axis() == 1);
  CHECK(values(zeros) == std::vector<float>(6));
  CHECK(coll::full(world(), 2.0F, coll::dims<2>{3, p}, axis{1}).local().shape() == coll::dims<2>{3, 1});
}

TEST_CASE("arange") {
  CHECK(values(coll::arange<int>(world(), 4)) == std::vector{0, 1, 2, 3});
  CHECK(values(coll::arange<int>(world(), 5U, -3, -3)) == std::vector{5, 2, -1});
  CHECK(coll::arange<int>(world(), 3, 3).empty());
  CHECK(values(coll::arange<float>(world(), 1, 2.1, 0.5)) == std::vector<float>{1, 1.5, 2});
  CHECK(values(coll::arange<float>(world(), 1, 0, -0.5)) == std::vector<float>{1, 0.5});
  CHECK(values(coll::arange<long>(world(), LONG_MIN, LONG_MAX, LONG_MAX)) == std::vector{LONG_MIN, -1L, LONG_MAX - 1});
  CHECK_FAILS(argument_error, "the step is 0", (void)coll::arange<int>(world(), 0, 5, 0));
  CHECK_FAILS(argument_error, "must be finite", (void)coll::arange<float>(world(), 0, NAN));
  CHECK_FAILS(argument_error, "overflows", (void)coll::arange<float>(world(), 0, 1e300));
  CHECK_FAILS(argument_error, "2147483648 does not fit int32_t", (void)coll::arange<int>(world(), 2147483649L));
}

TEST_CASE("an array without axes") {
  const coll::dist_array<float, 0> one = coll::subview(table(), -1, 2);
  CHECK(coll::at(one) == 102);
  CHECK(coll::allreduce_value(world(), one.local().size()) == 1);
  CHECK(coll::sum(one) == 102);
  CHECK(coll::sum(one, coll::reproducible) == 102);
  CHECK(values(one.reshape(1, 1)) == std::vector<float>{102});
  one.assign(coll::full(world(), 7.0F, 1, 1).reshape(coll::shape<>{}));
  CHECK(coll::at(one) == 7);
  CHECK(coll::at(coll::sum(table(), coll::axes{0, -1})) == 5995);
  CHECK(coll::at(coll::from_root(world(), world().rank(), coll::root{world().size() - 1})) == world().size() - 1);
}

TEST_CASE("views share the elements and keep them alive, and new arrays do not share") {
  matrix a = table();
  const auto row = coll::subview(a, 9);
  const auto column = coll::subview(coll::transpose(a), 2);
  const matrix same_shape = a.reshape(-1, 10), same_split = a.redistribute(axis{0}), clone = a.clone();
  a = table();
  row.fill(-1);
  CHECK(values(column) == generated(11, [](int i) { return i == 9 ? -1 : float(10 * i + 2); }));
  for (const matrix& other : {a, same_shape, same_split, clone}) CHECK(coll::at(other, 9, -8) == 92);
}

TEST_CASE("a large transpose, which moves in panels") {
  const int n = 150;
  const matrix a{world(), {n, n}, [&](int i, int j) { return i * n + j; }};
  const auto turned = generated(n * n, [&](int at) { return float(at % n * n + at / n); });
  CHECK(values(coll::transpose(a).clone()) == turned);
  CHECK(values(coll::transpose(a).redistribute(axis{0})) == turned);
  a.assign(coll::transpose(a));
  CHECK(values(a) == turned);
  // These two overlap on some ranks only.
  coll::subview(a, slice{0, 100}, slice{0, 100})
      .assign(coll::transpose(coll::subview(a, slice{50, all}, slice{0, 100})));
  CHECK(values(a) == generated(n * n, [&](int at) {
          return turned[at / n < 100 && at % n < 100 ? (at % n + 50) * n + at / n : at];
        }));
}

TEST_CASE("only what must move is sent") {
  const coll::communicator comm = testing::fresh({.transport = coll::transport::mpi});
  const int p = comm.size();
  const matrix a{comm, {4 * p, 6 * p}};
  const auto sent_by = [](auto call) {
    bytes_sent = 0;
    (void)call();
    return bytes_sent / long{sizeof(float)};
  };
  CHECK(sent_by([&] { return a.redistribute(axis{0}); }) == 0);
  CHECK(sent_by([&] { return a.reshape(2 * p, -1); }) == 0);
  CHECK(sent_by([&] { return a.redistribute(axis{1}); }) == 24 * (p - 1));
  CHECK(sent_by([&] { return coll::transpose(a).reshape(-1); }) == 24 * (p - 1));
  CHECK(sent_by([&] { return coll::get_slice(a, 0, slice{0, 6, 2}); }) == (comm.rank() == 0 ? 3 * (p - 1) : 0));
  CHECK(sent_by([&] { coll::subview(a, slice{1, all}).assign(coll::subview(a, slice{0, -1})); }) ==
        (comm.rank() == p - 1 ? 0 : 6 * p));
}

TEST_CASE("views cost no message") {
  const matrix a = table();
  if (world().rank() == 0) CHECK(coll::subview(coll::transpose(a), slice{all, all, -3}, slice{1, 99}).size() == 40);
  CHECK(coll::at(a, world().rank(), 1) == 10 * world().rank() + 1);
}

TEST_CASE("from_locals borrows an lvalue and owns an rvalue") {
  const int r = world().rank(), p = world().size();
  std::vector<float> mine(r % 2 == 1 ? 0 : 3, r);
  const float* const address = mine.data();
  const coll::dist_array<const float, 1> borrowed = coll::from_locals(world(), std::as_const(mine));
  CHECK(borrowed.local().data() == address);
  const auto owned = coll::from_locals(world(), std::exchange(mine, {}));
  CHECK(owned.local().data() == address);
  CHECK(values(owned) == generated((p + 1) / 2 * 3, [](int i) { return float(i / 3 * 2); }));

  coll::tensor<float, coll::dims<2>> columns{1, 2};
  columns(0, 1) = r;
  const matrix wide = coll::from_locals(world(), coll::transpose(columns), axis{1});
  CHECK(values(wide) == generated(2 * p, [&](int i) { return float(std::max(i - p, 0)); }));
  CHECK(values(coll::from_locals(world(), std::array<float, 1>{float(r)})) ==
        generated(p, [](int i) { return float(i); }));
}

TEST_CASE("gathering into a buffer") {
  const matrix a = table();
  std::vector<float> line(110);
  coll::allgather(a, line);
  CHECK(line == values(a));
  coll::tensor<float, coll::dims<2>> turned{10, 11};
  coll::gather(a, coll::transpose(turned), coll::root{0});
  CHECK(turned(7, 4) == (world().rank() == 0 ? 47 : 0));
  CHECK_FAILS(argument_error, "has shape 10 x 11, but the result has shape 11 x 10", coll::allgather(a, turned));
  CHECK_FAILS(argument_error, "overlaps", coll::allgather(a, a.local()));
}

TEST_CASE("reductions of nothing, of NaN and of other types") {
  const matrix none{world(), {0, 3}};
  CHECK(coll::sum(none) == 0);
  CHECK(coll::sum(none, coll::reproducible) == 0);
  CHECK(values(coll::reduce(none, axis{0}, coll::op::prod)) == std::vector<float>(3, 1));
  CHECK(values(coll::sum(coll::transpose(none), axis{1}, coll::reproducible)) == std::vector<float>(3));
  CHECK(coll::max(none, axis{1}).empty());
  CHECK_FAILS(argument_error, "shape 0 x 3 has no elements to reduce, and min has", (void)coll::min(none));

  const matrix a = table();
  CHECK(coll::reduce(a, coll::op::mean) == 54.5);
  CHECK(values(coll::reduce(a, axis{0}, coll::op::mean)) == generated(10, [](int j) { return 50.0F + j; }));
  coll::subview(a, 10, 4).fill(NAN);
  CHECK(std::isnan(coll::min(a)));
  CHECK(std::isnan(coll::at(coll::max(a, axis{0}), 4)));
  CHECK(coll::at(coll::min(a, axis{0}), 5) == 5);

  // Rounded along the way, these sums would stop at 256.
  const auto halves = coll::full(world(), coll::bfloat16{1}, 1024, 70);
  CHECK(float(coll::sum(halves)) == 71680);
  CHECK(float(coll::sum(halves, coll::reproducible)) == 71680);
  CHECK(float(coll::at(coll::sum(halves, axis{0}), -1)) == 1024);
  CHECK(float(coll::at(coll::sum(halves, axis{1}), -1)) == 70);
}

TEST_CASE("a reproducible sum is the exact one, rounded once") {
  const double ulp = DBL_EPSILON, inf = INFINITY;
  // The zeros make the sums long, which takes another path.
  for (const int zeros : {0, 5000}) {
    const auto sum = [&](std::vector<double> terms) {
      terms.insert(terms.begin() + 1, zeros, 0);
      return exact(terms);
    };
    CHECK(sum({1e300, 1, -1e300}) == 1);
    CHECK(sum({1, ulp / 2}) == 1);
    CHECK(sum({1, ulp / 2, DBL_TRUE_MIN}) == 1 + ulp);
    CHECK(sum({-1 - ulp, -ulp / 2}) == -1 - 2 * ulp);
    CHECK(sum({DBL_MIN, -DBL_TRUE_MIN}) == std::nextafter(DBL_MIN, 0));
    CHECK(sum({DBL_MAX, DBL_MAX, -DBL_MAX}) == DBL_MAX);
    CHECK(sum({-DBL_MAX, -DBL_MAX}) == -inf);
    CHECK(sum({-DBL_MAX, -DBL_MAX, inf}) == inf);
    CHECK(sum({-inf, 1, -inf}) == -inf);
    for (const double total : {sum({inf, 1, -inf}), sum({1, -std::nan("7"), inf})})
      CHECK(std::bit_cast<std::uint64_t>(total) == 0x7ff8000000000000U);
    CHECK(!std::signbit(sum({-1, 1})));
  }
  CHECK(exact(std::vector<double>(20000, 2 - ulp)) == 20000 * (2 - ulp));
  CHECK(exact<float>({1, FLT_EPSILON / 2, 1e-40F}) == 1 + FLT_EPSILON);
  CHECK(exact<float>({FLT_MAX, FLT_MAX}) == INFINITY);
  CHECK(exact<std::complex<double>>({{1e30, 2}, {1, 1e30}, {-1e30, -1e30}}) == std::complex<double>{1, 2});
}

TEST_CASE("bad arguments throw on every rank, name the shapes and change nothing") {
  const matrix a = table();
  const int p = world().size(), last = world().rank() == p - 1;
  const long huge = 1L << 40U;
  CHECK_FAILS(argument_error, "axis 1 of shape 11 x 10 cannot take the slice",
              (void)coll::subview(a, all, slice{0, 5, 0}));
  CHECK_FAILS(argument_error, "the step is 0", (void)coll::get_slice(a, slice{0, 5, 1 - last}));
  CHECK_FAILS(argument_error, "index 11 is out of range for axis 0 of shape 11 x 10", (void)coll::at(a, 10 + last, 0));
  CHECK_FAILS(argument_error, "arrays.cpp:" + std::to_string(__LINE__), (void)coll::subview(a, 0, -11));
  CHECK_FAILS(argument_error, "arrays.cpp:" + std::to_string(__LINE__), (void)a.reshape(3));
  CHECK_FAILS(argument_error, "shape 11 x 10 has 110 elements and cannot become 10 x 12",
              (void)a.reshape(10, 11 + last));
  CHECK_FAILS(argument_error, "cannot become -1 x 3", (void)a.reshape(-1, 3));
  CHECK_FAILS(argument_error, "cannot become 0 x -1", (void)coll::subview(a, slice{0, 0}).reshape(0, -1));
  CHECK_FAILS(argument_error, "cannot have extent -1", (void)a.reshape(-1, -1));
  CHECK_FAILS(argument_error, "1099511627776 x 1099511627776 is too large", (void)a.reshape(huge, huge));
  CHECK_FAILS(argument_error, "1099511627776 x 1099511627776 is too large", matrix(world(), {huge, last ? huge : 0}));
  CHECK_FAILS(argument_error, "not enough memory for shape 1099511627776 x 65536", matrix(world(), {huge, 65536}));
  CHECK_FAILS(argument_error, "shape 2 x -3 cannot have", (void)coll::full(world(), 1.0F, 2, last ? -3 : 3));
  CHECK_FAILS(argument_error, "axis 2 is out of range for shape 11 x 10", (void)a.redistribute(axis{1 + last}));
  CHECK_FAILS(argument_error, "the counts add up to 0", (void)a.redistribute(axis{0}, std::vector<int>(p)));
  CHECK_FAILS(argument_error, "axis 1 of shape 11 x 10 is given twice", (void)coll::sum(a, coll::axes{1, -1}));
  CHECK_FAILS(argument_error, "given twice", (void)coll::transpose(a, 0, 0));
  CHECK_FAILS(argument_error, "is not a rank", (void)coll::gather(a, coll::root{last * p}));
  CHECK_FAILS(argument_error, "is not a rank", (void)a.block(p));
  CHECK_FAILS(argument_error, "shape 10 x 11 cannot be assigned to one of shape 11 x 10", a.assign(coll::transpose(a)));
  CHECK_FAILS(argument_error, "different communicators", a.assign(table(testing::fresh())));
  CHECK(values(a) == generated(110, [](int i) { return float(i); }));
}

TEST_CASE("ranks that disagree all throw" * testing::several_ranks) {
  const matrix a = table();
  const int first = world().rank() == 0;
  CHECK_FAILS(mismatch_error, "shape: 4 x 6 (rank 0), 4 x 5 (rank", (void)coll::full(world(), 1.0F, 4, 5 + first));
  CHECK_FAILS(mismatch_error, "shape: 55 x 2 (rank 0), 22 x 5 (rank", (void)a.reshape(first ? 55 : 22, -1));
  CHECK_FAILS(mismatch_error, "shape: 3 x 10 (rank 0), 2 x 10", (void)coll::sum(coll::subview(a, slice{0, 2 + first})));
  CHECK_FAILS(mismatch_error, "disagree on the selectors", (void)coll::allgather(coll::subview(a, all, first)));
  CHECK_FAILS(mismatch_error, "disagree on the selectors", coll::subview(a, first).assign(coll::subview(a, 9)));
  CHECK_FAILS(mismatch_error, "disagree on the selectors", (void)coll::arange<int>(world(), first, first + 9));
  CHECK_FAILS(mismatch_error, "disagree on axis", (void)a.redistribute(axis{first}));
  CHECK_FAILS(mismatch_error, "disagree on axis", (void)coll::sum(a, axis{first}));
  CHECK_FAILS(mismatch_error, "shape: 0 x 3 (rank 0), 0 x 2",
              (void)coll::subview(a, slice{0, 0}).reshape(0, 2 + first));
  CHECK_FAILS(mismatch_error, "disagree on root", (void)coll::gather(a, coll::root{first}));
  CHECK_FAILS(mismatch_error, "a reproducible sum (rank 0)",
              (void)(first ? coll::sum(a, coll::reproducible) : coll::sum(a)));
  CHECK_FAILS(mismatch_error, "the operation", (void)(first ? coll::min(a) : coll::max(a)));

  coll::tensor<float, coll::dims<2>> part{2, 3 + first};
  // NOLINTBEGIN(bugprone-use-after-move): a call that fails leaves it
  CHECK_FAILS(mismatch_error, "shape: 2 x 4 (rank 0), 2 x 3 (rank", (void)coll::from_locals(world(), std::move(part)));
  CHECK(part.extent(1) == 3 + first);
  // NOLINTEND(bugprone-use-after-move)
  CHECK(values(a) == generated(110, [](int i) { return float(i); }));
}
