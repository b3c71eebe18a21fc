// Links from ids: what plans made of them do, against a serial model.
#include <map>
#include <set>

#include "support/testing.hpp"

namespace {

using testing::world;
using id_list = std::vector<std::uint64_t>;

/// Dense, strided, clustered, and at the top of the range.
std::uint64_t id_of(int pattern, std::uint64_t n) {
  return std::array{n, n << 48U, (n % 3 << 62U) + n / 3, UINT64_MAX - n}[pattern];
}

std::uint64_t value_at(int rank, std::size_t index) { return 1000 * std::uint64_t(rank) + index + 1; }

id_list values_of(int rank, std::size_t count) {
  return testing::generated(count, [&](int i) { return value_at(rank, i); });
}

}  // namespace

TEST_CASE("ghosts get the values of their owners") {
  testing::dice roll{4};
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (int pattern = 0; pattern != 4; ++pattern) {
      std::vector<id_list> ids(comm.size());
      std::map<std::uint64_t, std::uint64_t> values;
      const int total = roll(1, 200), rank = comm.rank();
      for (int n = 0; n != total; ++n) {
        const int owner = roll(std::min(pattern % 2, comm.size() - 1), comm.size() - 1);
        values[id_of(pattern, n)] = value_at(owner, ids[owner].size());
        ids[owner].push_back(id_of(pattern, n));
      }
      const std::size_t owned = ids[rank].size();
      for (id_list& each : ids)
        for (int ghosts = roll(0, 2) * 20; ghosts != 0; --ghosts) each.push_back(id_of(pattern, roll(0, total - 1)));

      const coll::graph_options links = coll::links_by_id(comm, ids[rank], owned);
      CHECK(links.size == std::int64_t(ids[rank].size()));
      id_list field = values_of(rank, owned);
      field.resize(ids[rank].size());
      coll::graph_exchange<std::uint64_t>{comm, links}.exchange(field);
      CHECK(field == testing::generated(field.size(), [&](int i) { return values[ids[rank][i]]; }));
    }
}

TEST_CASE("a holder of an id gets the values of all others, by rank and then by index") {
  testing::dice roll{5};
  const auto in_order = [](std::uint64_t a, std::uint64_t b) { return a * 1'000'003 + b; };
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (int pattern = 0; pattern != 4; ++pattern) {
      std::vector<id_list> ids(comm.size());
      for (id_list& each : ids)
        for (int cells = roll(0, 3) * 15; cells != 0; --cells) each.push_back(id_of(pattern, roll(0, roll(0, 150))));
      const int rank = comm.rank();
      id_list field = values_of(rank, ids[rank].size()), wanted = field, folded = field, whole(field.size());
      for (std::size_t i = 0; i != wanted.size(); ++i)
        for (int other = 0; other != comm.size(); ++other)
          for (std::size_t j = 0; j != ids[other].size(); ++j) {
            if (ids[other][j] != ids[rank][i]) continue;
            whole[i] = in_order(whole[i], value_at(other, j));
            if (other != rank || j != i) wanted[i] = in_order(wanted[i], value_at(other, j));
          }

      const coll::graph_options links = coll::shared_by_id(comm, ids[rank]);
      CHECK(links.size == std::int64_t(field.size()));
      const coll::graph_exchange<std::uint64_t> joints{comm, links};
      joints.combine(in_order, field);
      CHECK(field == wanted);
      joints.allreduce(in_order, folded);
      CHECK(folded == whole);
    }
}

TEST_CASE("ids are any integers") {
  const int rank = world().rank(), next = (rank + 1) % world().size();
  const auto check = [&](const coll::graph_options& links) {
    id_list field{value_at(rank, 0), 0};
    coll::graph_exchange<std::uint64_t>{world(), links}.exchange(field);
    CHECK(field[1] == value_at(next, 0));
  };
  check(coll::links_by_id(world(), {-rank, -next}, 1));
  const std::array<std::int8_t, 3> spaced{std::int8_t(rank - 128), 5, std::int8_t(next - 128)};
  check(coll::links_by_id(world(), coll::view<const std::int8_t, coll::dims<1>>{spaced.data(), coll::dims<1>{2}, {2}},
                          1U));
  CHECK(coll::shared_by_id(world(), std::set<short>{short(rank), -1}).sends.size() + 1 == std::size_t(world().size()));
  CHECK(coll::links_by_id(world(), id_list{}, 0).size == 0);
}

TEST_CASE("an id with no owner or with two is named on all ranks") {
  for (const coll::communicator& comm : testing::usual_and_shrunk()) {
    const int rank = comm.rank(), last = comm.size() - 1;
    const std::string on_last = "rank " + std::to_string(last);
    const std::uint64_t own = rank, huge = UINT64_MAX - 1;
    CHECK_FAILS(coll::mismatch_error, "id 18446744073709551614 has no owner, but is a ghost (on " + on_last + ")",
                (void)coll::links_by_id(comm, id_list{own, rank == last ? huge : 0}, 1));
    CHECK_FAILS(coll::mismatch_error, "id -9 has no owner", (void)coll::links_by_id(comm, {-9, -9}, 0));
    CHECK_FAILS(coll::mismatch_error, "id -7 has two owners: index 0 of " + on_last + ", and index 2",
                (void)coll::links_by_id(comm, {-7, last, -7}, rank == last ? 3 : 0));
    if (last != 0)
      CHECK_FAILS(coll::mismatch_error, "id 0 has two owners: index 0 of rank 0, and index 0 of " + on_last,
                  (void)coll::links_by_id(comm, {rank % last}, 1));
    CHECK(coll::links_by_id(comm, {rank, 0}, 1).receives.size() == 1);
  }
}

TEST_CASE("bad arguments for links from ids are errors on all ranks") {
  const bool errs = world().rank() == 0;
  const id_list ids{std::uint64_t(world().rank())};
  CHECK_FAILS(coll::argument_error, "owned cannot be 2, as the number of ids is 1",
              (void)coll::links_by_id(world(), ids, errs ? 2 : 1));
  CHECK_FAILS(coll::argument_error, "cannot be -1", (void)coll::links_by_id(world(), ids, errs ? -1 : 1));
  if (world().size() > 1)
    CHECK_FAILS(coll::mismatch_error, "element type",
                (void)(errs ? coll::shared_by_id(world(), ids) : coll::shared_by_id(world(), {1})));
  CHECK(coll::shared_by_id(world(), ids).sends.empty());
}
