// Which outputs are wider than an input, at compile time and at run time, and what happens with the others.
#include "model.hpp"

namespace {

using namespace halves;
using coll::dtype;

template <class In, class Out, class Op = coll::op::sum_t>
constexpr bool compiles = requires(coll::communicator comm, std::vector<In> in, std::vector<Out> out, Op op) {
  coll::allreduce(comm, in, out, op);
} || requires(coll::communicator comm, std::vector<In> in, std::vector<Out> out, Op op) {
  coll::ireduce_scatter(comm, in, out, op);
};

static_assert(compiles<bfloat16, float> && compiles<bfloat16, double> && compiles<float, double, std::plus<double>>);
static_assert(compiles<short, int> && compiles<unsigned, long> && compiles<unsigned, unsigned long, coll::any_op>);
static_assert(!compiles<float, bfloat16> && !compiles<double, float> && !compiles<long, int>);
static_assert(!compiles<int, unsigned long> && !compiles<unsigned, int> && !compiles<int, double> &&
              !compiles<bool, int>);
static_assert(!compiles<bfloat16, float, float (*)(float, float)> && !compiles<float, double, std::plus<float>>);
static_assert(!compiles<short, int, coll::op::mean_t>);

template <class T>
coll::any_view untyped(std::vector<T>& values) {
  return {values.data(), coll::detail::dtype_of<T>, std::array{values.size()}};
}

/// The first rank's buffers are typed.
template <class In, class Out, class Op>
void check_pair(Op op) {
  const coll::communicator& comm = testing::world();
  std::vector<In> in = operands<In>(comm.rank(), 2501);
  std::vector<Out> out(in.size());
  if (comm.rank() == 0) coll::allreduce(comm, in, out, op);
  else coll::allreduce(comm, untyped(in), untyped(out), coll::any_op{op});
  CHECK(out == testing::generated(in.size(), [&](int i) { return folded<In, Out>(op, comm.size(), i); }));
}

}  // namespace

TEST_CASE("typed and run-time buffers widen alike") {
  check_pair<bfloat16, float>(coll::op::max);
  check_pair<bfloat16, double>(coll::op::sum);
  check_pair<float, double>(coll::op::mean);
  check_pair<std::uint8_t, std::int16_t>(coll::op::sum);
  check_pair<std::int8_t, std::int32_t>(coll::op::min);
  check_pair<std::uint32_t, std::uint64_t>(coll::op::prod);
#ifdef __FLT16_MANT_DIG__
  check_pair<coll::detail::float16, float>(coll::op::sum);
  check_pair<coll::detail::float16, double>(coll::op::sum);
#endif
}

TEST_CASE("every pair of dtypes is either widened or refused") {
  struct number {
    dtype type;
    int bytes;
    char kind;
    std::uint64_t one;
  };
  constexpr number numbers[]{{dtype::boolean, 1, 'b', 1},
                             {dtype::int8, 1, 'i', 1},
                             {dtype::int16, 2, 'i', 1},
                             {dtype::int32, 4, 'i', 1},
                             {dtype::int64, 8, 'i', 1},
                             {dtype::uint8, 1, 'u', 1},
                             {dtype::uint16, 2, 'u', 1},
                             {dtype::uint32, 4, 'u', 1},
                             {dtype::uint64, 8, 'u', 1},
                             {dtype::float16, 2, 'f', 0x3c00},
                             {dtype::bfloat16, 2, 'f', 0x3f80},
                             {dtype::float32, 4, 'f', 0x3f800000},
                             {dtype::float64, 8, 'f', 0x3ff0000000000000},
                             {dtype::complex64, 8, 'c', 0x3f800000}};
  const coll::communicator& comm = testing::world();
  for (const number& from : numbers)
    for (const number& to : numbers) {
      if (from.type == to.type) continue;
      std::uint64_t result = 0;
      const auto call = [&] {
        coll::allreduce(comm, coll::any_view{&from.one, from.type, std::array{1}},
                        coll::any_view{&result, to.type, std::array{1}}, coll::op::max);
      };
      if (to.bytes > from.bytes && (to.kind == from.kind || (from.kind == 'u' && to.kind == 'i'))) {
        call();
        CHECK(result == to.one);
      } else if (testing::shares_errors(comm)) {
        CHECK_FAILS(coll::argument_error, "but the output", call());
        CHECK(result == 0);
      }
    }
}

TEST_CASE("an identity has the output's type") {
  const coll::communicator& comm = testing::world();
  std::vector<std::int8_t> in{std::int8_t(-comm.rank())};
  const std::vector wanted{comm.rank() == 0 ? 1000 : 1 - comm.rank()};
  std::vector<int> a(1), b(1), c(1);
  coll::exscan(comm, in, a, 1000, coll::op::min);
  coll::exscan(comm, in, untyped(b), 1000, coll::op::min);
  coll::exscan(comm, untyped(in), c, 1000, coll::op::min);
  CHECK((a == wanted && b == wanted && c == wanted));
  CHECK(coll::iallreduce(comm, in, std::vector<int>(1), coll::op::min).wait()[0] == 1 - comm.size());
}

TEST_CASE("mistakes with a wider output") {
  const coll::communicator comm = testing::fresh({.checks = coll::checks::full});
  std::vector<bfloat16> in(2 * comm.size());
  std::vector<float> out(in.size(), 7), half(in.size() / 2);
  std::vector<int> whole(in.size());
  std::vector<short> shorts(in.size());
  CHECK_FAILS(coll::argument_error, "but the result has", coll::allreduce(comm, in, half));
  CHECK_FAILS(coll::argument_error, "but the result has 2 elements",
              coll::reduce_scatter(comm, in, std::span{out}.first(1)));
  CHECK_FAILS(coll::argument_error, "mean into int32_t is not defined for int16_t",
              coll::allreduce(comm, untyped(shorts), whole, coll::op::mean));
  CHECK_FAILS(coll::argument_error, "does not fit the element type, int32_t",
              coll::exscan(comm, shorts, whole, 1L << 40));
  CHECK_FAILS(coll::argument_error, "but the output float",
              coll::exscan(comm, in, untyped(out), 0, [](bfloat16 a, bfloat16) { return a; }));
  CHECK_FAILS(coll::argument_error, "does not fit", coll::exscan(comm, in, untyped(out), bfloat16{}));
  const coll::any_view within{out.data(), dtype::bfloat16, std::array{in.size()}};
  CHECK_FAILS(coll::argument_error, "overlap", coll::reduce_scatter(comm, within, std::span{out}.first(2)));
  if (comm.size() > 1)
    CHECK_FAILS(coll::mismatch_error, "ranks disagree on reduction: sum into float (rank 0), sum (rank",
                comm.rank() == 0 ? coll::reduce(comm, in, out, coll::root{0}) : coll::reduce(comm, in, coll::root{0}));
  CHECK(out == std::vector<float>(in.size(), 7));
  coll::allreduce(comm, in, out);
  CHECK(out == std::vector<float>(in.size(), 0));
}
