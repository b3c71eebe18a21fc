// The neighbor exchange, with the cases of MindSpore's NeighborExchange.
#include "support/testing.hpp"

using coll::argument_error, coll::dyn, coll::from, coll::mismatch_error, coll::receives, coll::sends, coll::shape,
    coll::to;
using testing::allocations, testing::world;

namespace {

using square = shape<32, 32>;
using thin = shape<32, 16>;
using broad = shape<32, 64>;
template <class Sends, class Receives>
using plan = coll::neighbor_exchange<float, Sends, Receives>;

template <class Shape>
coll::tensor<float, Shape> stamped(int stamp, Shape extents = {}) {
  coll::tensor<float, Shape> result{extents};
  for (std::size_t i = 0; i != result.size(); ++i) result[i] = float(i + 10000 * stamp);
  return result;
}

int right() { return (world().rank() + 1) % world().size(); }
int left() { return (world().rank() + world().size() - 1) % world().size(); }

using model = plan<sends<square, thin>, receives<square>>;
template <class... Arguments>
concept builds = requires(Arguments... arguments) { model{arguments...}; };
template <class... Inputs>
concept runs = requires(model exchange, Inputs... inputs) { exchange(inputs...); };
template <class T, class Sends, class Receives>
concept is_plan = requires { typename coll::neighbor_exchange<T, Sends, Receives>; };
template <class Rank>
concept is_rank = requires(Rank rank) { to{0, rank}; };
template <class Shape, class T = float>
using input = coll::tensor<T, Shape>;

}  // namespace

static_assert(builds<coll::communicator, to<2>, from<1>> && !builds<coll::communicator, to<1>, from<1>> &&
              !builds<coll::communicator, to<3>, from<1>> && !builds<coll::communicator, to<2>, from<0>> &&
              !builds<coll::communicator, to<2>, from<2>> && !builds<coll::communicator, to<2>, int> &&
              !builds<coll::communicator, std::tuple<int, int>, from<1>> && !builds<const char*, to<2>, from<1>> &&
              !builds<MPI_Comm, to<2>, from<1>> && is_rank<long> && !is_rank<double>);
static_assert(runs<input<square>, input<coll::dims<2>>> && !runs<input<square>> &&
              !runs<input<square>, input<thin>, input<thin>> && !runs<input<square>, input<square>> &&
              !runs<input<square>, input<coll::dims<3>>> && !runs<input<square>, input<thin, double>> &&
              !runs<input<square>, std::vector<float>>);
static_assert(is_plan<int, sends<>, receives<>> && !is_plan<int*, sends<>, receives<>> &&
              !is_plan<int, square, receives<>> && !is_plan<int, receives<>, sends<>>);
static_assert(!std::constructible_from<plan<sends<shape<dyn>>, receives<>>, coll::communicator, to<1>, from<0>>);

TEST_CASE("MindSpore: each rank has its own lists, and the adjoint is the exchange reversed") {
  const int r = world().rank();
  if (r > 1 || world().size() == 1) {
    for (int round = 0; round != 2 && world().size() > 1; ++round)
      (void)plan<sends<>, receives<>>{world(), to{}, from{}};
    CHECK(plan<sends<>, receives<>>{world(), to{}, from{}}() == std::tuple{});
    return;
  }
  if (r == 0) {
    const plan<sends<square, thin>, receives<square, broad>> two{world(), to{1, 1}, from{1, 1}};
    CHECK(two(stamped<square>(1), stamped<thin>(2)) == std::tuple{stamped<square>(3), stamped<broad>(4)});
    CHECK(two.adjoint()(stamped<square>(5), stamped<broad>(6)) == std::tuple{stamped<square>(7), stamped<thin>(8)});
    const plan<sends<thin>, receives<square, broad>> one{world(), to{1}, from{1, 1}};
    CHECK(one(stamped<thin>(1)) == std::tuple{stamped<square>(2), stamped<broad>(3)});
    CHECK(std::get<0>(plan<sends<>, receives<shape<1>>>{world(), to{}, from{1}}())(0) == 2.5F);
  } else {
    const plan<sends<square, broad>, receives<square, thin>> two{world(), to{0, 0}, from{0, 0}};
    CHECK(two(stamped<square>(3), stamped<broad>(4)) == std::tuple{stamped<square>(1), stamped<thin>(2)});
    CHECK(two.adjoint()(stamped<square>(7), stamped<thin>(8)) == std::tuple{stamped<square>(5), stamped<broad>(6)});
    const plan<sends<square, broad>, receives<thin>> one{world(), to{0, 0}, from{0}};
    CHECK(one(stamped<square>(2), stamped<broad>(3)) == std::tuple{stamped<thin>(1)});
    (void)plan<sends<shape<1>>, receives<>>{world(), to{0}, from{}}(std::array{2.5F});
  }
}

TEST_CASE("MindSpore: a peer may be the rank itself or repeat, and messages match in listed order") {
  const int r = world().rank();
  const plan<sends<thin, thin, thin, thin>, receives<thin, thin, thin, thin>> exchange{
      world(), to{right(), right(), r, coll::no_rank}, from{left(), left(), r, coll::no_rank}};
  const auto [a, b, c, d] = exchange(stamped<thin>(r), stamped<thin>(r + 10), stamped<thin>(r + 20), stamped<thin>(1));
  CHECK(a == stamped<thin>(left()));
  CHECK(b == stamped<thin>(left() + 10));
  CHECK(c == stamped<thin>(r + 20));
  CHECK(d == input<thin>{});
}

TEST_CASE("MindSpore: ends that do not match throw on every rank, and both are named") {
  const int r = world().rank(), last = world().size() - 1;
  const auto first_to_last = [&]<class T>(T, int rows, bool is_sent, bool is_received) {
    coll::neighbor_exchange<T, sends<shape<4, 2>>, receives<shape<dyn, 2>>>{
        world(), to{r == 0 && is_sent ? last : coll::no_rank}, from{r == last && is_received ? 0 : coll::no_rank},
        receives{shape<dyn, 2>{rows}}};
  };
  const std::string send = "send 0 of rank 0 (4 x 2 of float, to rank " + std::to_string(last) + ")";
  const std::string receive = "receive 0 of rank " + std::to_string(last);
  CHECK_FAILS(mismatch_error, send + " has no matching receive", first_to_last(0.0F, 4, true, false));
  CHECK_FAILS(mismatch_error, receive + " (4 x 2 of float, from rank 0) has no", first_to_last(0.0F, 4, false, true));
  CHECK_FAILS(mismatch_error, send + " does not match " + receive + " (5 x 2", first_to_last(0.0F, 5, true, true));
  if (last != 0)
    CHECK_FAILS(mismatch_error, "4 x 2 of int32_t",
                r == 0 ? first_to_last(0.0F, 4, true, true) : first_to_last(0, 4, true, true));
  CHECK_FAILS(argument_error, "destination -1", plan<sends<thin>, receives<>>(world(), to{r == last ? -1 : 0}, from{}));
  first_to_last(0.0F, 4, true, true);
}

TEST_CASE("run-time extents follow the ranks and are checked at the call") {
  using rows = shape<dyn, 16>;
  const int r = world().rank();
  const rows sent{r}, received{left()};
  const std::string place = "neighbors.cpp:" + std::to_string(__LINE__ + 1);
  const plan<sends<rows>, receives<rows>> ring{world(), to{right()}, from{left()}, sends{sent}, receives{received}};
  CHECK_FAILS(argument_error, place, (void)ring(stamped(r, rows{r + 1})));
  auto mine = stamped(r, rows{r}), room = stamped(0, rows{left() + 1});
  CHECK_FAILS(argument_error, "output 0 has shape", ring.into(std::tie(mine), std::tie(room)));
  CHECK(ring(mine) == std::tuple{stamped(left(), rows{left()})});
}

TEST_CASE("runs into given outputs allocate nothing, and take strided data and the inputs themselves") {
  const plan<sends<square>, receives<square>> ring{world(), to{right()}, from{left()}};
  auto mine = stamped<square>(world().rank()), room = stamped<square>(0);
  const auto there_and_back = [&] {
    ring.into(std::tie(mine), std::tuple{coll::transpose(room)});
    ring.into(std::tie(mine), std::tie(mine));
    ring.adjoint().into(std::tie(mine), std::tie(mine));
  };
  there_and_back();
  const long before = allocations;
  for (int run = 0; run != 5; ++run) there_and_back();
  CHECK(allocations == before);
  CHECK(mine == stamped<square>(world().rank()));
  CHECK(testing::flat(coll::transpose(room)) == testing::flat(stamped<square>(left())));
  CHECK_FAILS(argument_error, "overlap", ring.into(std::tie(mine), std::tuple{coll::transpose(mine)}));
}

TEST_CASE("a contiguous allreduce allocates nothing") {
  const auto comm = testing::fresh({.checks = coll::checks::standard, .timeout = coll::no_timeout});
  for (const int length : {2, 300000}) {
    std::vector<float> data(length);
    coll::allreduce(comm, data);
    const long before = allocations;
    coll::allreduce(comm, data);
    CHECK(allocations == before);
  }
}

TEST_CASE("several runs are pending at once, and ranks wait for them in different orders") {
  const int r = world().rank();
  const plan<sends<broad>, receives<broad>> ring{world(), to{right()}, from{left()}};
  const auto mine = stamped<broad>(r + 20);
  auto room = stamped<broad>(0);
  auto first = ring.start(stamped<broad>(r));
  auto second = ring.start_into(std::tie(mine), std::tie(room));
  if (r % 2 == 0) second.wait();
  CHECK(first.wait() == std::tuple{stamped<broad>(left())});
  second.wait();
  CHECK(room == stamped<broad>(left() + 20));
}
