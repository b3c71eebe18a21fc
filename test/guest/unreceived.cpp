// A message that nobody received never reaches a later communicator, to which MPI may give the identity of its own.
#include <optional>

#include "support/testing.hpp"

namespace {

using testing::world;
using list = std::vector<int>;

constexpr int past_eager_limit = 50000;

/// Rank 0 sends to rank 1, which drops the communicator without receiving.
void leave_message(int length, bool receiver_drops_first) {
  std::optional<coll::communicator> comm = testing::fresh();
  if (world().rank() == 1 && receiver_drops_first) comm.reset();
  coll::barrier(world());
  // A blocking send could wait for ever. One that owns its data goes on by itself.
  if (world().rank() == 0) (void)coll::isend(*comm, list(length, 13), coll::to{1});
  coll::barrier(world());
}

/// Messages between two ranks keep their order, so a stale one would be received first.
bool is_clean(const coll::communicator& comm) {
  if (comm.rank() == 0) coll::send(comm, 7, coll::to{1});
  return comm.rank() != 1 || coll::recv<int>(comm).data == list{7};
}

}  // namespace

TEST_CASE("unreceived: a message reaches none of the next communicators") {
  for (const int length : {1, past_eager_limit})
    for (const bool receiver_drops_first : {false, true}) {
      INFO("length ", length, ", the receiver drops first: ", receiver_drops_first);
      leave_message(length, receiver_drops_first);
      // Several at once, since any of them may be the one that takes the old identity.
      const std::array later{testing::fresh(), testing::fresh(), world().split(0)};
      for (const coll::communicator& comm : later) REQUIRE(is_clean(comm));
      for (const coll::communicator& comm : later) CHECK(coll::allreduce_value(comm, 1) == comm.size());
    }
}

TEST_CASE("unreceived: a message that is sent late does not reach a communicator that is made meanwhile") {
  std::optional<coll::communicator> old = testing::fresh();
  if (world().rank() != 0) old.reset();
  const coll::communicator later = testing::fresh();
  if (old) (void)coll::isend(*old, list{13}, coll::to{1});
  old.reset();
  REQUIRE(is_clean(later));
  REQUIRE(is_clean(testing::fresh()));
}

TEST_CASE("many_unreceived: such messages use up none of the 2,046 communicators of MPICH") {
  for (int round = 0; round != 2100; ++round) {
    CAPTURE(round);
    leave_message(round % 101 == 0 ? past_eager_limit : 1, round % 2 == 0);
    if (round % 25 == 0) REQUIRE(is_clean(testing::fresh()));
  }
}
