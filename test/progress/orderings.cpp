// Chosen orders of starts and waits: legal ones end on any layout of nodes, and hopeless ones are noticed.
#include <functional>
#include <map>
#include <optional>
#include <thread>

#include "coll/core/backoff.hpp"
#include "support/testing.hpp"

namespace {

using namespace std::chrono_literals;
using coll::from, coll::to;
using testing::generated, testing::world;

using list = std::vector<int>;
using requests = std::vector<coll::request<>>;
using communicator = coll::communicator;

constexpr int one_node = 1000;
constexpr int over_a_mebibyte = 270000;
/// Long enough for a waiting rank to look several times at what its peers are doing.
constexpr auto lateness = 300ms;

coll::communicator_options nodes_of(int ranks) {
  return {.transport = coll::transport::automatic, .ranks_per_node = ranks};
}

/// Ranks 0 and 1 on one node, and each other rank alone. A collective that fails among more ranks ends the job.
communicator first_two() {
  return communicator{world().split(std::max(world().rank(), 1)).native(), nodes_of(one_node)};
}

list numbers(int length, int salt) {
  return generated(length, [&](int i) { return i + 1000 * salt; });
}

/// A plan in which each rank sends to the next, and that checks what arrives.
class ring {
 public:
  explicit ring(const communicator& comm, int length = 3)
      : rank_(comm.rank()),
        previous_((rank_ + comm.size() - 1) % comm.size()),
        length_(length),
        plan_(comm, to{(rank_ + 1) % comm.size()}, from{previous_}, coll::sends{line{length}},
              coll::receives{line{length}}) {}

  coll::request<> start() {
    const int run = static_cast<int>(runs_.size());
    auto& [in, out] = runs_[run] = {numbers(length_, rank_ + 10 * run), list(length_)};
    return plan_.start_into(std::tie(in), std::tie(out));
  }

  void run() { start().wait(); }

  void check() {
    for (const auto& [run, buffers] : runs_) CHECK(buffers.second == numbers(length_, previous_ + 10 * run));
    runs_.clear();
  }

 private:
  using line = coll::dims<1>;

  int rank_;
  int previous_;
  int length_;
  coll::neighbor_exchange<int, coll::sends<line>, coll::receives<line>> plan_;
  std::map<int, std::pair<list, list>> runs_;
};

/// Requests of each kind, most of which have further stages to start after the call that made them has returned.
class backlog {
 public:
  explicit backlog(const communicator& comm) : comm_(comm), plan_(comm) {}

  void start() {
    const int r = comm_.rank(), p = comm_.size();
    sums_.assign(20000, r);
    arrived_.assign(20000, -1);
    gathered_ = coll::iallgatherv(comm_, mine_);
    parcels_ = coll::isparse_alltoall(comm_, leaving_);
    others_.emplace_back(coll::iallreduce(comm_, sums_));
    for (int run = 0; run != 3; ++run) others_.push_back(plan_.start());
    others_.emplace_back(coll::isend(comm_, list(20000, r), to{(r + 1) % p}, coll::tag{9}));
    others_.emplace_back(coll::irecv(comm_, arrived_, from{(r + p - 1) % p}, coll::tag{9}));
  }

  /// The last to start is the first awaited.
  void finish() {
    const int p = comm_.size(), previous = (comm_.rank() + p - 1) % p;
    for (; !others_.empty(); others_.pop_back()) others_.back().wait();
    CHECK(parcels_.wait().at(0).data == list{previous});
    list all;
    for (int rank = 0; rank != p; ++rank) all.insert(all.end(), rank + 1, rank);
    CHECK(gathered_.wait().data == all);
    CHECK(sums_ == list(20000, p * (p - 1) / 2));
    CHECK(arrived_ == list(20000, previous));
    plan_.check();
  }

 private:
  communicator comm_;
  ring plan_;
  list mine_ = list(comm_.rank() + 1, comm_.rank());
  std::map<int, list> leaving_{{(comm_.rank() + 1) % comm_.size(), {comm_.rank()}}};
  list sums_, arrived_;
  coll::request<coll::ragged<list>> gathered_;
  coll::request<std::vector<coll::parcel<list>>> parcels_;
  requests others_;
};

void test_until_done(coll::request<>& pending) {
  while (!pending.test()) std::this_thread::yield();
  pending.wait();
}

/// The ways to see one request end.
std::map<std::string, void (*)(requests&&)> waits() {
  return {{"wait", [](requests&& one) { one[0].wait(); }},
          {"test", [](requests&& one) { test_until_done(one[0]); }},
          {"wait_all", [](requests&& one) { coll::wait_all(one); }},
          {"wait_any", [](requests&& one) { coll::wait_any(one); }}};
}

requests only(coll::request<> pending) {
  requests one;
  one.push_back(std::move(pending));
  return one;
}

/// Calls in which some rank cannot go on until `last` has come.
using blocker = void (*)(const communicator& comm, int last);

std::map<std::string, blocker> blocking_collectives() {
  return {
      {"barrier", [](const communicator& comm, int) { coll::barrier(comm); }},
      {"short allreduce", [](const communicator& comm, int) { CHECK(coll::allreduce_value(comm, 1) == comm.size()); }},
      {"long allreduce",
       [](const communicator& comm, int) {
         static const list mine = numbers(over_a_mebibyte, comm.rank()),
                           most = numbers(over_a_mebibyte, comm.size() - 1);
         list data = mine;
         coll::allreduce(comm, data, coll::op::max);
         CHECK(data == most);
       }},
      {"long broadcast",
       [](const communicator& comm, int last) {
         static const list sent = numbers(over_a_mebibyte, 1);
         list data = comm.rank() == last ? sent : list(sent.size());
         coll::broadcast(comm, data, coll::root{last});
         CHECK(data == sent);
       }},
      {"allgatherv", [](const communicator& comm,
                        int) { CHECK(coll::allgatherv(comm, list{comm.rank()}).data == numbers(comm.size(), 0)); }},
      {"split", [](const communicator& comm, int) { CHECK(comm.split(0).size() == comm.size()); }},
      {"a new plan", [](const communicator& comm, int) { const ring plan{comm}; }}};
}

void release_others(const communicator& comm) {
  for (int rank = 0; rank != comm.size(); ++rank)
    if (rank != comm.rank()) coll::send(comm, 5, to{rank});
}

std::map<std::string, blocker> other_waits() {
  return {{"a new communicator", [](const communicator&, int) { (void)testing::fresh(nodes_of(2)); }},
          {"probe and recv",
           [](const communicator& comm, int last) {
             if (comm.rank() == last) return release_others(comm);
             CHECK(coll::probe<int>(comm, from{last}, coll::tag{0}).count == 1);
             CHECK(coll::recv<int>(comm, from{last}, coll::tag{0}).data == list{5});
           }},
          {"long send",
           [](const communicator& comm, int last) {
             list data(20000);
             if (comm.rank() != last) return coll::send(comm, data, to{last});
             for (int rank = 0; rank != comm.size(); ++rank)
               if (rank != last) coll::recv(comm, data, from{rank}, coll::tag{0});
           }},
          {"test",
           [](const communicator& comm, int) {
             coll::request<> pending = coll::ibarrier(comm);
             test_until_done(pending);
           }},
          {"wait_any", [](const communicator& comm, int) { coll::wait_any(only(coll::ibarrier(comm))); }}};
}

/// One rank finishes the backlog before it enters the call, so the others have to work on theirs from inside it.
void cross(backlog& pending, const communicator& comm, const std::map<std::string, blocker>& calls, int last) {
  for (const auto& call : calls) {
    INFO(call.first, ", which rank ", last, " enters last");
    pending.start();
    if (comm.rank() == last) pending.finish();
    call.second(comm, last);
    if (comm.rank() != last) pending.finish();
    last = (last + 1) % comm.size();
  }
}

}  // namespace

TEST_CASE("every wait advances the requests of its own communicator") {
  for (const int per_node : {one_node, 3, 2, 1}) {
    CAPTURE(per_node);
    const communicator comm = testing::fresh(nodes_of(per_node));
    backlog pending{comm};
    cross(pending, comm, blocking_collectives(), per_node % comm.size());
    cross(pending, comm, other_waits(), per_node % comm.size());
  }
}

TEST_CASE("every wait advances the requests of other communicators") {
  for (const int per_node : {one_node, 2, 1}) {
    backlog pending{testing::fresh(nodes_of(per_node))};
    for (const int waiting_per_node : {one_node, 2, 1}) {
      INFO("requests on nodes of ", per_node, ", waits on nodes of ", waiting_per_node);
      const communicator comm = testing::fresh(nodes_of(waiting_per_node));
      cross(pending, comm, blocking_collectives(), per_node % comm.size());
      cross(pending, comm, other_waits(), per_node % comm.size());
    }
  }
}

TEST_CASE("a bare communicator's requests advance in its own collectives, and in those of one that is not bare") {
  const communicator bare = testing::fresh({.transport = coll::transport::mpi});
  backlog pending{bare};
  cross(pending, bare, blocking_collectives(), 0);
  cross(pending, testing::fresh(nodes_of(1)), blocking_collectives(), 1);
}

TEST_CASE("a plan's queued runs do not wait for those of another plan") {
  for (const int per_node : {one_node, 2, 1})
    for (const int length : {3, 130000}) {
      INFO("nodes of ", per_node, ", length ", length);
      const communicator comm = testing::fresh(nodes_of(per_node));
      ring stalled{comm, length}, lively{comm, length};
      requests early, late;
      for (int run = 0; comm.rank() == 0 && run != 3; ++run) early.push_back(stalled.start());
      for (int run = 0; run != 3; ++run) late.push_back(lively.start());
      coll::wait_all(late);
      coll::barrier(comm);
      for (int run = 0; comm.rank() != 0 && run != 3; ++run) stalled.run();
      coll::wait_all(early);
      stalled.check(), lively.check();
    }
}

TEST_CASE("after an error that all ranks throw, a late rank is only late") {
  coll::communicator_options checked = nodes_of(one_node);
  checked.checks = coll::checks::full;
  const communicator comm = testing::fresh(checked);
  const bool is_late = comm.rank() == 1;
  ring plan{comm};
  list data{1, 2}, uneven(comm.rank());
  // The ranks make different numbers of blocking and non-blocking calls.
  CHECK_FAILS(coll::mismatch_error, "length", coll::iallreduce(comm, uneven).wait());
  if (is_late) CHECK_FAILS(coll::mismatch_error, "operation", coll::allreduce(comm, data));
  else CHECK_FAILS(coll::mismatch_error, "operation", coll::iallreduce(comm, data).wait());
  coll::barrier(comm);
  if (is_late) std::this_thread::sleep_for(lateness);
  plan.run();
  plan.check();
  if (is_late) std::this_thread::sleep_for(lateness);
  coll::iallreduce(comm, data).wait();
  CHECK(data == list{comm.size(), 2 * comm.size()});
}

TEST_CASE("every kind of wait notices a peer that has dropped the communicator") {
  for (const auto& wait : waits()) {
    INFO(wait.first);
    list data{1, 2};
    if (const communicator pair = first_two(); world().rank() == 0) {
      CHECK_FAILS(coll::error, "rank 1 dropped the communicator", wait.second(only(coll::iallreduce(pair, data))));
    }
    coll::barrier(world());
  }
}

TEST_CASE("every kind of wait notices a peer of its node that has dropped the plan") {
  for (const int per_node : {one_node, 2})
    for (const auto& wait : waits()) {
      INFO(wait.first, " on nodes of ", per_node);
      const communicator comm = testing::fresh(nodes_of(per_node));
      const int peer = comm.rank() < 2 ? 1 - comm.rank() : int{coll::no_rank};
      list field{1, 2};
      if (const coll::graph_exchange<int> plan{comm, {{{peer, {0}}}, {{peer, {1}}}}}; comm.rank() == 0) {
        CHECK_FAILS(coll::error, "rank 1 dropped the plan", wait.second(only(plan.start(field))));
      }
      coll::barrier(world());
    }
}

TEST_CASE("wait_any notices a deadlock if none of its requests can end") {
  for (const bool peer_is_in_plan : {true, false}) {
    CAPTURE(peer_is_in_plan);
    const communicator pair = first_two();
    ring first{pair}, second{pair}, third{pair};
    if (world().rank() == 0) {
      requests hopeless = only(first.start());
      hopeless.push_back(second.start());
      CHECK_THROWS_AS(coll::wait_any(hopeless), coll::error);
      (void)testing::thrown<coll::error>([&] { coll::wait_all(hopeless); });
    } else if (world().rank() == 1) {
      CHECK_THROWS_AS(peer_is_in_plan ? third.run() : coll::barrier(pair), coll::error);
    }
    coll::barrier(world());
  }
}

TEST_CASE("wait_any notices a peer that has entered a blocking collective instead") {
  const communicator pair = first_two();
  list data{1, 2};
  if (world().rank() == 0)
    CHECK_FAILS(coll::mismatch_error, "operation", coll::wait_any(only(coll::iallreduce(pair, data))));
  if (world().rank() == 1) CHECK_THROWS_AS(coll::allreduce(pair, data), coll::error);
  coll::barrier(world());
}

namespace {

/// Rank 0 starts a run and lingers over it, while rank 1 waits in what rank 0 does next: another plan, or a collective.
/// Were rank 0 to wait for the run, that would be a deadlock.
void linger_over_run(const std::function<void(requests&)>& linger) {
  for (const bool peer_is_in_plan : {true, false}) {
    CAPTURE(peer_is_in_plan);
    const communicator pair = first_two();
    ring first{pair}, second{pair};
    requests pending;
    if (world().rank() == 0) pending.push_back(first.start());
    linger(pending);
    if (peer_is_in_plan) second.run();
    else coll::barrier(pair);
    if (world().rank() == 0) coll::wait_all(pending);
    else first.run();
    first.check(), second.check();
  }
}

}  // namespace

TEST_CASE("wait_any reports no deadlock, and causes no such report, while one of its requests can end") {
  if (world().size() < 3) return;
  linger_over_run([](requests& pending) {
    int word = 0;
    if (world().rank() == 2) {
      std::this_thread::sleep_for(lateness);
      coll::send(world(), word, to{0});
    } else if (world().rank() == 0) {
      pending.emplace_back(coll::irecv(world(), word, from{2}));
      CHECK(coll::wait_any(pending) == 1);
    }
  });
}

TEST_CASE("test reports no deadlock, and causes no such report") {
  linger_over_run([](requests& pending) {
    const auto end = std::chrono::steady_clock::now() + lateness;
    bool has_ended = false;
    for (; !pending.empty() && std::chrono::steady_clock::now() < end; std::this_thread::yield())
      has_ended |= pending[0].test();
    CHECK(!has_ended);
  });
}

TEST_CASE("test never times out, and wait_any does") {
  // Among several ranks, a slow machine could outlast this timeout in any call.
  const communicator alone{MPI_COMM_SELF, {.timeout = 20ms}};
  int word = 0;
  coll::request<> pending = coll::irecv(alone, word, from{0});
  for (int round = 0; round != 100; ++round) {
    CHECK(!pending.test());
    std::this_thread::sleep_for(1ms);
  }
  coll::send(alone, 7, to{0});
  test_until_done(pending);
  CHECK(word == 7);
  CHECK_FAILS(coll::timeout_error, "timed out", coll::wait_any(only(coll::irecv(alone, word, from{0}))));
}

TEST_CASE("a wait makes its costly checks only once it has lasted") {
  for (const int intervals : {1, 3}) {
    coll::detail::backoff pace;
    const double began = coll::detail::seconds_now();
    while (!pace.check_is_due(intervals)) pace.pause();
    CHECK(coll::detail::seconds_now() - began >= 0.01 * intervals);
  }
}
