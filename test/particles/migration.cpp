// migrate and migration: their results against a serial model, and their answers to mistakes.
#include <deque>
#include <memory_resource>

#include "model.hpp"

namespace {

using namespace particles;
using testing::world;

struct wide {
  std::array<long, 5> values;
  bool operator==(const wide&) const = default;
};

/// Rows of each length that has a loop of its own, and containers that are made anew.
struct swarm {
  explicit swarm(const numbers& rows)
      : id(rows),
        kind(vector_of<std::string>(rows)),
        mass(vector_of<std::pmr::vector<float>>(rows)),
        velocity(tensor_of<coll::shape<coll::dyn, 2>>(rows, 2)),
        nothing(tensor_of<coll::dims<2>>(rows, 0)) {
    for (const long row : rows) place.push_back({row, row + 1, row + 2}), state.push_back({{row, 1, 2, 3, -row}});
  }
  bool operator==(const swarm&) const = default;

  template <class Move>
  void move(const Move& how, const std::vector<int>& to) {
    how(to, kind, id, mass, nothing, place, velocity, state);
  }

  numbers id;
  std::string kind;
  std::pmr::vector<float> mass;
  std::vector<std::array<long, 3>> place;
  std::vector<wide> state;
  coll::tensor<long, coll::shape<coll::dyn, 2>> velocity;
  coll::tensor<long, coll::dims<2>> nothing;
};

/// Either call, by one type.
struct mover {
  template <class... Vectors>
  void operator()(const coll::destination_list& to, Vectors&... vectors) const {
    is_planned ? plan(to, vectors...) : coll::migrate(comm, to, vectors...);
  }

  /// Each rank passes one row on.
  void check_it_works() const {
    numbers row{comm.rank()};
    (*this)(std::vector{ring_step(comm, comm.rank(), 1)}, row);
    CHECK(row == numbers{ring_step(comm, comm.rank(), -1)});
  }

  coll::communicator comm;
  bool is_planned;
  coll::migration plan = is_planned ? ring_plan(comm) : coll::migration{};
};

std::vector<mover> both_calls() { return {{world(), false}, {world(), true}}; }

/// It refuses more than 8 elements.
template <class T>
struct tight_allocator : std::allocator<T> {
  template <class U>
  struct rebind {
    using other = tight_allocator<U>;
  };
  T* allocate(std::size_t count) { return count > 8 ? throw std::bad_alloc{} : std::allocator<T>::allocate(count); }
};

template <class... Vectors>
concept migrates = requires(coll::communicator comm, coll::migration plan, numbers to, Vectors&&... vectors) {
  coll::migrate(comm, to, std::forward<Vectors>(vectors)...);
  plan(to, std::forward<Vectors>(vectors)...);
};
static_assert(migrates<numbers&, std::string&> && !migrates<> && !migrates<numbers> && !migrates<const numbers&>);
static_assert(!migrates<std::vector<bool>&> && !migrates<std::span<int>&> && !migrates<std::array<int, 3>&>);
static_assert(!migrates<std::vector<std::string>&> && !migrates<coll::tensor<int, coll::shape<3, coll::dyn>>&>);

/// A program's own function of that name, whose arguments need conversions.
constexpr bool migrate(const coll::communicator&, std::span<const long>, numbers&) { return true; }
static_assert(requires(coll::communicator comm, numbers rows) {
  { migrate(comm, rows, rows) } -> std::same_as<bool>;
});

}  // namespace

TEST_CASE("random migrations match a serial model") {
  testing::dice roll{19};
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (const mover& how : {mover{comm, false}, mover{comm, true}})
      for (const auto& [rows, percent] :
           {std::pair{0, 0}, {5, 50}, {70, 0}, {130, 100}, {200, 10}, {1500, 1}, {1500, 30}, {9000, 6}}) {
        const model moves{comm.size(), roll, rows, percent, [&](int rank) {
                            if (roll(0, 9) == 0) return int{coll::no_rank};
                            return how.is_planned ? ring_step(comm, rank, roll(-1, 1)) : roll(0, comm.size() - 1);
                          }};
        swarm mine{moves.before(comm.rank())};
        mine.move(how, moves.destinations[comm.rank()]);
        CHECK(mine == swarm{moves.after(comm.rank())});
      }
}

TEST_CASE("a migration too long for the slots") {
  const int rank = world().rank(), source = ring_step(world(), rank, -1);
  const auto rows_of = [](int owner) {
    return testing::generated(owner == 0 ? 300'000 : 5, [=](int i) { return 9L * i + owner; });
  };
  for (const mover& how : both_calls()) {
    numbers rows = rows_of(rank);
    how(std::vector(rows.size(), ring_step(world(), rank, 1)), rows);
    CHECK(rows == rows_of(source));
  }
}

TEST_CASE("the memory of one long migration is not kept" * testing::several_ranks) {
  const int rank = world().rank();
  using heavy = std::array<char, 1 << 20>;
  for (const mover& how : both_calls()) {
    const long before = testing::live_bytes;
    for (const int count : {rank == 0 ? 40 : 0, 0}) {
      std::vector<heavy> rows(count);
      how(std::vector(count, 1), rows);
    }
    CHECK(testing::live_bytes - before < 24 << 20);
  }
}

TEST_CASE("destinations are any integers, and may be one of the vectors") {
  const int rank = world().rank(), next = ring_step(world(), rank, 1), source = ring_step(world(), rank, -1);
  const numbers given = testing::generated(200, [&](int i) { return i % 2 != 0 ? long{next} : rank; });
  const auto rows_of = [](int owner, int first, int step) {
    return testing::generated(200 / step, [=](int i) { return 1000L * owner + first + i * step; });
  };
  numbers wanted = rows_of(rank, 0, next == rank ? 1 : 2);
  for (const long row : next == rank ? numbers{} : rows_of(source, 1, 2)) wanted.push_back(row);
  for (const mover& how : both_calls()) {
    const auto check = [&](const coll::destination_list& to) {
      numbers rows = rows_of(rank, 0, 1);
      how(to, rows);
      CHECK(rows == wanted);
    };
    check(vector_of<std::vector<std::uint8_t>>(given));
    check(vector_of<std::deque<int>>(given));
    const numbers backwards(given.rbegin(), given.rend());
    check(coll::view<const long, coll::dims<1>>{&backwards.back(), coll::dims<1>{200}, {-1}});
    numbers owners = given, rows = rows_of(rank, 0, 1);
    how(owners, owners, rows);
    CHECK((rows == wanted && owners == numbers(200, rank)));
  }
}

TEST_CASE("rows with a bad destination stay, and only their rank throws") {
  const int rank = world().rank(), last = world().size() - 1, next = ring_step(world(), rank, 1);
  for (const mover& how : both_calls())
    for (const long bad : {-1L, last + 1L, (1L << 32) + last, 1L}) {
      // Rank 1 is a rank, but beyond three no neighbor of the last.
      if (bad == 1 && (!how.is_planned || last < 3)) continue;
      numbers rows{rank, 100 + rank, 200 + rank, 300 + rank}, to{next, rank, rank, rank};
      if (rank == last) to[1] = to[3] = bad;
      const std::string what = testing::thrown<coll::argument_error>([&] { how(to, rows); });
      const std::string cause =
          "destination " + std::to_string(bad) + " of row 1 is not a " + (bad == 1 ? "neighbor" : "rank");
      CHECK_MESSAGE(what.find(rank == last ? cause : "nothing was thrown") != std::string::npos, what);
      CHECK((rank != last || what.ends_with("2 such rows have stayed")));
      numbers wanted{100 + rank, 200 + rank, 300 + rank};
      wanted.insert(last == 0 ? wanted.begin() : wanted.end(), ring_step(world(), rank, -1));
      CHECK(rows == wanted);
      how.check_it_works();
    }
}

TEST_CASE("migrate refuses on all ranks what is wrong with one rank's vectors") {
  const mover how{world(), false};
  const bool errs = world().rank() == world().size() - 1;
  const std::vector<int> to(2, 0);
  numbers a{1, 2}, b{3, 4}, longer{5, 6, 7};
  CHECK_FAILS(coll::argument_error, "vector 1 has 3 rows, but there are 2 destinations", how(to, a, errs ? longer : b));
  CHECK_FAILS(coll::argument_error, "vectors 0 and 1 are the same", how(to, a, errs ? a : b));
  CHECK_FAILS(coll::argument_error, "migration.cpp:", coll::migrate(world(), to, longer));
  if (world().size() > 1) {
    std::vector<double> reals{1, 2};
    CHECK_FAILS(coll::mismatch_error, "int64_t, double (rank", errs ? how(to, a, reals) : how(to, a, b));
    CHECK_FAILS(coll::mismatch_error, "int64_t, int64_t (rank", errs ? how(to, a) : how(to, a, b));
    auto cells = tensor_of<coll::dims<2>>(a, errs ? 2 : 3);
    CHECK_FAILS(coll::mismatch_error, "int64_t[2] (rank", how(to, cells));
  }
  CHECK((a == numbers{1, 2} && b == numbers{3, 4} && longer == numbers{5, 6, 7}));
  how.check_it_works();
}

TEST_CASE("a rank whose vectors are wrong still takes part in a run" * testing::several_ranks) {
  const mover how{world(), true};
  const int rank = world().rank(), source = ring_step(world(), rank, -1);
  for (const bool is_twice : {false, true}) {
    numbers a{rank}, b{10 + rank};
    if (rank == 0 && !is_twice) b.push_back(7);
    const auto run = [&] { how(std::vector{ring_step(world(), rank, 1)}, a, rank == 0 && is_twice ? a : b); };
    if (rank != 0) run();
    else CHECK_FAILS(coll::argument_error, is_twice ? "are the same" : "vector 1 has 2 rows", run());
    CHECK(a == (rank == 0 ? numbers{0, source} : rank == 1 ? numbers{} : numbers{source}));
    if (rank == 0 && !is_twice) CHECK(b == numbers{10, 7, 10 + source});
    how.check_it_works();
  }
}

TEST_CASE("neighbors that disagree on their rows both throw, and keep them" * testing::several_ranks) {
  const coll::communicator comm = testing::fresh();
  const int rank = comm.rank(), other = rank < 2 ? 1 - rank : rank;
  const coll::migration plan{comm, {other}};
  coll::barrier(comm);
  numbers whole{1};
  std::vector<double> real{2};
  const std::vector to{other};
  if (rank < 2) CHECK_FAILS(coll::mismatch_error, "rows differ in type", rank == 0 ? plan(to, whole) : plan(to, real));
  CHECK((whole == numbers{1} && real == std::vector<double>{2}));
}

TEST_CASE("a bad list of neighbors is an error on all ranks") {
  const bool errs = world().rank() == 0;
  CHECK_FAILS(coll::argument_error, "neighbor -1 is not a rank", coll::migration{world(), {errs ? -1 : 0}});
  if (world().size() > 1)
    CHECK_FAILS(coll::mismatch_error, "neighbors must list each other",
                coll::migration{world(), {errs ? 1 : world().rank()}});
  numbers rows;
  CHECK_FAILS(coll::argument_error, "the plan is empty", coll::migration{}(rows, rows));
  mover{world(), true}.check_it_works();
}

TEST_CASE("a rank without memory for its arrivals keeps its rows, and its communicator breaks" *
          testing::several_ranks) {
  for (const bool is_planned : {false, true}) {
    const mover how{testing::fresh(), is_planned};
    const int rank = how.comm.rank();
    numbers roomy(rank < 2 ? 6 : 0, rank);
    std::vector<long, tight_allocator<long>> tight(roomy.size(), rank);
    const std::vector to(roomy.size(), 0);
    if (rank == 0) {
      CHECK_THROWS_AS(how(to, roomy, tight), std::bad_alloc);
      CHECK((roomy == numbers(6, 0) && tight.size() == 6));
      CHECK_FAILS(coll::error, "broken", how(to, roomy));
    } else {
      // It may learn of that before its own call is over.
      (void)testing::thrown<coll::error>([&] { how(to, roomy, tight); });
    }
    coll::barrier(world());
  }
}

TEST_CASE("in a steady state a migration allocates nothing") {
  const int rank = world().rank();
  const std::vector to =
      testing::generated(900, [&](int i) { return ring_step(world(), rank, i % 9 < 3 ? i % 3 - 1 : 0); });
  numbers rows(to.size());
  for (const mover& how : both_calls()) {
    how(to, rows);
    const long before = testing::allocations;
    for (int step = 0; step != 3; ++step) how(to, rows);
    if (how.is_planned || world().uses_shared_memory()) CHECK(testing::allocations == before);
  }
}
