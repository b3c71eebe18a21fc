// Communicators that only their members make, and the settings that they inherit.
#include <algorithm>
#include <ranges>
#include <thread>

#include "support/testing.hpp"

using namespace std::chrono_literals;
using testing::fresh;
using testing::generated;
using testing::world;

namespace {

constexpr auto throwing = coll::on_timeout::throw_error;

std::vector<int> all_ranks() {
  return generated(world().size(), [](int rank) { return rank; });
}

void check_members(const coll::communicator& team, const std::vector<int>& ranks) {
  CHECK(ranks[team.rank()] == world().rank());
  CHECK(coll::allgather(team, world().rank()) == ranks);
}

}  // namespace

TEST_CASE("overlapping subgroups take the order of their lists, beside the parent's calls") {
  const coll::communicator& comm = world();
  testing::dice roll{7};
  for (int round = 0; round != 6; ++round) {
    auto pending = coll::iallreduce(comm, comm.rank() + round);
    for (int group = 0; group != 3; ++group) {
      std::vector<int> ranks = all_ranks();
      for (int i = 0; i != comm.size(); ++i) std::swap(ranks[i], ranks[roll(0, i)]);
      ranks.resize(roll(1, comm.size()));
      if (std::ranges::count(ranks, comm.rank()) != 0) check_members(comm.subgroup(ranks), ranks);
    }
    CHECK(coll::allreduce_value(comm, 1) == comm.size());
    CHECK(pending.wait() == comm.size() * round + comm.size() * (comm.size() - 1) / 2);
  }
}

TEST_CASE("any range of integers lists the members") {
  const int me = world().rank();
  check_members(world().subgroup({std::size_t(me)}), {me});
  auto alike = std::views::iota(0L, long{world().size()}) | std::views::filter([=](long r) { return r % 2 == me % 2; });
  const coll::communicator half = world().subgroup(alike);
  check_members(half, generated(half.size(), [=](int i) { return 2 * i + me % 2; }));
  const short alone[]{short(half.rank())};
  check_members(half.subgroup(alone), {me});
}

TEST_CASE("a member that waits for the others advances its requests" * testing::several_ranks) {
  const coll::communicator& comm = world();
  const std::vector<int> sent(200'000, 3);
  if (comm.rank() == 0) {
    // It matches only inside coll, and the other member comes once it has.
    auto pending = coll::irecv<int>(comm, coll::from{1});
    check_members(comm.subgroup({1, 0}), {1, 0});
    CHECK(pending.wait().data == sent);
  } else if (comm.rank() == 1) {
    std::this_thread::sleep_for(20ms);
    coll::send(comm, sent, coll::to{0});
    check_members(comm.subgroup({1, 0}), {1, 0});
  }
}

TEST_CASE("a bad list is refused on its own rank") {
  const coll::communicator& comm = world();
  const int me = comm.rank();
  CHECK_FAILS(coll::argument_error, "subgroups.cpp", (void)comm.subgroup({}));
  CHECK_FAILS(coll::argument_error, "is listed twice", (void)comm.subgroup({me, me}));
  CHECK_FAILS(coll::argument_error, "member -1 is not a rank", (void)comm.subgroup({me, -1}));
  CHECK_FAILS(coll::argument_error, "member 4294967296 is not a rank", (void)comm.subgroup({me, 1LL << 32}));
  CHECK_FAILS(coll::argument_error, "is not a rank", (void)comm.subgroup(std::views::iota(0)));
  if (me != 0) CHECK_FAILS(coll::argument_error, "the list lacks this rank", (void)comm.subgroup({0}));
  check_members(comm.subgroup(all_ranks()), all_ranks());
}

TEST_CASE("all members learn of another order, and can try again" * testing::several_ranks) {
  std::vector<int> ranks = all_ranks();
  if (world().rank() == 1) std::swap(ranks[0], ranks[1]);
  const std::string what = testing::thrown<coll::mismatch_error>([&] { (void)world().subgroup(ranks); });
  CHECK_MESSAGE(what.find("ranks disagree on the order of the members: {") != std::string::npos, what);
  CHECK_MESSAGE(what.find("{1, 0") != std::string::npos, what);
  check_members(world().subgroup(all_ranks()), all_ranks());
}

TEST_CASE("other members are an error even for ranks that hear of them at second hand") {
  if (world().size() < 3) return;
  const coll::communicator comm = fresh();
  const std::vector<int> ranks = comm.rank() == 0 ? std::vector{0, 1} : all_ranks();
  CHECK_FAILS(coll::mismatch_error, "{0, 1} (rank 0)", (void)comm.subgroup(ranks));
  CHECK(coll::allreduce_value(comm, 1) == comm.size());
  CHECK_FAILS(coll::error, "makes no more subgroups", (void)comm.subgroup(all_ranks()));
}

TEST_CASE("a timeout names the missing member, who learns of it when it comes" * testing::several_ranks) {
  const coll::communicator comm = fresh({.timeout = 500ms, .on_timeout = throwing});
  if (comm.rank() == 0) CHECK_FAILS(coll::timeout_error, "waiting for rank 1", (void)comm.subgroup({0, 1}));
  coll::barrier(world());
  if (comm.rank() == 1) CHECK_FAILS(coll::timeout_error, "rank 0 timed out", (void)comm.subgroup({0, 1}));
}

TEST_CASE("a member that cannot come is noticed on the node" * testing::several_ranks) {
  if (!world().uses_shared_memory()) return;
  if (const coll::communicator comm = fresh(); comm.rank() == 0)
    CHECK_FAILS(coll::error, "rank 1 dropped the communicator", (void)comm.subgroup({0, 1}));
  if (world().options().progress == coll::progress_mode::thread || world().options().checks == coll::checks::full)
    return;
  const coll::communicator comm = fresh();
  if (comm.rank() == 0) CHECK_FAILS(coll::mismatch_error, "barrier at", (void)comm.subgroup({0, 1}));
  else CHECK_THROWS_AS(coll::barrier(comm), coll::error);
}

TEST_CASE("an aborting timeout needs all ranks, is inherited, and keeps buffers shared") {
  const coll::communicator comm = fresh({.timeout = 100s, .on_timeout = coll::on_timeout::abort});
  const coll::communicator_options inherited = comm.subgroup(all_ranks()).options();
  CHECK(inherited.on_timeout == coll::on_timeout::abort);
  CHECK(inherited.timeout == 100s);
  const coll::communicator untimed = fresh({.timeout = coll::no_timeout});
  CHECK(coll::shared_buffer<int>{comm, 10}.is_shared() == coll::shared_buffer<int>{untimed, 10}.is_shared());
  CHECK(fresh({.on_timeout = comm.rank() == 0 ? throwing : coll::on_timeout::abort}).options().on_timeout == throwing);
}

TEST_CASE("an aborting timeout takes no memory for copies") {
  std::vector<int> sent(300'000, 1), room(sent.size());
  const auto allocations_under = [&](const coll::communicator_options& choices) {
    const coll::communicator comm = fresh(choices);
    const coll::to right{(comm.rank() + 1) % comm.size()};
    const long before = testing::allocations;
    coll::broadcast(comm, sent, coll::root{0});
    coll::allreduce(comm, sent, room);
    coll::sendrecv(comm, sent, right, room, coll::from{(comm.rank() + comm.size() - 1) % comm.size()});
    return testing::allocations - before;
  };
  const auto bare = [](std::chrono::duration<double> timeout, coll::on_timeout action) {
    return coll::communicator_options{
        .checks = coll::checks::standard, .transport = coll::transport::mpi, .timeout = timeout, .on_timeout = action};
  };
  if (world().size() == 1) return;
  const long with_copies = allocations_under(bare(100s, throwing));
  const long without = allocations_under(bare(coll::no_timeout, throwing));
  CHECK(allocations_under(bare(100s, coll::on_timeout::abort)) == without);
  CHECK(with_copies > without);
}
