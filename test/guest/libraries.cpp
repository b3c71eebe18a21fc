// Requests, plans and communicators pass between a program and the libraries that it loads and closes.
//
// A library that coll has pinned stays for good, so each case that closes one has a job of its own.
#include <dlfcn.h>

#include <functional>
#include <optional>

#include "guest/library.hpp"
#include "support/testing.hpp"

namespace {

using guest::gathering, guest::interval, guest::list;
using testing::world;

class loaded {
 public:
  explicit loaded(const char* file) : handle_(dlopen(file, RTLD_NOW | RTLD_LOCAL), &dlclose) {
    REQUIRE_MESSAGE(handle_ != nullptr, std::string{dlerror()});
    calls_ = reinterpret_cast<const guest::library* (*)()>(dlsym(handle_.get(), "guest_library"))();
  }

  const guest::library* operator->() const { return calls_; }

 private:
  std::unique_ptr<void, int (*)(void*)> handle_;
  const guest::library* calls_ = nullptr;
};

const std::array<coll::communicator_options, 2> layouts{
    {{.transport = coll::transport::automatic, .ranks_per_node = 1000},
     {.transport = coll::transport::automatic, .ranks_per_node = 1}}};

int previous() { return (world().rank() + world().size() - 1) % world().size(); }
int next() { return (world().rank() + 1) % world().size(); }

list gathered() {
  list all;
  for (int rank = 0; rank != world().size(); ++rank) all.insert(all.end(), rank + 1, rank);
  return all;
}

interval own_interval() { return {10 * world().rank(), 10 * world().rank() + 9}; }
interval whole_interval() { return {0, 10 * world().size() - 1}; }

}  // namespace

TEST_CASE("passing: what one library makes, the other and the program can use and drop") {
  const loaded first{FIRST_LIBRARY}, second{SECOND_LIBRARY};
  for (const coll::communicator_options& layout : layouts) {
    const coll::communicator comm = first->duplicate(layout);
    // Ranks need not make one call from the same library.
    CHECK((comm.rank() == 0 ? coll::allreduce_value(comm, 1) : second->count(comm)) == comm.size());

    const guest::mesh plan = second->ring(comm);
    list field{comm.rank(), -1};
    interval mine = own_interval();
    std::array pending{first->start_run(plan, field), second->start_joining(comm, mine)};
    gathering theirs = first->start_gathering(comm);
    gathering ours = coll::iallgatherv(comm, list(comm.rank() + 1, comm.rank()));
    CHECK(second->wait(ours) == gathered());
    CHECK(theirs.wait().data == gathered());
    first->wait(pending.at(1 - coll::wait_any(pending)));
    CHECK(field == list{comm.rank(), previous()});
    CHECK(mine == whole_interval());

    field = {-comm.rank(), 1};
    plan.exchange(field);
    CHECK(field[1] == -previous());
  }
}

TEST_CASE("passing: a wait in one library, on a communicator of its own, advances the requests of the others") {
  const loaded first{FIRST_LIBRARY}, second{SECOND_LIBRARY};
  for (const coll::communicator_options& layout : layouts) {
    const coll::communicator own = second->duplicate(layout), other = first->duplicate(layout);
    // Rank 0 enters the call only once the other ranks have advanced the request from inside it.
    const auto cross = [](gathering pending, const std::function<int()>& count) {
      if (world().rank() == 0) coll::wait_all(pending);
      CHECK(count() == world().size());
      CHECK(pending.wait().data == gathered());
    };
    cross(first->start_gathering(other), [&] { return second->count(own); });
    cross(first->start_gathering(other), [&] { return second->count(second->duplicate(layout)); });
    cross(first->start_gathering(other), [&] { return coll::allreduce_value(testing::fresh(layout), 1); });
    cross(coll::iallgatherv(world(), list(world().rank() + 1, world().rank())), [&] { return second->count(own); });
  }
}

TEST_CASE("passing: the program catches a library's error by its type") {
  const loaded first{FIRST_LIBRARY};
  CHECK_FAILS(coll::argument_error, "is not a rank", first->make_mistake(testing::fresh()));
}

TEST_CASE("closed_with_requests: they end, with its reduction and its datatype") {
  const coll::communicator comm = testing::fresh();
  std::optional<loaded> first{FIRST_LIBRARY};
  interval mine = own_interval(), arrived{};
  coll::request<> joining, receiving = (*first)->start_receiving(comm, arrived);
  gathering pending;
  // The others start after rank 0 has closed the library, so there nothing can have ended before.
  if (comm.rank() != 0) coll::barrier(world());
  joining = (*first)->start_joining(comm, mine);
  pending = (*first)->start_gathering(comm);
  first.reset();
  if (comm.rank() == 0) coll::barrier(world());
  coll::barrier(world());
  coll::send(comm, interval{comm.rank(), 5}, coll::to{next()});
  coll::wait_all(joining, receiving);
  CHECK(pending.wait().data == gathered());
  CHECK(mine == whole_interval());
  CHECK(arrived == interval{previous(), 5});
}

TEST_CASE("closed_with_handles: its communicator and plan work, and can be dropped") {
  std::optional<loaded> first{FIRST_LIBRARY};
  const coll::communicator comm = (*first)->duplicate({});
  const guest::mesh plan = (*first)->ring(comm);
  first.reset();
  list field{comm.rank(), -1};
  plan.exchange(field);
  CHECK(field[1] == previous());
  CHECK(loaded { SECOND_LIBRARY } -> count(comm.split(0)) == comm.size());
}

TEST_CASE("closed_when_done: it can be loaded again, and MPI ends without it") {
  for (int round = 0; round != 2; ++round) {
    const loaded first{FIRST_LIBRARY};
    // The library has only the program's communicator, and makes just a datatype and a reduction.
    interval mine = own_interval();
    first->start_joining(world(), mine).wait();
    CHECK(mine == whole_interval());
  }
  CHECK(coll::allreduce_value(world().split(0), 1) == world().size());
}
