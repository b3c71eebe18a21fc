// coll beside Boost.MPI.
#include <coll/boost.hpp>
// After coll's header, as a user might have it.
#include <boost/mpi/collectives/all_reduce.hpp>
#include <boost/serialization/map.hpp>
#include <boost/serialization/string.hpp>
#include <map>

#include "support/testing.hpp"

namespace mpi = boost::mpi;
using coll::serialized, testing::generated, testing::world;

namespace {

class position {
 public:
  explicit position(int degrees = 0) : degrees_(degrees) {}
  bool operator==(const position&) const = default;
  position operator+(position other) const { return position{degrees_ + other.degrees_}; }
  void serialize(auto& archive, unsigned) { archive & degrees_; }

 private:
  int degrees_;
};

struct add_positions {
  position operator()(position a, position b) const { return a + b; }
};

struct person {
  std::string name;
  std::map<std::string, int> scores;
  bool operator==(const person&) const = default;
  void serialize(auto& archive, unsigned) {
    if (name == "secret") throw std::runtime_error{"not to be told"};
    archive & name & scores;
  }
};

person person_of(int rank) { return {std::string(3000 * rank, 'x'), {{"größe", rank}}}; }

template <class T, class Op>
const coll::detail::reduction_type* type_of(Op op) {
  return coll::detail::describe_reduction<T>(op).type;
}

}  // namespace

BOOST_IS_MPI_DATATYPE(position)
template <>
struct mpi::is_commutative<add_positions, position> : boost::mpl::true_ {};
template <>
struct mpi::is_commutative<std::plus<>, position> : boost::mpl::true_ {};

static_assert(coll::element<position> && !coll::element<person> && !coll::buffer<serialized<int>>);

TEST_CASE("communicators convert both ways, and messages of built-in types match") {
  const mpi::communicator theirs = coll::to_boost(coll::communicator{mpi::communicator{}});
  CHECK(mpi::all_reduce(theirs, 1, std::plus<>{}) == world().size());

  const auto ours = testing::fresh({.checks = coll::checks::standard});
  const int r = ours.rank();
  coll::send(ours, std::array{1.5, 2.5}, coll::to{r}, coll::tag{3});
  std::array<double, 2> room{};
  coll::to_boost(ours).recv(r, 3, room.data(), 2);
  CHECK(room == std::array{1.5, 2.5});
  auto sent = coll::to_boost(ours).isend(r, 4, r);
  CHECK(coll::recv<int>(ours).data == std::vector{r});
  sent.wait();
}

TEST_CASE("Boost's functors reach the tuned kernels, and its marks are honoured") {
  const int r = world().rank(), p = world().size();
  CHECK(type_of<float>(mpi::maximum<float>{}) == type_of<float>(coll::op::max));
  CHECK(type_of<int>(mpi::logical_xor<int>{}) == type_of<int>(coll::op::logical_xor));
  CHECK(coll::allreduce_value(world(), -r, mpi::minimum<int>{}) == 1 - p);
  CHECK(coll::allreduce_value(world(), 1 << r, mpi::bitwise_or<int>{}) == (1 << p) - 1);
  CHECK(coll::allreduce_value(world(), ~(1 << r), mpi::bitwise_and<int>{}) == -(1 << p));
  CHECK(coll::allreduce_value(world(), 1, mpi::bitwise_xor<int>{}) == p % 2);
  CHECK(type_of<position>(add_positions{})->commutative);
  CHECK(type_of<position>(std::plus<>{})->commutative);
  CHECK(!type_of<position>(coll::op::sum)->commutative);
  CHECK(coll::allreduce_value(world(), position{2}, add_positions{}) == position{2 * p});
}

TEST_CASE("serialized objects travel through send, broadcast, gather and allgather") {
  const int r = world().rank(), p = world().size();
  const person mine = person_of(r);
  person other = person_of(9);
  coll::send(world(), serialized(person_of(r)), coll::to{0}, coll::tag{r});
  for (int rank = 0; r == 0 && rank != p; ++rank) {
    CHECK(coll::recv(world(), serialized(other), coll::from{rank}).tag == rank);
    CHECK(other == person_of(rank));
  }
  other = mine;
  coll::broadcast(world(), serialized(other), coll::root{p - 1});
  CHECK(other == person_of(p - 1));
  CHECK(coll::allgather(world(), serialized(mine)) == generated(p, person_of));
  CHECK(coll::gather(world(), serialized(mine), coll::root{0}) == generated(r == 0 ? p : 0, person_of));
}

TEST_CASE("another type, a bad root or a failed serialization is an error, and the object stays") {
  const int r = world().rank();
  person mine = person_of(1), secret{r == 0 ? "secret" : "open", {}};
  std::string text = "abc";
  coll::send(world(), serialized(text), coll::to{r});
  CHECK_FAILS(coll::mismatch_error, "is no serialized", coll::recv(world(), serialized(mine), coll::from{r}));
  CHECK_FAILS(coll::argument_error, "root -1", coll::broadcast(world(), serialized(mine), coll::root{r == 0 ? -1 : 0}));
  CHECK_FAILS(coll::argument_error, "not to be told", (void)coll::allgather(world(), serialized(secret)));
  if (world().size() > 1)
    CHECK_FAILS(coll::mismatch_error, "element type",
                r == 0 ? coll::broadcast(world(), serialized(text), coll::root{0})
                       : coll::broadcast(world(), serialized(mine), coll::root{0}));
  CHECK(mine == person_of(1));
}

namespace {

using words = std::vector<std::string>;

std::string word_of(int rank) {
  std::string word(rank + 1, char('a' + rank));
  return word;
}

std::string joined(int first, int last) {
  std::string result;
  for (int rank = first; rank != last; ++rank) result += word_of(rank);
  return result;
}

}  // namespace

TEST_CASE("serialized objects in non-blocking messages") {
  const int r = world().rank(), p = world().size(), left = (r + p - 1) % p;
  const coll::to right{(r + 1) % p};
  std::string first, second = "kept", outgoing(50000, char('a' + r));
  std::vector<coll::request<>> pending;
  pending.emplace_back(coll::irecv(world(), serialized(first), coll::from{left}));
  auto refused = coll::irecv(world(), serialized(second), coll::from{left});
  pending.push_back(coll::isend(world(), serialized(outgoing), right));
  outgoing.clear();
  pending.push_back(coll::isend(world(), serialized(person{}), right));
  coll::wait_all(pending);
  CHECK(first == std::string(50000, char('a' + left)));
  CHECK_FAILS(coll::mismatch_error, "is no serialized", refused.wait());
  CHECK(second == "kept");
  CHECK(coll::irecv(world(), serialized(second), coll::no_rank).wait().count == 0);
}

TEST_CASE("serialized objects are reduced and scanned in rank order") {
  const int r = world().rank(), p = world().size();
  std::string word;
  const auto mine = [&] { return serialized(word = word_of(r)); };
  coll::allreduce(world(), mine(), std::plus{});
  CHECK(word == joined(0, p));
  for (int at = 0; at != p; ++at) {
    coll::reduce(world(), mine(), coll::root{at}, std::plus{});
    CHECK(word == (r == at ? joined(0, p) : word_of(r)));
  }
  coll::scan(world(), mine(), std::plus{});
  CHECK(word == joined(0, r + 1));
  coll::exscan(world(), mine(), "none", std::plus{});
  CHECK(word == (r == 0 ? "none" : joined(0, r)));
  CHECK_FAILS(coll::argument_error, "is not a rank", coll::reduce(world(), mine(), coll::root{p}, std::plus{}));
}

TEST_CASE("a callable that throws on serialized objects changes none of them" * testing::several_ranks) {
  std::string word = word_of(world().rank());
  const auto fail = [](const std::string&, const std::string&) -> std::string { throw std::domain_error{"mine"}; };
  CHECK_FAILS(std::exception, world().rank() == 0 ? "mine" : "", coll::allreduce(world(), serialized(word), fail));
  CHECK_THROWS(coll::scan(world(), serialized(word), fail));
  CHECK(coll::allgather(world(), serialized(word)) == generated(world().size(), word_of));
}

TEST_CASE("serialized objects are scattered, traded and gathered, one for each rank or in ragged parts") {
  const int r = world().rank(), p = world().size();
  const coll::root last{p - 1};
  const words all = generated(p, word_of);
  CHECK(coll::scatter(world(), serialized(r == p - 1 ? all : words{}), last) == word_of(r));
  CHECK(coll::alltoall(world(), serialized(generated(p, [&](int target) { return word_of(r) + word_of(target); }))) ==
        generated(p, [&](int source) { return word_of(source) + word_of(r); }));

  // Rank r has r objects.
  const std::vector<std::size_t> counts = generated(p, [](std::size_t rank) { return rank; });
  words ragged;
  for (int rank = 0; rank != p; ++rank) ragged.insert(ragged.end(), rank, word_of(rank));
  const words mine(r, word_of(r));
  const auto everywhere = coll::allgatherv(world(), serialized(mine));
  CHECK(std::tie(everywhere.data, everywhere.counts) == std::tie(ragged, counts));
  CHECK(coll::gatherv(world(), serialized(mine), last).data == (r == p - 1 ? ragged : words{}));
  CHECK(coll::scatterv(world(), serialized(ragged), counts, last) == mine);
  CHECK(coll::alltoallv(world(), serialized(ragged), counts).data == words(r * p, word_of(r)));
  const auto reversed = generated(p, [&](int rank) { return p - 1 - rank; });
  CHECK(coll::scatterv(world(), serialized(all), coll::placed(std::vector(p, 1), reversed), last) ==
        words{word_of(p - 1 - r)});
  CHECK_FAILS(coll::argument_error, "there are 0 objects", (void)coll::scatter(world(), serialized(words{}), last));
}
