// Mistakes that only the levels across nodes can meet.
#include <chrono>

#include "nodes/layouts.hpp"

using namespace nodes;
using namespace std::literals;
using coll::mismatch_error, coll::timeout_error;
using testing::fresh, testing::world;

namespace {

coll::communicator impatient() {
  coll::communicator_options choices = in_runs_of(2);
  choices.timeout = 1s;
  MPI_Barrier(MPI_COMM_WORLD);
  return fresh(choices);
}

/// As errors write them: "rank 3" or "ranks 1, 4-5".
std::string named(const std::vector<int>& ranks) {
  std::string text;
  for (std::size_t i = 0; i != ranks.size(); ++i) {
    const bool follows = i != 0 && ranks[i] == ranks[i - 1] + 1;
    if (follows && i + 1 != ranks.size() && ranks[i + 1] == ranks[i] + 1) continue;
    text += (i == 0 ? "" : follows ? "-" : ", ") + std::to_string(ranks[i]);
  }
  return (ranks.size() == 1 ? "rank " : "ranks ") + text;
}

std::vector<int> members_of(const std::vector<int>& leaders, int leader) {
  std::vector<int> members;
  for (int rank = 0; rank != int(leaders.size()); ++rank)
    if (leaders[rank] == leader) members.push_back(rank);
  return members;
}

/// The ranks of a node that has several, and is not the first.
std::vector<int> later_node() {
  const std::vector<int> leaders = leaders_of(fresh(in_runs_of(2)));
  for (int leader = 1; leader != world().size(); ++leader)
    if (auto members = members_of(leaders, leader); members.size() > 1) return members;
  FAIL("the layout has no such node");
  return {};
}

bool is_among(const std::vector<int>& ranks) { return std::ranges::count(ranks, world().rank()) != 0; }

}  // namespace

TEST_CASE("lengths that would take different algorithms get the message that one node gives") {
  const coll::communicator comm = fresh(in_runs_of(2));
  const coll::communicator checked = fresh({coll::checks::full, coll::transport::mpi});
  const std::vector<int> node = later_node();
  for (const std::vector<int>& odd : {std::vector{0}, {node.back()}, node})
    for (const auto& [usual, other] : {std::pair{1, 2}, {1, 8000}, {8000, 100'000}, {100'000, 0}}) {
      std::vector<int> data(is_among(odd) ? other : usual, 7);
      const auto message = [&](const coll::communicator& ranks) {
        return testing::thrown<mismatch_error>([&] { coll::allreduce(ranks, data); });
      };
      const std::string across = message(comm);
      CHECK(across.find(std::to_string(other) + " (" + named(odd) + ")") != std::string::npos);
      CHECK(across == message(checked));
      CHECK(data == std::vector(data.size(), 7));
      CHECK(coll::allreduce_value(comm, 1) == comm.size());
    }
}

TEST_CASE("a timeout names the missing ranks on every node") {
  const std::vector<int> node = later_node();
  for (const std::vector<int>& missing : {std::vector{0, node.back()}, node}) {
    const coll::communicator comm = impatient();
    std::vector<int> data(100'000, 7);
    const auto call = [&] { return testing::thrown<timeout_error>([&] { coll::allreduce(comm, data); }); };
    if (!is_among(missing)) {
      const std::string what = call();
      const std::size_t start = what.find("waiting for ");
      CHECK(what.substr(std::min(start, what.size()), what.find(';') - start) == "waiting for " + named(missing));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (is_among(missing)) CHECK(call().find("timed out") != std::string::npos);
    CHECK(data == std::vector(data.size(), 7));
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

TEST_CASE("a timeout names a missing rank also where the others disagree") {
  const int missing = later_node().back();
  const coll::communicator comm = impatient();
  std::vector<int> data(comm.rank() + 1);
  if (comm.rank() != missing)
    CHECK_FAILS(timeout_error, "waiting for " + named({missing}), coll::allreduce(comm, data));
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_CASE("a callable that throws spares the ranks whose results do not need it") {
  const int me = world().rank(), last = world().size() - 1;
  const auto add = [](int a, int b) { return b < 0 ? throw std::domain_error{"mine"} : a + b; };
  const std::vector<int> leaders = leaders_of(fresh(in_runs_of(3)));
  for (const int length : {1, 30'000}) {
    const coll::communicator comm = fresh(in_runs_of(3));
    const std::vector<int> mine(length, me == last ? -1 : 1);
    std::vector<int> out(length);
    // Where the nodes are out of order, MPI folds what it likes.
    if (!std::ranges::is_sorted(leaders)) continue;
    coll::exscan(comm, mine, out, 0, add);
    CHECK(out == std::vector(length, me));
    const std::string what = testing::thrown<std::exception>([&] { coll::scan(comm, mine, out, add); });
    if (me == last) CHECK(what != "nothing was thrown");
    if (leaders[me] != leaders[last])
      CHECK(std::pair{what, out} == std::pair{"nothing was thrown"s, std::vector(length, me + 1)});
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

TEST_CASE("a rank that leaves is noticed on its node, which tells the others, with no timeout") {
  const std::vector<int> node = later_node();
  const int leaver = node.back();
  std::optional comm{fresh(in_runs_of(2))};
  if (world().rank() == leaver) {
    comm.reset();
  } else {
    const std::string what = testing::thrown<coll::error>([&] { coll::barrier(*comm); });
    CHECK(what.find(" without completing this call") != std::string::npos);
    if (world().rank() == 0 || (is_among(node) && node.size() == 2))
      CHECK(what.find(named({leaver}) + " dropped the communicator") != std::string::npos);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_CASE("a rank that comes late hears the first cause, and not that other nodes have failed over it") {
  const int leaver = later_node().back();
  std::optional comm{fresh(in_runs_of(2))};
  const bool is_late = world().rank() == 0;
  if (world().rank() == leaver) comm.reset();
  else if (!is_late) CHECK_FAILS(coll::error, " without completing this call", coll::barrier(*comm));
  MPI_Barrier(MPI_COMM_WORLD);
  if (is_late) CHECK_FAILS(coll::error, named({leaver}) + " dropped the communicator", coll::barrier(*comm));
  MPI_Barrier(MPI_COMM_WORLD);
}

TEST_CASE("a plan against a collective on one node fails on all, with no timeout") {
  const std::vector<int> node = later_node();
  const coll::communicator comm = fresh(in_runs_of(2));
  const int me = comm.rank(), peer = me == node[0] ? node[1] : me == node[1] ? node[0] : me;
  const coll::graph_exchange<int> mesh{comm, {{{peer, {0}}}, {{peer, {1}}}}};
  std::vector<int> cells{1, 2};
  if (me == node[1]) CHECK_FAILS(mismatch_error, "), barrier at ", mesh.exchange(cells));
  else CHECK_FAILS(coll::error, "failed without completing this call", coll::barrier(comm));
  MPI_Barrier(MPI_COMM_WORLD);
}
