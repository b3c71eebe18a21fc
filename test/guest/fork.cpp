// A forked child does not speak for its parent.
#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <map>
#include <thread>

#include "support/testing.hpp"

namespace {

using namespace std::chrono_literals;
using list = std::vector<int>;

// Everything is static, so that a child's exit destroys it. This environment comes before that of main, and owns MPI.
const coll::environment lasting_environment;
const coll::communicator comm{MPI_COMM_WORLD};
const int previous = (comm.rank() + comm.size() - 1) % comm.size();
const int next = (comm.rank() + 1) % comm.size();
const coll::graph_exchange<int> ring{comm, {{{next, {0}}}, {{previous, {1}}}}};
list field, sums, arrived;
std::vector<coll::request<>> pending;

/// Whether a child that exits after `body` has succeeded.
bool in_child(const std::function<bool()>& body) {
  (void)std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(100);  // A child that hangs must not outlive the job.
    std::exit(body() ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  int status = -1;
  while (waitpid(child, &status, 0) == -1 && errno == EINTR) continue;
  return status == 0;
}

bool just_exit() { return true; }

void check_that_all_works() {
  field = {comm.rank(), -1};
  ring.exchange(field);
  CHECK(field[1] == previous);
  CHECK(coll::allreduce_value(comm, 1) == comm.size());
  CHECK(coll::allreduce_value(comm.split(0), 1) == comm.size());
}

}  // namespace

TEST_CASE("a child's exit drops none of its parent's communicators and plans") {
  if (comm.rank() == 1) {
    CHECK(in_child(just_exit));
    // The others have the time to look for the cause of the delay.
    std::this_thread::sleep_for(300ms);
  }
  check_that_all_works();
}

TEST_CASE("a child's exit neither waits for its parent's requests nor cancels them") {
  field = {comm.rank(), -1};
  sums = {1, 2};
  arrived = {-1};
  // The others start only after the child has gone, so none of the requests can end in it.
  if (comm.rank() != 0) coll::barrier(testing::world());
  pending.push_back(ring.start(field));
  pending.push_back(coll::iallreduce(comm, sums));
  pending.emplace_back(coll::iallgatherv(comm, list(comm.rank())));
  pending.emplace_back(coll::irecv(comm, arrived, coll::from{previous}));
  if (comm.rank() == 0) {
    CHECK(in_child(just_exit));
    coll::barrier(testing::world());
  }
  coll::send(comm, comm.rank(), coll::to{next});
  coll::wait_all(pending);
  pending.clear();
  CHECK(field[1] == previous);
  CHECK(sums == list{comm.size(), 2 * comm.size()});
  CHECK(arrived[0] == previous);
  check_that_all_works();
}

TEST_CASE("a child's calls are refused, and leave its parent unharmed") {
  field = {0, 0};
  const std::map<std::string, void (*)()> calls{{"a collective", [] { coll::barrier(comm); }},
                                                {"a request", [] { coll::ibarrier(comm).wait(); }},
                                                {"a send", [] { coll::send(comm, 1, coll::to{next}); }},
                                                {"a receive", [] { (void)coll::recv<int>(comm); }},
                                                {"a run", [] { ring.exchange(field); }},
                                                {"a split", [] { (void)comm.split(0); }},
                                                {"a communicator", [] { (void)testing::fresh(); }}};
  for (const auto& call : calls) {
    INFO(call.first);
    if (comm.rank() == 0)
      CHECK(in_child([&] { return testing::thrown<coll::error>(call.second) != "nothing was thrown"; }));
    coll::barrier(comm);
  }
  CHECK(!coll::try_probe<int>(comm));
  check_that_all_works();
}
