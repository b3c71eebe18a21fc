// request::then.
#include <atomic>
#include <functional>
#include <thread>

#include "overlap/absence.hpp"

using namespace std::chrono_literals;
using absence::has_progress_thread;
using absence::part_of;
using absence::sum_of;
using testing::fresh;
using testing::world;

namespace {

/// What a callback has seen.
struct witness {
  auto callback() {
    return [this](const std::exception_ptr& error) {
      if (error) cause = testing::thrown<std::exception>([&] { std::rethrow_exception(error); });
      is_right = !holds || holds();
      thread = std::this_thread::get_id();
      ++calls;
    };
  }

  /// Under the progress thread, it calls neither coll nor MPI. Else it only waits for other things.
  void await() const {
    while (calls == 0)
      if (has_progress_thread()) std::this_thread::sleep_for(100us);
      else (void)coll::try_probe<int>(world(), coll::any_source, coll::tag{999});
  }

  void check_success() const {
    CHECK(calls == 1);
    CHECK(cause == "");
    CHECK(is_right);
  }

  [[nodiscard]] bool says(const char* part) const { return calls == 1 && cause.find(part) != std::string::npos; }

  std::function<bool()> holds{};
  std::atomic<int> calls{0};
  std::string cause{};
  bool is_right = false;
  std::thread::id thread{};
};

coll::to<1> right() { return coll::to{(world().rank() + 1) % world().size()}; }
int left_rank() { return (world().rank() + world().size() - 1) % world().size(); }
coll::from<1> left() { return coll::from{left_rank()}; }

/// It stays pending until `finish`.
struct own_message {
  static void finish() { coll::send(world(), 5, coll::to{world().rank()}, coll::tag{3}); }

  int value = 0;
  coll::request<coll::status> pending = coll::irecv(world(), value, coll::from{world().rank()}, coll::tag{3});
};

}  // namespace

TEST_CASE("a callback has run once, on complete data, however the request is ended") {
  using requests = std::array<coll::request<>, 1>;
  void (*const endings[])(requests&){[](requests& all) { all[0].wait(); },
                                     [](requests& all) { coll::wait_all(all); },
                                     [](requests& all) { coll::wait_any(all); },
                                     [](requests& all) { CHECK(coll::wait_some(all).size() == 1); },
                                     [](requests& all) { all[0] = {}; },
                                     [](requests& all) {
                                       while (!all[0].test()) std::this_thread::yield();
                                     },
                                     [](requests& all) {
                                       while (!coll::test_any(all)) std::this_thread::yield();
                                     }};
  for (const std::size_t count : {3, 40'000})
    for (const auto end : endings) {
      std::vector<int> data = part_of(world().rank(), count);
      witness seen{[&] { return data == sum_of(world().size(), count); }};
      auto first = coll::iallreduce(world(), data);
      first.then(seen.callback());
      requests moved{std::move(first)};
      end(moved);
      seen.check_success();
      moved[0].wait();
      CHECK(seen.calls == 1);
    }
}

TEST_CASE("a null pointer is no callback") {
  void (*const nothing)(std::exception_ptr) = nullptr;
  CHECK_FAILS(coll::argument_error, "null pointer", coll::ibarrier(testing::world()).then(nothing));
}

TEST_CASE("callbacks run without a wait for their requests, which keep their results") {
  const coll::communicator& comm = world();
  const std::size_t count = 50'000;
  std::vector<int> data = part_of(comm.rank(), count), room(count);
  const coll::graph_exchange<int> ring{comm, {{{(comm.rank() + 1) % comm.size(), {0}}}, {{left_rank(), {1}}}}};
  std::array field{comm.rank(), -1};
  witness seen[]{{[&] { return data == sum_of(comm.size(), count); }},
                 {},
                 {[&] { return room == part_of(left_rank(), count); }},
                 {},
                 {},
                 {},
                 {[&] { return field[1] == left_rank(); }}};
  auto sum = coll::iallreduce(comm, data);
  auto joined = coll::iallgatherv(comm, std::vector<int>(comm.rank(), 1));
  auto filled = coll::irecv(comm, room, left(), coll::tag{1});
  auto sized = coll::irecv<int>(comm, left(), coll::tag{2});
  auto first = coll::isend(comm, part_of(comm.rank(), count), right(), coll::tag{1});
  auto second = coll::isend(comm, part_of(0, count), right(), coll::tag{2});
  auto run = ring.start(field);
  witness* next = seen;
  [&](auto&... pending) { (pending.then(next++->callback()), ...); }(sum, joined, filled, sized, first, second, run);
  for (const witness& each : seen) each.await(), each.check_success();
  CHECK(int(joined.wait().data.size()) == comm.size() * (comm.size() - 1) / 2);
  CHECK(filled.wait().count == count);
  CHECK(sized.wait().data == part_of(0, count));
  CHECK(first.wait() == part_of(comm.rank(), count));
}

TEST_CASE("the helper runs no callback" * testing::several_ranks_on_one_machine) {
  const coll::communicator comm = fresh(
      {.transport = coll::transport::automatic, .ranks_per_node = 1000, .progress = coll::progress_mode::automatic});
  std::vector<int> data = part_of(comm.rank(), 1000);
  witness seen;
  auto pending = coll::iallreduce(comm, data);
  pending.then(seen.callback());
  absence::alone(0, [&] { pending.wait(); });
  pending.wait();
  seen.check_success();
  CHECK(seen.thread == std::this_thread::get_id());
}

TEST_CASE("callbacks run in their order, and at once on a request that has ended or is empty") {
  own_message mine;
  std::string order;
  mine.pending.then(
      [&, letter = std::make_unique<char>('a')](const std::exception_ptr&) mutable { order += *letter, letter = {}; });
  mine.pending.then([&](const std::exception_ptr&) { return order += 'b'; });
  CHECK(order == "");
  own_message::finish();
  while (!mine.pending.test()) continue;
  CHECK(order == "ab");
  witness seen[3];
  mine.pending.then(seen[0].callback()), seen[0].check_success();
  CHECK(mine.pending.wait().count == 1);
  mine.pending.then(seen[1].callback()), seen[1].check_success();
  coll::request<>{}.then(seen[2].callback()), seen[2].check_success();
}

TEST_CASE("a callback gets the error that the wait throws") {
  std::array<int, 1> room{};
  witness before, after;
  auto pending = coll::irecv(world(), room, left());
  pending.then(before.callback());
  coll::barrier(world());
  coll::send(world(), std::array{1, 2}, right());
  before.await();
  CHECK(before.says("longer than the buffer"));
  CHECK_FAILS(coll::mismatch_error, "longer than the buffer", pending.wait());
  pending.then(after.callback());
  CHECK(after.says("longer than the buffer"));
}

TEST_CASE("the wait throws what a callback has thrown") {
  own_message mine;
  witness next;
  mine.pending.then([](const std::exception_ptr&) { throw std::logic_error{"mine"}; });
  mine.pending.then(next.callback());
  own_message::finish();
  next.await(), next.check_success();
  CHECK_FAILS(std::logic_error, "mine", mine.pending.wait());
  CHECK(coll::allreduce_value(world(), 1) == world().size());
}

TEST_CASE("a callback cannot communicate") {
  own_message mine;
  const std::function<void()> calls[]{[] { coll::barrier(world()); },
                                      [] { (void)coll::ibarrier(world()); },
                                      [] { coll::send(world(), 1, right()); },
                                      [] { (void)world().subgroup({world().rank()}); },
                                      [] { fresh(); },
                                      [&] { mine.pending.wait(); }};
  std::vector<std::string> causes;
  mine.pending.then([&](const std::exception_ptr&) {
    for (const auto& call : calls) causes.push_back(testing::thrown<coll::error>(std::cref(call)));
  });
  own_message::finish();
  CHECK(mine.pending.wait().count == 1);
  CHECK(causes.size() == std::size(calls));
  for (const std::string& cause : causes) CHECK_MESSAGE(cause.find("must not communicate") != std::string::npos, cause);
  CHECK(coll::allreduce_value(world(), 1) == world().size());
}

TEST_CASE("a callback may own its request, and that its communicator") {
  for (int round = 0; round != 6; ++round) {
    int sum = 1;
    witness seen{[&] { return sum == world().size(); }};
    auto owner = std::make_unique<coll::request<>>(coll::iallreduce(fresh(), sum));
    coll::request<>& pending = *owner;
    if (round >= 4)
      while (!pending.test()) continue;
    pending.then([&, owner = std::move(owner)](const std::exception_ptr& error) mutable {
      if (round % 2 == 0) owner.reset();
      seen.callback()(error);
    });
    seen.await(), seen.check_success();
  }
}

TEST_CASE("a dropped receive tells that it was cancelled, and a dropped send goes on") {
  witness posted, sized, sent;
  own_message{}.pending.then(posted.callback());
  coll::irecv<int>(world(), left()).then(sized.callback());
  CHECK(posted.says("cancelled"));
  CHECK(sized.says("cancelled"));
  coll::barrier(world());
  coll::isend(world(), part_of(0, 200'000), right()).then(sent.callback());
  CHECK(coll::recv<int>(world(), left()).data == part_of(0, 200'000));
  sent.await(), sent.check_success();
}

TEST_CASE("a callback learns of a lost peer" * testing::several_ranks) {
  if (!world().uses_shared_memory()) return;
  witness seen;
  if (const coll::communicator comm = fresh(); comm.rank() == 0) {
    auto pending = coll::ibarrier(comm);
    pending.then(seen.callback());
    seen.await();
    CHECK(seen.says("dropped the communicator"));
  }
}

TEST_CASE("the progress thread times a request that has a callback, and lets be one that has ended") {
  if (!has_progress_thread()) return;
  const coll::communicator throwing = fresh({.timeout = 1s, .on_timeout = coll::on_timeout::throw_error});
  const coll::communicator aborting = fresh({.timeout = 900ms, .on_timeout = coll::on_timeout::abort});
  int value = 0, arrived = 0;
  auto sum = coll::iallreduce(aborting, 1);
  auto received = coll::irecv(aborting, arrived, left());
  auto sent = coll::isend(aborting, 7, right());
  witness seen;
  auto pending = coll::irecv(throwing, value, left());
  pending.then(seen.callback());
  seen.await();
  CHECK(seen.says("timed out after 1 s, waiting for a message from rank"));
  CHECK_THROWS_AS(pending.wait(), coll::timeout_error);
  CHECK(sum.wait() == world().size());
  CHECK((received.wait(), arrived) == 7);
}
