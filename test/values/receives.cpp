// Receives that size themselves or guard their buffer, and waits for several requests.
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "support/testing.hpp"

using namespace std::chrono_literals;
using coll::any_source, coll::any_tag, coll::from, coll::mismatch_error, coll::tag, coll::to;
using testing::generated, testing::world;
using list = std::vector<int>;
using indices = std::vector<std::size_t>;

namespace {

int right() { return (world().rank() + 1) % world().size(); }
int left() { return (world().rank() + world().size() - 1) % world().size(); }

list rising(int first, int count) {
  return generated(count, [&](int i) { return first + i; });
}

bool talks_to_plain_mpi() { return world().options().checks != coll::checks::full; }

/// Whether `receive` ends on rank 1 while rank 0, having started its send, makes no call of MPI's.
template <class Start>
bool ends_without_sender(const list& message, Start start) {
  const auto mark = std::filesystem::temp_directory_path() /
                    ("coll_received_" + std::to_string(coll::allgather(world(), getpid())[0]));
  bool has_ended = true;
  if (world().rank() == 1) {
    auto finish = start();
    coll::barrier(world());
    finish();
    std::ofstream{mark}.put('1');
  } else {
    coll::barrier(world());
  }
  if (world().rank() == 0) {
    auto sent = coll::isend(world(), message, to{1});
    for (int naps = 0; naps != 300 && !(has_ended = std::filesystem::exists(mark)); ++naps)
      std::this_thread::sleep_for(10ms);
    sent.wait();
  }
  coll::barrier(world());
  if (world().rank() == 0) std::filesystem::remove(mark);
  return coll::allreduce_value(world(), has_ended, coll::op::logical_and);
}

}  // namespace

TEST_CASE("irecv sizes itself, whether it or its message comes first") {
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (const int length : {0, 1, 30000}) {
      auto early = coll::irecv<int>(comm, from{left()}, tag{3});
      coll::barrier(comm);
      coll::send(comm, rising(comm.rank(), length), to{right()}, tag{3});
      auto sent = coll::isend(comm, rising(-comm.rank(), length), to{right()}, tag{4});
      coll::ibarrier(comm).wait();  // A bare one would not let `early` match.
      const auto [data, source, label] = coll::irecv<int>(comm).wait();
      CHECK(std::tie(data, source, label) == std::tuple{rising(-left(), length), left(), 4});
      CHECK(early.wait().data == rising(left(), length));
      sent.wait();
    }
  CHECK(coll::irecv<int>(world(), coll::no_rank).wait().source == coll::no_rank);
}

TEST_CASE("a receive that sizes itself can be dropped, and refuses part of an element") {
  const coll::communicator comm = testing::fresh();
  (void)coll::irecv<int>(comm);
  auto pending = coll::irecv<int>(comm);
  coll::send(comm, std::array<char, 5>{}, to{comm.rank()});
  coll::send(comm, 7, to{comm.rank()});
  CHECK_THROWS_AS((void)pending.wait(), mismatch_error);
  CHECK(coll::recv<int>(comm).data == list{7});
}

TEST_CASE("receives of all kinds match as if MPI had been given each in turn") {
  const coll::communicator comm = testing::fresh();
  testing::dice roll{11};
  for (int trial = 0; trial != 60; ++trial) {
    // Each receive takes the first message that is left and fits its tag. -1 is the wildcard.
    const list tags = generated(8, [&](int) { return roll(0, 2); });
    list left_over = rising(0, 8), wanted, expected;
    while (!left_over.empty()) {
      wanted.push_back(roll(0, 2) == 0 ? -1 : tags[left_over[roll(0, int(left_over.size()) - 1)]]);
      const auto taken =
          std::ranges::find_if(left_over, [&](int i) { return wanted.back() < 0 || tags[i] == wanted.back(); });
      expected.push_back(*taken);
      left_over.erase(taken);
    }
    const int sent_before = roll(0, 8), length = roll(0, 1) == 0 ? 1 : 1000;
    std::vector<coll::request<>> sends;
    const auto send_all = [&] {
      coll::barrier(comm);
      for (int i = 0; i != 8; ++i) sends.emplace_back(coll::isend(comm, list(length, i), to{right()}, tag{tags[i]}));
    };
    std::vector<list> rooms(8, list(length, -1));
    std::vector<coll::request<coll::message<list>>> sizing(8);
    std::vector<coll::request<>> posted(8);
    list kinds;
    for (int i = 0; i != 8; ++i) {
      if (i == sent_before) send_all();
      const from<1> peer = roll(0, 1) == 0 ? any_source : from{left()};
      const tag label = wanted[i] < 0 ? any_tag : tag{wanted[i]};
      kinds.push_back(roll(0, i < sent_before ? 1 : 3));
      if (kinds[i] == 0) sizing[i] = coll::irecv<int>(comm, peer, label);
      if (kinds[i] == 1) posted[i] = coll::irecv(comm, rooms[i], peer, label);
      if (kinds[i] == 3) CHECK(coll::probe<int>(comm, peer, label).tag == tags[expected[i]]);
      if (kinds[i] >= 2) coll::recv(comm, rooms[i], peer, label);
    }
    if (sent_before == 8) send_all();
    for (int i = 7; i >= 0; --i) {
      if (kinds[i] == 0) rooms[i] = sizing[i].wait().data;
      posted[i].wait();
      CHECK(rooms[i] == list(length, expected[i]));
    }
    coll::wait_all(sends);
    coll::barrier(comm);
  }
}

TEST_CASE("a receive behind one that sizes itself takes a message that the other does not want") {
  const coll::communicator comm = testing::fresh();
  const to self{comm.rank()};
  int any = 0;
  auto first = coll::irecv<int>(comm, any_source, tag{1});
  auto second = coll::irecv(comm, any);
  coll::send(comm, 2, self, tag{2});
  CHECK(second.wait().tag == 2);
  CHECK(!first.test());
  coll::send(comm, 1, self, tag{1});
  CHECK(first.wait().data == list{1});
}

TEST_CASE("a receive goes to MPI as soon as the one that held it up has ended" * testing::several_ranks) {
  const coll::communicator comm = testing::fresh();
  const list sent = rising(comm.rank(), 30000);
  for (const int others : {0, 100})
    for (const bool is_dropped : {false, true}) {
      std::vector<coll::request<>> unrelated;
      for (int i = 0; i != others; ++i) unrelated.emplace_back(coll::irecv<int>(comm, from{left()}, tag{1}));
      list got(sent.size());
      auto first = coll::irecv<int>(comm, from{left()}, tag{0});
      auto second = coll::irecv(comm, got, from{left()}, tag{0});
      if (is_dropped) first = {};
      else coll::send(comm, 7, to{right()}), CHECK(first.wait().data == list{7});
      MPI_Barrier(MPI_COMM_WORLD);
      // The odd ranks are in plain MPI while their messages come.
      if (comm.rank() % 2 == 0 && right() != 0) coll::send(comm, sent, to{right()});
      MPI_Barrier(MPI_COMM_WORLD);
      if (comm.rank() % 2 != 0 || right() == 0) coll::send(comm, sent, to{right()});
      second.wait();
      CHECK(got == rising(left(), 30000));
      coll::barrier(comm);
    }
}

TEST_CASE("a guarded receive of any length overruns nothing, however many are pending" * testing::several_ranks) {
  const coll::communicator comm = testing::fresh();
  constexpr int pending = 40;
  for (const int room : {0, 100, 3000}) {
    std::vector<list> buffers(pending, list(room + 9000, -1));
    std::vector<coll::request<coll::status>> arrivals;
    arrivals.reserve(pending);
    for (list& buffer : buffers) arrivals.push_back(coll::irecv(comm, std::span{buffer}.first(room), from{left()}));
    coll::barrier(comm);
    const auto length = [&](int i) { return room + std::array{0, 1, 9000}[i % 3]; };
    for (int i = 0; i != pending; ++i) coll::send(comm, rising(i, length(i)), to{right()});
    for (int i = 0; i != pending; ++i) {
      if (length(i) > room) CHECK_THROWS_AS(arrivals[i].wait(), mismatch_error);
      else CHECK(list(buffers[i].begin(), buffers[i].begin() + long(arrivals[i].wait().count)) == rising(i, room));
      CHECK(std::count(buffers[i].begin() + room, buffers[i].end(), -1) == 9000);
    }
  }
}

TEST_CASE("a guarded receive matches a typed send while its rank is in plain MPI" * testing::several_ranks) {
  if (!talks_to_plain_mpi()) {
    MESSAGE("skipped: under full checks both ends are coll");
    return;
  }
  for (const int length : {3, 30000}) {
    const list sent = rising(world().rank(), length);
    list got(length + 5), vouched(length);
    auto guarded = coll::irecv(world(), got, from{left()});
    auto exact = coll::irecv(world(), coll::exactly(vouched), from{left()});
    for (int i = 0; i != 2; ++i) MPI_Ssend(sent.data(), length, MPI_INT, right(), 0, world().native());
    got.resize(guarded.wait().count);
    exact.wait();
    CHECK(got == rising(left(), length));
    CHECK(vouched == got);
  }
}

TEST_CASE("a guarded receive needs the sender no more than MPI's own does" * testing::several_ranks) {
  const list message = rising(0, 300000);
  list got(message.size());
  MPI_Request plain = MPI_REQUEST_NULL;
  const auto by_mpi = [&] {
    MPI_Irecv(got.data(), int(got.size()), MPI_INT, 0, 0, world().native(), &plain);
    return [&] { MPI_Wait(&plain, MPI_STATUS_IGNORE); };
  };
  if (!talks_to_plain_mpi() || !ends_without_sender(message, by_mpi)) {
    MESSAGE("skipped: this MPI needs the sender");
    return;
  }
  for (const bool vouches : {false, true}) {
    got.assign(got.size(), -1);
    CHECK(ends_without_sender(message, [&] {
      auto arrival = vouches ? coll::irecv(world(), coll::exactly(got), from{0}) : coll::irecv(world(), got, from{0});
      return [arrival = std::move(arrival)]() mutable { arrival.wait(); };
    }));
    if (world().rank() == 1) CHECK(got == message);
  }
}

TEST_CASE("tests and waits for several requests report each once") {
  const coll::communicator comm = testing::fresh();
  const to self{comm.rank()};
  list got(5);
  auto arrivals = generated(5, [&](int i) { return coll::irecv(comm, got[i], any_source, tag{i}); });
  const auto deliver = [&](const list& tags) {
    for (const int label : tags) coll::send(comm, 10 + label, self, tag{label});
    for (const int label : tags)
      while (!arrivals[label].test()) continue;
  };
  CHECK(!coll::test_all(arrivals));
  CHECK(!coll::test_any(arrivals));
  CHECK(coll::test_some(arrivals).empty());
  deliver({3, 1});
  CHECK(coll::wait_some(arrivals) == indices{1, 3});
  CHECK(coll::test_all(arrivals[1], arrivals[3]));
  CHECK(!coll::test_all(arrivals[0], arrivals[3]));
  deliver({0, 2, 4});
  CHECK(coll::test_all(arrivals));
  CHECK(coll::test_any(arrivals) == 0);
  CHECK(coll::test_some(arrivals) == indices{2, 4});
  CHECK(!coll::test_any(arrivals));
  CHECK(coll::wait_some(arrivals).empty());
  CHECK(arrivals[2].wait().tag == 2);
  CHECK(got == rising(10, 5));
}

TEST_CASE("an error among several requests costs no index") {
  const coll::communicator comm = testing::fresh();
  list got(3);
  auto arrivals = generated(3, [&](int i) { return coll::irecv(comm, got[i], any_source, tag{i}); });
  for (int i = 0; i != 3; ++i) coll::send(comm, list(i == 1 ? 2 : 1), to{comm.rank()}, tag{i});
  while (!coll::test_all(arrivals)) continue;
  CHECK(coll::wait_some(arrivals) == indices{0, 2});
  CHECK_FAILS(mismatch_error, "with tag 1", coll::wait_some(arrivals));
  CHECK(coll::wait_some(arrivals).empty());
}
