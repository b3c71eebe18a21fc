// Sends and receives.
#include <span>

#include "support/testing.hpp"

using coll::argument_error, coll::from, coll::mismatch_error, coll::tag, coll::to;
using testing::flat, testing::generated, testing::world;

namespace {

template <class... Arguments>
concept can_send =
    requires(const coll::communicator& comm, Arguments... arguments) { coll::send(comm, 1, arguments...); };

int right() { return (world().rank() + 1) % world().size(); }
int left() { return (world().rank() + world().size() - 1) % world().size(); }
std::vector<int> numbers_of(int rank, int count) {
  return generated(count, [&](int i) { return 1000000 * rank + i; });
}

}  // namespace

static_assert(can_send<to<1>> && can_send<coll::no_rank_t, tag> && !can_send<> && !can_send<int> && !can_send<tag> &&
              !can_send<decltype(coll::any_source)> && !can_send<to<2>>);

TEST_CASE("Caffe2: every ordered pair, with source and tag as outputs") {
  const int r = world().rank(), p = world().size();
  for (int source = 0; source != p; ++source)
    for (int target = 0; target != p; ++target) {
      const int label = source * p + target;
      const auto sent = numbers_of(source, 3 + label);
      for (int copy = 0; copy != 3 && r == source; ++copy) coll::send(world(), sent, to{target}, tag{label});
      if (r == target) {
        std::vector<int> room(100, -1);
        for (const coll::status found : {coll::probe<int>(world()), coll::recv(world(), room, from{source}, tag{label}),
                                         coll::recv(world(), room, coll::any_source, coll::any_tag)})
          CHECK(std::tuple{found.source, found.tag, found.count} == std::tuple{source, label, sent.size()});
        CHECK(std::equal(sent.begin(), sent.end(), room.begin()));
        CHECK(room[sent.size()] == -1);
        const auto [data, sender, with] = coll::recv<int>(world());
        CHECK(std::tie(data, sender, with) == std::tie(sent, source, label));
      }
      coll::barrier(world());
    }
}

TEST_CASE("Caffe2: a tensor whose shape the receiver does not know") {
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (const int rows : {0, 3, 500}) {
      const auto values = numbers_of(comm.rank(), rows * 20);
      const auto send = [&] {
        coll::send_tensor(comm, coll::transpose(coll::as_view(values, rows, 4, 5)), to{right()}, tag{9});
      };
      if (comm.rank() == 0) send();
      const auto [data, source, label] = coll::recv_tensor<int, 3>(comm);
      if (comm.rank() != 0) send();
      const auto theirs = numbers_of(left(), rows * 20);
      CHECK(data.shape() == coll::dims<3>{5, 4, rows});
      CHECK(flat(data) == flat(coll::transpose(coll::as_view(theirs, rows, 4, 5))));
      CHECK(std::pair{source, label} == std::pair{left(), 9});
    }
}

TEST_CASE("a wrong kind of message is refused and consumed") {
  const to self{world().rank()};
  const coll::tensor<int, coll::shape<2, 3>> matrix;
  coll::send_tensor(world(), matrix, self);
  coll::send_tensor(world(), matrix, self);
  coll::send(world(), matrix, self);
  coll::send(world(), matrix, self);
  coll::send(world(), std::array<char, 5>{}, self);
  coll::send_tensor(world(), 4.5, self);
  CHECK_FAILS(mismatch_error, "holds int32_t, not float", (void)coll::recv_tensor<float, 2>(world()));
  CHECK_FAILS(mismatch_error, "shape 2 x 3", (void)coll::recv_tensor<int, 3>(world()));
  CHECK_FAILS(mismatch_error, "not sent by send_tensor", (void)coll::recv_tensor<int, 2>(world()));
  std::array<int, 5> room{};
  CHECK_FAILS(mismatch_error, "has 6 elements, but the buffer holds 5", coll::recv(world(), room));
  CHECK_FAILS(mismatch_error, "messages.cpp", (void)coll::recv<int>(world()));
  CHECK(coll::recv_tensor<double, 0>(world()).data() == 4.5);
  CHECK(!coll::try_probe<int>(world()));
  coll::barrier(world());
}

TEST_CASE("under full checks, floats are not received as ints") {
  const auto comm = testing::fresh({.checks = coll::checks::full});
  for (int copy = 0; copy != 3; ++copy) coll::send(comm, std::array{1.0F, 2.0F}, to{comm.rank()});
  std::array room{7, 7};
  CHECK(coll::probe<float>(comm).count == 2);
  CHECK_FAILS(mismatch_error, "holds float, not int32_t", coll::recv(comm, room));
  CHECK_FAILS(mismatch_error, "holds float, not int32_t", coll::irecv(comm, room).wait());
  CHECK(room == std::array{7, 7});
  CHECK(coll::recv<std::array<float, 2>>(comm).data.at(0) == std::array{1.0F, 2.0F});
}

TEST_CASE("a message that is too long never reaches past the buffer") {
  for (const int count : {2, 3000, 200000})
    for (const int room : {0, count / 2, count - 1}) {
      const auto sent = numbers_of(world().rank(), count);
      std::vector<int> memory(count, -1);
      const auto part = std::span{memory}.first(room);
      CHECK_FAILS(mismatch_error, "sendrecv", coll::sendrecv(world(), sent, to{right()}, part, from{left()}));
      auto pending = coll::irecv(world(), part, from{left()});
      coll::send(world(), sent, to{right()});
      CHECK_FAILS(mismatch_error, "longer than the buffer", pending.wait());
      CHECK(std::count(memory.begin() + room, memory.end(), -1) == count - room);
    }
}

TEST_CASE("a blocking receive refuses a misfit from plain MPI, and leaves its buffer and the next message alone") {
  const auto comm = testing::fresh({.checks = coll::checks::standard});
  for (const int room : {1, 1024, 1025})
    for (const int bytes : {3, 4 * room - 1, 4 * room + 4, 4 * room + 20000, 6 << 20}) {
      const auto sent = numbers_of(comm.rank(), bytes / 4 + 1);
      MPI_Request plain[2]{};
      MPI_Isend(sent.data(), bytes, MPI_BYTE, right(), 4, comm.native(), &plain[0]);
      MPI_Isend(sent.data(), 1, MPI_INT, right(), 4, comm.native(), &plain[1]);
      std::vector<int> memory(room + 9000, -1);
      const auto part = std::span{memory}.first(room);
      const std::string cause =
          bytes % 4 != 0 ? std::to_string(bytes) + " bytes, which is no whole number of int32_t"
                         : std::to_string(bytes / 4) + " elements, but the buffer holds " + std::to_string(room);
      CHECK_FAILS(mismatch_error, "from rank " + std::to_string(left()) + " with tag 4 has " + cause,
                  coll::recv(comm, part));
      CHECK(memory == std::vector(memory.size(), -1));
      CHECK(coll::recv(comm, part, from{left()}, tag{4}).count == 1);
      CHECK(std::pair{memory[0], memory[1]} == std::pair{numbers_of(left(), 1)[0], -1});
      MPI_Waitall(2, plain, MPI_STATUSES_IGNORE);
    }
}

TEST_CASE("a sendrecv that refuses its message still delivers its own to plain MPI" * testing::several_ranks) {
  const auto comm = testing::fresh({.checks = coll::checks::standard});
  for (const int count : {2, 1 << 20}) {
    const auto mine = numbers_of(comm.rank(), count);
    int room = -1;
    if (comm.rank() == 0) CHECK_FAILS(mismatch_error, "holds 1", coll::sendrecv(comm, mine, to{1}, room, from{1}));
    CHECK(room == -1);
    if (comm.rank() != 1) continue;
    std::vector<int> got(count);
    MPI_Ssend(mine.data(), count, MPI_INT, 0, 0, comm.native());
    MPI_Recv(got.data(), count, MPI_INT, 0, 0, comm.native(), MPI_STATUS_IGNORE);
    CHECK(got == numbers_of(0, count));
  }
}

TEST_CASE("receives that repeat or change their communicator, peer, tag and length get their own messages") {
  std::vector<int> room(1100);
  for (int generation = 0; generation != 3; ++generation) {
    const std::array comms{testing::fresh(), testing::fresh()};
    for (int turn = 0; turn != 24; ++turn) {
      const bool goes_right = turn / 6 % 2 == 0;
      const int source = goes_right ? left() : right(), label = 7 + turn / 3 % 2 * 16 * generation;
      const int count = std::array{1, 1024, 0, 1100, 50}[turn % 5];
      const coll::status found = coll::sendrecv(comms[turn / 9 % 2], numbers_of(world().rank() + turn, count),
                                                to{goes_right ? right() : left()},
                                                std::span{room}.first(std::max(count, 60)), from{source}, tag{label});
      CHECK(std::tuple{found.source, found.tag, found.count} == std::tuple{source, label, std::size_t(count)});
      CHECK(std::vector(room.begin(), room.begin() + count) == numbers_of(source + turn, count));
    }
  }
}

TEST_CASE("blocking messages of contiguous data allocate nothing" * testing::several_ranks) {
  // Full checks and timeouts make MPI work in copies.
  const auto comm = testing::fresh({.checks = coll::checks::standard, .timeout = coll::no_timeout});
  for (const int count : {1, 30000}) {
    const auto mine = numbers_of(comm.rank(), count);
    std::vector<int> room(count);
    coll::sendrecv(comm, mine, to{right()}, room, from{left()});
    const long before = testing::allocations;
    coll::sendrecv(comm, mine, to{right()}, room, from{left()});
    if (comm.rank() == 0) coll::send(comm, mine, to{1});
    if (comm.rank() == 1) coll::recv(comm, room);
    CHECK(testing::allocations == before);
  }
}

TEST_CASE("sendrecv around a ring: apart, in place, strided, and with open ends") {
  const int r = world().rank(), p = world().size();
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (const int count : {0, 1, 30000}) {
      auto mine = numbers_of(r, count);
      std::vector<int> spaced(2 * count);
      const auto odd = coll::subview(spaced, coll::slice{1, coll::all, 2});
      CHECK(coll::sendrecv(comm, mine, to{right()}, odd, from{left()}).count == std::size_t(count));
      CHECK(flat(odd) == numbers_of(left(), count));
      coll::sendrecv(comm, mine, to{left()}, mine, coll::any_source, tag{1}, tag{1});
      CHECK(mine == numbers_of(right(), count));
    }
  int got = -1;
  const coll::status found =
      coll::sendrecv(world(), r, to{r + 1 < p ? r + 1 : coll::no_rank}, got, from{r > 0 ? r - 1 : coll::no_rank});
  CHECK(std::tuple{got, found.source, found.count} ==
        std::tuple{r - 1, r > 0 ? r - 1 : coll::no_rank, r > 0 ? 1U : 0U});
  coll::send(world(), r, coll::no_rank);
  CHECK(coll::recv<int>(world(), coll::no_rank).data.empty());
  CHECK(coll::irecv(world(), got, coll::no_rank).wait().source == coll::no_rank);
}

TEST_CASE("a bad rank, tag or overlap names the call, the value and the line, and harms nothing") {
  std::vector<int> data{1, 2, 3};
  const std::string place = "send at " __FILE__ ":" + std::to_string(__LINE__ + 1) + ": destination -1 ";
  CHECK_FAILS(argument_error, place, coll::send(world(), data, to{-1}));
  CHECK_FAILS(argument_error, "destination -2", (void)coll::isend(world(), data, to{-2}));
  CHECK_FAILS(argument_error, "4294967296", coll::send(world(), data, to{1LL << 32}));
  CHECK_FAILS(argument_error, "source 18446744073709551615", coll::recv(world(), data, from{SIZE_MAX}));
  CHECK_FAILS(argument_error, "is not a rank", (void)coll::probe<int>(world(), from{world().size()}));
  CHECK_FAILS(argument_error, "tag -1", coll::recv(world(), data, from{0}, tag{-1}));
  CHECK_FAILS(argument_error, "tag 2147483648", coll::send(world(), data, to{0}, tag{1U << 31U}));
  CHECK_FAILS(argument_error, "wildcard", coll::send(world(), data, to{0}, coll::any_tag));
  CHECK_FAILS(argument_error, "overlap",
              coll::sendrecv(world(), std::span{data}.first(2), to{0}, std::span{data}.last(2), from{0}));
  CHECK(data == std::vector{1, 2, 3});
  CHECK(coll::allreduce_value(world(), 1) == world().size());
}

TEST_CASE("plain MPI on the native handle matches coll, and never sees coll's own traffic") {
  const auto comm = testing::fresh({.checks = coll::checks::standard});
  double got = 0;
  MPI_Request plain = MPI_REQUEST_NULL;
  MPI_Irecv(&got, 1, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm.native(), &plain);
  CHECK(coll::ialltoallv(comm, numbers_of(0, comm.size()), std::vector(comm.size(), 1)).wait().data ==
        std::vector(comm.size(), comm.rank()));
  coll::send(comm, 0.5 + comm.rank(), to{right()});
  MPI_Wait(&plain, MPI_STATUS_IGNORE);
  CHECK(got == 0.5 + left());
  coll::barrier(comm);
  MPI_Isend(&got, 1, MPI_DOUBLE, left(), 3, comm.native(), &plain);
  CHECK(coll::recv<double>(comm, from{right()}, tag{3}).data == std::vector{0.5 + comm.rank()});
  MPI_Wait(&plain, MPI_STATUS_IGNORE);
}

TEST_CASE("several receives from any source are pending at once, and wait_any reports each once") {
  const int p = world().size();
  const auto comm = testing::fresh();
  std::vector<int> rooms(p, -1), seen(p);
  auto receives = generated(p, [&](int i) { return coll::irecv(comm, rooms[i]); });
  auto sends = generated(p, [&](int rank) { return coll::request<>{coll::isend(comm, comm.rank(), to{rank})}; });
  for (int i = 0; i != p; ++i) {
    const std::size_t index = coll::wait_any(receives);
    CHECK(receives[index].wait().source == rooms[index]);
    seen[i] = rooms[index];
  }
  coll::wait_all(sends);
  std::sort(seen.begin(), seen.end());
  CHECK(seen == numbers_of(0, p));
  CHECK_FAILS(argument_error, "is pending", coll::wait_any(receives));
}

TEST_CASE("requests own temporaries, and dropping one is harmless") {
  const auto comm = testing::fresh();
  int untouched = -1;
  (void)coll::irecv(comm, untouched);
  coll::barrier(comm);
  (void)coll::isend(comm, numbers_of(comm.rank(), 100000), to{right()});
  CHECK(coll::recv<int>(comm, from{left()}).data == numbers_of(left(), 100000));
  CHECK(untouched == -1);

  auto got = coll::irecv(comm, std::vector<int>(4), from{left()});
  auto sent = coll::isend(comm, numbers_of(comm.rank(), 3), to{right()});
  coll::wait_all(sent, got);
  CHECK(got.test());
  const auto [data, source, label, count] = got.wait();
  CHECK(std::vector(data.begin(), data.begin() + long(count)) == numbers_of(source, 3));
  CHECK(sent.wait() == numbers_of(comm.rank(), 3));
  CHECK_FAILS(argument_error, "handed it out", (void)sent.wait());
}
