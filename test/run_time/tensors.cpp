// Tensors and reductions that are known at run time only, and a framework's own element types.
#include <complex>

#include "support/testing.hpp"

namespace {

struct brain_float {
  std::uint16_t bits;
};

class meters {
 public:
  explicit meters(double length = 0) : value_(length) {}
  friend bool operator==(const meters&, const meters&) = default;

 private:
  double value_;
};

}  // namespace

template <>
struct coll::element_traits<brain_float> {
  using same_as = coll::bfloat16;
};
template <>
struct coll::element_traits<meters> {
  using same_as = double;
};

namespace {

using coll::any_view, coll::dtype;
using testing::generated, testing::world;
using ints = std::vector<int>;
namespace op = coll::op;

template <class B, class Op>
concept can_reduce = requires(B& data, Op how) { coll::allreduce(world(), data, how); };
template <class B>
concept has_typed_uses =
    requires(B& data) { coll::as_view(data); } || requires(B& data) { coll::transpose(data); } ||
    requires(B& data) { coll::allgather(world(), data); } || requires(B& data) { coll::subview(data, 0); } ||
    requires(B& data, coll::grid<1> line) { coll::allgather(line, ints{}, data); } ||
    requires(B& data, coll::grid<1> line) { coll::scatter(line, data, data, coll::root{0}); };
static_assert(can_reduce<any_view, coll::any_op> && can_reduce<any_view, op::mean_t> &&
              can_reduce<any_view, std::plus<>> && can_reduce<ints, coll::any_op>);
static_assert(!can_reduce<any_view, std::plus<int>> && !can_reduce<any_view, int (*)(int, int)> &&
              !can_reduce<std::vector<long double>, coll::any_op>);
static_assert(has_typed_uses<ints> && !has_typed_uses<any_view>);
static_assert(can_reduce<std::vector<brain_float>, op::mean_t> && !can_reduce<std::vector<brain_float>, op::bit_or_t>);

any_view untyped(ints& values) { return {values.data(), dtype::int32, {values.size()}}; }
ints numbers(std::size_t count, int rank) {
  return generated(count, [&](int i) { return 100 * rank + i; });
}

constexpr std::array<coll::any_op, 13> all_ops{
    op::sum,         op::prod,    op::min,    op::max,     op::mean,   op::logical_and, op::logical_or,
    op::logical_xor, op::bit_and, op::bit_or, op::bit_xor, op::minloc, op::maxloc};

/// On small whole numbers, in the order of `all_ops`.
double combined(std::size_t kind, int a, int b) {
  const int results[]{a + b,  a * b,    std::min(a, b), std::max(a, b), a + b, a && b,
                      a || b, !a != !b, a & b,          a | b,          a ^ b};
  return results[kind];
}

/// `defined` has a letter for each of `all_ops`. The last rank uses its type for a sum.
template <class T>
void check_dtype(dtype type, std::string_view defined) {
  const int rank = world().rank(), size = world().size();
  const auto term = [](int of, int i) { return std::same_as<T, bool> ? (i >> of) & 1 : (i + 2 * of) % 4; };
  for (std::size_t kind = 0; kind != all_ops.size(); ++kind) {
    std::array<T, 40> data{};
    for (int i = 0; i != 40; ++i) data[i] = T(float(term(rank, i)));
    const any_view all{data.data(), type, {8, 5U}};
    if (defined[kind] == '-') {
      CHECK_FAILS(coll::argument_error, " is not defined for ", coll::allreduce(world(), all, all_ops[kind]));
      CHECK_FAILS(coll::argument_error, " is not defined for ", coll::iscan(world(), all, all_ops[kind]).wait());
      continue;
    }
    if constexpr (!std::same_as<T, bool>)
      if (kind == 0 && rank == size - 1) coll::allreduce(world(), data);
    if (kind != 0 || rank != size - 1) coll::allreduce(world(), all, all_ops[kind]);
    bool is_right = true;
    for (int i = 0; i != 40; ++i) {
      double total = term(0, i);
      for (int of = 1; of != size; ++of) total = combined(kind, int(total), term(of, i));
      using real = std::conditional_t<sizeof(T) == 16 || std::same_as<T, double>, double, float>;
      is_right = is_right && data[i] == T(real(total) / real(kind == 4 ? size : 1));
    }
    CHECK_MESSAGE(is_right, "dtype ", int(type), ", reduction ", kind);
  }
  std::array<T, 1> offset{T(1.0F)};
  coll::exscan(world(), any_view{offset.data(), type, {}}, 0, defined[0] == '-' ? coll::any_op{op::max} : op::prod);
  CHECK(bool{offset[0] == T(rank == 0 ? 0.0F : 1.0F)});
}

}  // namespace

TEST_CASE("each dtype has its reductions, and matches its type on another rank") {
  constexpr auto whole = "++++-++++++--", real = "+++++--------", complex = "++--+--------";
  check_dtype<bool>(dtype::boolean, "--++-++++++--");
  check_dtype<std::int8_t>(dtype::int8, whole);
  check_dtype<std::int16_t>(dtype::int16, whole);
  check_dtype<std::int32_t>(dtype::int32, whole);
  check_dtype<long long>(dtype::int64, whole);
  check_dtype<std::uint8_t>(dtype::uint8, whole);
  check_dtype<std::uint16_t>(dtype::uint16, whole);
  check_dtype<std::uint32_t>(dtype::uint32, whole);
  check_dtype<std::uint64_t>(dtype::uint64, whole);
#ifdef __x86_64__
  check_dtype<_Float16>(dtype::float16, real);
#endif
  check_dtype<coll::bfloat16>(dtype::bfloat16, real);
  check_dtype<float>(dtype::float32, real);
  check_dtype<double>(dtype::float64, real);
  check_dtype<std::complex<float>>(dtype::complex64, complex);
  check_dtype<std::complex<double>>(dtype::complex128, complex);
}

TEST_CASE("every collective takes an any_view, beside typed buffers on the other ranks") {
  const int rank = world().rank(), size = world().size(), sum_of_ranks = size * (size - 1) / 2;
  const coll::root last{size - 1};
  const auto each_call = [&](auto see, std::size_t n) {
    const auto all = generated(n * size, [&](int i) { return 100 * int(i / n) + int(i % n); });
    const ints counts(size, int(n));
    ints mine = numbers(n, rank), wide = numbers(n * size, rank), out(n), joined(n * size);
    coll::allreduce(world(), see(mine), see(out), coll::any_op{op::max});
    CHECK(out == numbers(n, size - 1));
    coll::ireduce(world(), see(mine), out, last, op::min).wait();
    if (rank == size - 1) CHECK(out == numbers(n, 0));
    coll::scan(world(), mine, see(out), op::max);
    CHECK(out == mine);
    coll::iexscan(world(), see(mine), see(out), -7L, op::max).wait();
    CHECK(out == (rank == 0 ? ints(n, -7) : numbers(n, rank - 1)));
    coll::broadcast(world(), see(out = mine), last);
    CHECK(out == numbers(n, size - 1));
    coll::allgather(world(), see(mine), see(joined));
    CHECK(std::exchange(joined, ints(n * size)) == all);
    coll::iallgatherv(world(), see(mine), see(joined), counts).wait();
    CHECK(std::exchange(joined, ints(n * size)) == all);
    coll::gather(world(), see(mine), see(joined), last);
    if (rank == size - 1) CHECK(joined == all);
    coll::scatterv(world(), see(joined), see(out), counts, last);
    CHECK(out == mine);
    coll::reduce_scatter(world(), see(wide), see(out));
    CHECK(out == generated(n, [&](int i) { return 100 * sum_of_ranks + size * int(rank * n + i); }));
    coll::alltoall(world(), see(wide), see(joined));
    CHECK(joined == generated(n * size, [&](int i) { return all[i] + rank * int(n); }));
    out = mine;
    coll::allreduce(world(), coll::each(see(out), see(wide)), op::min);
    CHECK(std::pair{out, wide} == std::pair{numbers(n, 0), numbers(n * size, 0)});
  };
  for (const std::size_t n : {0, 3, 9000}) {
    if (rank % 2 == 0) each_call(untyped, n);
    else each_call([](ints& values) { return std::span{values}; }, n);
  }
}

TEST_CASE("strides, axes and unused buffers") {
  const int rank = world().rank(), size = world().size();
  const ints mine = numbers(4, rank);
  ints joined(4 * size), back(4);
  // The transpose of a 2 x 2 matrix, whose rows are reversed.
  const any_view turned{&mine[1], dtype::int32, std::vector<long>{2, 2}, std::array{-1, 2}};
  const any_view whole{joined.data(), dtype::int32, {2, 2 * size}};
  CHECK((turned.size() == 4 && turned.extents().size() == 2 && turned.data() == &mine[1]));
  coll::gather(world(), turned, rank == 0 ? whole : any_view{}, coll::root{0}, coll::axis{1});
  if (rank == 0)
    CHECK(joined ==
          generated(4 * size, [&](int i) { return 100 * (i % (2 * size) / 2) + 2 * (i % 2) + (i < 2 * size); }));
  coll::scatter(world(), rank == 0 ? untyped(joined) : any_view{}, untyped(back), coll::root{0});
  coll::copy(turned, back);
  CHECK(back == ints{mine[1], mine[3], mine[0], mine[2]});
}

TEST_CASE("the stride of an axis of one element does not tell buffers apart") {
  ints cells(6, 1);
  coll::allreduce(world(), any_view{cells.data(), dtype::int32, {2, 1}, {3, 1}},
                  any_view{cells.data(), dtype::int32, {2, 1}, {3, 3}});
  CHECK(cells == ints{world().size(), 1, 1, world().size(), 1, 1});
}

TEST_CASE("halves are rounded once in place and as parts") {
  const int rank = world().rank(), size = world().size();
  const coll::bfloat16 mine{rank == 0 ? 256 : 1}, total{255 + size};
  for (const std::size_t n : {5, 9000}) {
    std::vector whole(n * size, mine), out(n, mine);
    const auto part = [&](int of) { return any_view{&whole[of * n], dtype::bfloat16, {n}}; };
    const auto list = generated(size, part);
    coll::ireduce_scatter(world(), coll::parts(list), out).wait();
    coll::reduce_scatter(world(), whole, part(rank));
    CHECK(out == std::vector(n, total));
    CHECK(whole == generated(n * size, [&](int i) { return int(i / n) == rank ? total : mine; }));
  }
}

TEST_CASE("messages take an any_view") {
  const int rank = world().rank(), size = world().size(), previous = (rank + size - 1) % size;
  const coll::to next{(rank + 1) % size};
  const ints mine = numbers(6, rank);
  const any_view sent{mine.data(), dtype::int32, {2, 3}};
  ints room(6);
  CHECK(coll::sendrecv(world(), sent, next, untyped(room), coll::from{previous}).count == 6);
  CHECK(std::exchange(room, ints(6)) == numbers(6, previous));
  auto pending = coll::irecv(world(), untyped(room), coll::from{previous});
  coll::send(world(), sent, next);
  CHECK((pending.wait().source == previous && room == numbers(6, previous)));
  if (size == 1) return;
  if (rank == 0) coll::send_tensor(world(), sent, next);
  if (rank == 1) CHECK(coll::recv_tensor<int, 2>(world(), coll::from{0}).data.shape() == coll::dims<2>{2, 3});
}

TEST_CASE("a bad any_view is refused") {
  ints values(8, 1);
  int* const data = values.data();
  CHECK_FAILS(coll::argument_error, "axis 1 cannot have extent -2", any_view{data, dtype::int32, {1, -2}});
  CHECK_FAILS(coll::argument_error, "too large", any_view{data, dtype::int32, {1L << 31, 1L << 31}});
  CHECK_FAILS(coll::argument_error, "at most 8 axes", any_view{data, dtype::int32, ints(9, 1)});
  CHECK_FAILS(coll::argument_error, "strides is 1, but that of axes 2", any_view{data, dtype::int32, {2, 2}, {1}});
  CHECK_FAILS(coll::argument_error, "strides is 9, but that of axes 1", any_view{data, dtype::int32, {2}, ints(9)});
  CHECK_FAILS(coll::argument_error, "cannot have stride", any_view{data, dtype::int32, {4}, {1L << 60}});
  CHECK_FAILS(coll::argument_error, "no dtype number 99", any_view{data, dtype{99}, {2}});

  const any_view constant{std::as_const(values).data(), dtype::int32, {8}}, floats{data, dtype::float32, {8}};
  CHECK_FAILS(coll::argument_error, "buffer 1 holds float, but the first int32_t", (void)coll::each(constant, floats));
  CHECK_FAILS(coll::argument_error, "pointer to const", coll::recv(world(), constant));
  CHECK_FAILS(coll::argument_error, "holds float, but the output int32_t", coll::copy(floats, std::span{values}));

  // One rank errs, and all learn of it.
  const coll::communicator comm = testing::fresh({.checks = coll::checks::full});
  const bool errs = comm.rank() == 0;
  const any_view fine = untyped(values);
  ints out(8);
  CHECK_FAILS(coll::argument_error, "pointer to const", coll::allreduce(comm, errs ? constant : fine));
  CHECK_FAILS(coll::argument_error, "null address",
              coll::allreduce(comm, errs ? any_view{nullptr, dtype::int32, {8}} : fine));
  CHECK_FAILS(coll::argument_error, "holds float, but the output int32_t",
              coll::allreduce(comm, errs ? floats : fine, out));
  CHECK_FAILS(coll::argument_error, "mean is not defined for int32_t",
              coll::iallreduce(comm, values, errs ? coll::any_op{op::mean} : op::sum).wait());
  CHECK_FAILS(coll::argument_error, "identity does not fit", coll::exscan(comm, fine, errs ? 1L << 40 : 0));
  CHECK_FAILS(coll::argument_error, "identity does not fit", coll::exscan(comm, fine, 0.5));
  CHECK_FAILS(coll::argument_error, "identity does not fit",
              coll::exscan(comm, any_view{data, dtype::float16, {2}}, 7e4));
  if (comm.size() > 1) CHECK_FAILS(coll::mismatch_error, "float (rank 0)", coll::allreduce(comm, errs ? floats : fine));
  CHECK(values == ints(8, 1));
}

TEST_CASE("a type that is the same as another has its reductions, and matches it") {
  const int rank = world().rank(), size = world().size();
  const auto own = [](float x) { return std::bit_cast<brain_float>(coll::bfloat16{x}); };
  const auto widened = [](brain_float x) -> float { return std::bit_cast<coll::bfloat16>(x); };
  // 256 + 1 is 256 here, so a sum that rounded at each step would lose the ones.
  const float mine = rank == 0 ? 256 : 1, total = coll::bfloat16{255 + size};
  std::vector x(3000, own(mine));
  std::vector same(3000, coll::bfloat16{mine});
  if (rank == 1) coll::allreduce(world(), same);
  else coll::allreduce(world(), x);
  CHECK((rank == 1 ? float{same.back()} : widened(x.back())) == total);

  std::vector<std::array<brain_float, 2>> pairs{{own(rank == size / 2 ? NAN : 1), own(float(rank))}};
  coll::allreduce(world(), pairs, op::max);
  CHECK((std::isnan(widened(pairs[0][0])) && widened(pairs[0][1]) == size - 1));
  const auto [best, at] = coll::allreduce_value(world(), std::pair{own(rank == size / 2 ? NAN : 1), rank}, op::maxloc);
  CHECK((std::isnan(widened(best)) && at == size / 2));
  CHECK(op::min(std::pair{1, own(-2)}, std::pair{1, own(1)}).second.bits == own(-2).bits);
  CHECK(widened(op::sum(own(2), own(3))) == 5);
  CHECK(widened(coll::sum(world(), std::vector{own(mine)}, coll::reproducible)) == total);
  CHECK(coll::sum(coll::full(world(), meters{0.1}, 10), coll::reproducible) == meters{1});

  std::vector lengths{meters{2.0 * rank}};
  coll::allreduce(world(), lengths, coll::any_op{op::mean});
  CHECK(lengths[0] == meters{size - 1.0});
  coll::exscan(world(), lengths, 0.5, std::plus<meters>{});
  CHECK(lengths[0] == meters{rank == 0 ? 0.5 : rank * (size - 1.0)});
  CHECK(coll::mpi_datatype<meters>() == MPI_DOUBLE);
  CHECK(coll::allreduce_value(world(), meters{1.0 + rank}, [](meters first, meters) { return first; }) == meters{1});
}
