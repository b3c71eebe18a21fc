// Grids, halos and meshes give the values of a serial computation, and refuse what is wrong.
#include <list>

#include "models.hpp"

namespace {

using models::values;
using testing::flat;
using testing::world;

template <class Plan, class... Fields>
concept can_exchange =
    requires(const Plan& plan, Fields&&... fields) { plan.exchange(std::forward<Fields>(fields)...); };
template <class Plan, class Field>
concept can_accumulate = requires(const Plan& plan, Field& field) { plan.accumulate(field); };
template <class Op>
concept can_combine =
    requires(const coll::graph_exchange<float>& plan, std::vector<float>& u, Op op) { plan.combine(op, u); };

using sheet = coll::tensor<float, coll::dims<2>>;
using sheet_halo = coll::halo<float, 2>;
static_assert(can_exchange<sheet_halo, sheet&, coll::view<float, coll::dims<3>>>);
static_assert(!can_exchange<sheet_halo> && !can_exchange<sheet_halo, sheet> && !can_exchange<sheet_halo, const sheet&>);
static_assert(!can_exchange<sheet_halo, std::vector<float>&> && !can_exchange<sheet_halo, std::list<float>&>);
static_assert(!can_exchange<coll::halo<double, 2>, sheet&>);
static_assert(can_accumulate<sheet_halo, sheet> && !can_accumulate<coll::halo<std::byte, 1>, std::vector<std::byte>>);
static_assert(can_combine<decltype(coll::op::max)> && !can_combine<decltype(coll::op::mean)> && !can_combine<int>);
static_assert(!std::constructible_from<coll::per_axis<2>, double, double> &&
              !std::constructible_from<coll::per_axis<2>, int>);
template <std::size_t N>
concept takes_one_number =
    requires(coll::grid<N> grid, int n) { grid.rank_at(n); } || requires(coll::grid<N> grid) { grid.neighbor({1}); } ||
    requires(coll::grid<N> grid) { grid.block(4); } || requires(coll::grid<N> grid) { grid.block(4, 0); } ||
    std::constructible_from<coll::dist_array<float, N>, coll::communicator, int>;
static_assert(takes_one_number<1> && !takes_one_number<2>);

/// A field of one component, and a column-major one of three, through every call.
template <std::size_t N>
void check_halo(const models::tiling<N>& tiles) {
  const int rank = tiles.ranks.comm().rank();
  const coll::halo<long, N> halo = tiles.plan();
  std::array<std::size_t, N + 1> reversed = tiles.shape(3).extents();
  std::reverse(reversed.begin(), reversed.end());
  values u, storage(3 * tiles.cells[rank]);
  const auto v = coll::transpose(coll::as_view(storage, coll::dims<N + 1>{reversed}));
  const auto reset = [&] {
    u = tiles.before(rank, 0, 1);
    std::iota(storage.begin(), storage.end(), 0);
    const values places = flat(v), wanted = tiles.before(rank, 1, 3);
    for (std::size_t at = 0; at != places.size(); ++at) storage[places[at]] = wanted[at];
    return coll::as_view(u, halo.shape());
  };
  halo.exchange(reset(), v);
  CHECK(u == tiles.exchanged(rank, 0, 1));
  CHECK(flat(v) == tiles.exchanged(rank, 1, 3));
  halo.start(reset()).wait();
  CHECK(u == tiles.exchanged(rank, 0, 1));
  if (rank % 2 == 0) halo.accumulate(v, reset());
  else halo.start_accumulate(v, reset()).wait();
  CHECK(u == tiles.accumulated(rank, 0, 1));
  CHECK(flat(v) == tiles.accumulated(rank, 1, 3));
  if (tiles.overlap == std::array<bool, N>{}) return;
  if (rank % 2 == 0) halo.allreduce(models::weigh, reset(), v);
  else halo.start_allreduce(models::weigh, reset(), v).wait();
  CHECK(u == tiles.reduced(rank, 0, 1, models::weigh));
  CHECK(flat(v) == tiles.reduced(rank, 1, 3, models::weigh));
}

template <std::size_t N>
void check_random_halos(int count, int longest) {
  testing::dice roll{N};
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (int round = 0; round != count; ++round)
      check_halo(models::tiling<N>::random(comm, roll, longest, round % 2 == 1));
}

/// Each rank holds n^3 nodes, and shares those of its surface with the up to 26 ranks that touch them.
struct node_block {
  static constexpr int n = 3;

  explicit node_block(const coll::grid<3>& ranks) : grid(ranks) {
    for (int direction = 0; direction != 27; ++direction) {
      const std::array<int, 3> steps{direction / 9 - 1, direction / 3 % 3 - 1, direction % 3 - 1};
      coll::link shared{grid.neighbor(steps)};
      if (direction == 13 || shared.peer == coll::no_rank) continue;
      for (int node = 0; node != n * n * n; ++node) {
        bool touches = true;
        for (int axis = 0; axis != 3; ++axis)
          touches = touches && (steps[axis] == 0 || local(node)[axis] == (steps[axis] > 0 ? n - 1 : 0));
        if (touches) shared.indices.push_back(node);
      }
      links.push_back(shared);
    }
  }

  static std::array<int, 3> local(int node) { return {node / (n * n), node / n % n, node % n}; }

  /// The ranks that hold a node, in rising order.
  [[nodiscard]] std::vector<int> holders(int node) const {
    std::vector<int> ranks;
    for (int rank = 0; rank != grid.comm().size(); ++rank) {
      bool holds = true;
      for (int axis = 0; axis != 3; ++axis) {
        const int there = local(node)[axis] + (grid.coords()[axis] - grid.coords(rank)[axis]) * (n - 1);
        holds = holds && there >= 0 && there < n;
      }
      if (holds) ranks.push_back(rank);
    }
    return ranks;
  }

  coll::grid<3> grid;
  std::vector<coll::link> links;
};

}  // namespace

TEST_CASE("a grid has even dims, and ranks in row-major order") {
  const int size = world().size(), rank = world().rank();
  const coll::grid<2> grid{world(), {.dims = {0, 0}, .periodic = {true, false}}};
  int columns = 1;
  for (int length = 1; length * length <= size; ++length) columns = size % length == 0 ? length : columns;
  const int rows = size / columns, i = rank / columns, j = rank % columns;
  CHECK(grid.dims() == std::array{rows, columns});
  CHECK(grid.coords() == std::array{i, j});
  CHECK(grid.rank_at({i - rows, j}) == rank);
  CHECK(grid.neighbor(coll::axis{0}, -1) == (i + rows - 1) % rows * columns + j);
  CHECK(grid.neighbor(coll::axis{-1}, 1) == (j + 1 == columns ? int{coll::no_rank} : rank + 1));
  CHECK(grid.neighbor({INT64_MIN, INT64_MAX}) == coll::no_rank);
  CHECK(coll::allgather(grid.row(), rank) == testing::generated(columns, [&](int k) { return i * columns + k; }));
  CHECK(coll::allgather(grid.column(), rank) == testing::generated(rows, [&](int k) { return k * columns + j; }));
  CHECK(grid.row() == grid.along(coll::axis{1}));
  CHECK(coll::grid<3>{world(), {.dims = {1, 0, 1}}}.dims() == std::array{1, size, 1});

  const coll::index_block<2> mine = grid.block({3 * rows + 1, std::size_t{1}});
  const bool is_even = rows == 1;
  CHECK(mine.start == std::array<std::size_t, 2>{is_even || i == 0 ? 0U : 3U * i + 1, j == 0 ? 0U : 1U});
  CHECK(mine.extents == std::array<std::size_t, 2>{i == 0 ? 4U : 3U, j == 0 ? 1U : 0U});

  std::array<std::int64_t, 3> factors{};
  CHECK(coll::detail::factor_evenly(360, 360, factors));
  CHECK(factors == std::array<std::int64_t, 3>{9, 8, 5});
}

TEST_CASE("a bad grid is refused on all ranks") {
  const int size = world().size();
  const bool is_last = world().rank() == size - 1;
  CHECK_FAILS(coll::argument_error, std::to_string(size) + " x 2 do not multiply to " + std::to_string(size),
              coll::grid<2>{world(), {.dims = {size, is_last ? 2 : 1}}});
  CHECK_FAILS(coll::argument_error, "cannot multiply", coll::grid<2>{world(), {.dims = {0, size + 1}}});
  CHECK_FAILS(coll::argument_error, "negative", coll::grid<2>{world(), {.dims = {-1, -size}}});
  const coll::grid<2> grid{world()};
  CHECK_FAILS(coll::argument_error, "axis 2 is out of range", (void)grid.neighbor(coll::axis{2}, 1));
  CHECK_FAILS(coll::argument_error, "is not a rank", (void)grid.coords(size));
  CHECK_FAILS(coll::argument_error, "cannot have extent -4", (void)grid.block({4, -4}));
  if (size == 1) return;
  CHECK_FAILS(coll::mismatch_error, "periodic = true", coll::grid<1>{world(), {.periodic = {is_last}}});
  CHECK_FAILS(coll::mismatch_error, "1 x ", coll::grid<2>{world(), {.dims = {is_last ? 1 : size, 0}}});
}

TEST_CASE("random halos match a serial model") {
  check_random_halos<1>(12, 6);
  check_random_halos<2>(12, 9);
  check_random_halos<3>(4, 4);
  check_random_halos<4>(1, 2);
}

TEST_CASE("tall tiles are packed slab by slab") {
  const coll::grid<2> grid{world(), {.dims = {1, 0}, .periodic = {true, true}}};
  check_halo(models::tiling<2>{grid, {2100, world().size()}, {2, 1}, {1, 1}, true});
}

TEST_CASE("cube: a halo with edges and corners") {
  const coll::grid<3> grid{world(), {.periodic = {true, false, true}}};
  if (world().size() == 27) CHECK(grid.dims() == std::array{3, 3, 3});
  const auto [a, b, c] = grid.dims();
  check_halo(models::tiling<3>{grid, {2 * a + 1, 2 * b, 2 * c + 2}, {1, 1, 2}, {1, 2, 1}, true});
}

TEST_CASE("cube: tiles that share their outer layers, and a halo that reaches past them") {
  const coll::grid<3> grid{world(), {.periodic = {true, false, true}}};
  models::tiling<3>::cut_lists cuts;
  for (std::size_t axis = 0; axis != 3; ++axis)
    cuts[axis] = testing::generated(grid.dims()[axis] + 1, [](int tile) { return tile - tile / 2; });
  check_halo(models::tiling<3>{grid, cuts, {2, 1, 0}, {1, 2, 1}, true, {true, true, true}});
}

TEST_CASE("the core needs no ghosts, and the rim is the rest of the interior") {
  const coll::grid<2> grid{world().split(world().rank())};
  testing::dice roll{3};
  for (int round = 0; round != 40; ++round) {
    const auto some = [&](int most) { return std::array{roll(0, most), roll(0, most)}; };
    const std::array interior = some(6), lower = some(3), upper = some(3);
    const coll::halo<int, 2> halo{grid, {interior, lower, upper}};
    coll::tensor<int, coll::dims<2>> marks{halo.shape()}, wanted = marks;
    const auto mark = [&](const coll::index_block<2>& block, int value) {
      for (std::size_t y = 0; y != block.extents[0]; ++y)
        for (std::size_t x = 0; x != block.extents[1]; ++x) marks(block.start[0] + y, block.start[1] + x) += value;
    };
    mark(halo.core(), 10);
    for (const coll::index_block<2>& block : halo.rim()) {
      mark(block, 1);
      CHECK(block.extents[0] * block.extents[1] != 0);
    }
    for (int y = 0; y != interior[0]; ++y)
      for (int x = 0; x != interior[1]; ++x)
        wanted(lower[0] + y, lower[1] + x) =
            y >= lower[0] && y + upper[0] < interior[0] && x >= lower[1] && x + upper[1] < interior[1] ? 10 : 1;
    CHECK(marks == wanted);
  }
}

TEST_CASE("one number stands for all axes") {
  const coll::grid<2> grid{world()};
  CHECK(sheet_halo{grid, {.interior = 4, .width = 2}}.shape() == coll::dims<2>{8, 8});
  CHECK(sheet_halo{grid, {.interior = {4, 5}, .width = 0U, .upper_width = 3L}}.shape() == coll::dims<2>{7, 8});
}

TEST_CASE("a plan is empty until one is assigned") {
  using line_halo = coll::halo<int, 1>;
  using one = coll::shape<1>;
  line_halo halo;
  coll::graph_exchange<int> mesh;
  coll::exchange_group<line_halo, coll::graph_exchange<int>> group;
  coll::neighbor_exchange<int, coll::sends<one>, coll::receives<one>> echo;
  std::vector<int> u{0, 5, 0}, v{7, 0};
  CHECK(!(halo || mesh || group || echo));
  CHECK_FAILS(coll::argument_error, "the plan is empty", halo.exchange(u));
  CHECK_FAILS(coll::argument_error, "the plan is empty", (void)halo.interior(u));
  CHECK_FAILS(coll::argument_error, "the plan is empty", (void)mesh.start_combine(coll::op::sum, v));
  CHECK_FAILS(coll::argument_error, "exchange_group: the plan is empty", group.exchange(u, v));
  CHECK_FAILS(coll::argument_error, "neighbor_exchange: the plan is empty", (void)echo.adjoint()(std::array{1}));
  CHECK_FAILS(coll::argument_error, "plan 0 is empty", group = {halo, mesh});

  const int rank = world().rank();
  halo = {coll::grid<1>{world(), {.periodic = {true}}}, {.interior = 1}};
  CHECK_FAILS(coll::argument_error, "plan 1 is empty", group = {halo, mesh});
  mesh = {world(), {{{rank, {0}}}, {{rank, {1}}}}};
  group = {halo, mesh};
  echo = {world(), coll::to{rank}, coll::from{rank}};
  CHECK((halo && mesh && group && echo));
  halo = {}, mesh = {};
  group.exchange(u, v);
  CHECK(std::pair{u, v} == std::pair{std::vector{5, 5, 5}, std::vector{7, 7}});
  CHECK(std::get<0>(echo(std::array{3}))[0] == 3);
}

TEST_CASE("cube: hydrodynamics sums into shared nodes, overwrites one way, and fills appended ghosts") {
  const node_block block{coll::grid<3>{world()}};
  const int rank = world().rank(), nodes = node_block::n * node_block::n * node_block::n;
  if (world().size() == 27 && rank == 13) CHECK(block.links.size() == 26);

  std::vector<double> force(nodes, rank + 1), mass(nodes, 1);
  const coll::graph_exchange<double> sums{world(), {block.links, block.links, nodes}};
  sums.combine(coll::op::sum, force, mass);

  // The highest holder of a node dictates its position, as its link is listed last.
  coll::graph_options downward;
  for (const coll::link& each : block.links) (each.peer < rank ? downward.sends : downward.receives).push_back(each);
  std::vector<int> position(nodes, rank);
  coll::graph_exchange<int>{world(), downward}.exchange(position);

  for (int node = 0; node != nodes; ++node) {
    const std::vector<int> holders = block.holders(node);
    CHECK(mass[node] == holders.size());
    CHECK(force[node] == std::accumulate(holders.begin(), holders.end(), holders.size()));
    CHECK(position[node] == holders.back());
  }

  coll::graph_options appended{.sends = block.links};
  std::vector<int> owner(nodes, rank), wanted = owner;
  for (const coll::link& each : block.links) {
    const auto ghosts = testing::generated(each.indices.size(), [&](int i) { return wanted.size() + i; });
    appended.receives.push_back({each.peer, ghosts});
    wanted.insert(wanted.end(), ghosts.size(), each.peer);
  }
  owner.resize(wanted.size(), -1);
  coll::graph_exchange<int>{world(), appended}.exchange(owner);
  CHECK(owner == wanted);
}

TEST_CASE("fields may be many, interleaved, or of struct elements") {
  const int rank = world().rank(), size = world().size();
  for (const coll::communicator& comm : testing::usual_and_shrunk()) {
    const models::tiling<1> tiles{coll::grid<1>{comm, {.periodic = {true}}}, {40 * size}, {30}, {20}, false};
    const auto halo = tiles.plan();
    auto many = testing::generated(70, [&](int field) { return tiles.before(rank, field, 1); });
    values pairs = tiles.before(rank, 0, 2);
    const auto both = coll::as_view(pairs, 90, 2);
    halo.exchange(coll::subview(both, coll::all, 0), coll::each(many), coll::subview(both, coll::all, 1));
    CHECK(many == testing::generated(70, [&](int field) { return tiles.exchanged(rank, field, 1); }));
    CHECK(pairs == tiles.exchanged(rank, 0, 2));
  }
  using point = std::array<float, 3>;
  const coll::halo<point, 1> halo{coll::grid<1>{world(), {.periodic = {true}}}, {.interior = {1}, .upper_width = {0}}};
  std::vector<point> points{{1, 2, float(rank)}, {10, 20, 30}};
  halo.accumulate(points);
  CHECK(points == std::vector<point>{{0, 0, 0}, {11, 22, float(30 + (rank + 1) % size)}});
}

TEST_CASE("a bad halo is refused on all ranks") {
  const int size = world().size();
  const bool is_first = world().rank() == 0;
  const coll::grid<2> grid{world(), {.dims = {size, 1}, .periodic = {true, false}}};
  CHECK_FAILS(coll::argument_error, "more than 262144 pieces",
              sheet_halo{grid, {.interior = 1, .width = {1L << 40, 1}}});
  CHECK_FAILS(coll::argument_error, "the interior on axis 1 cannot be 0",
              sheet_halo{grid, {.interior = {2, is_first ? 0 : 1}, .overlap = {false, true}}});
  CHECK_FAILS(coll::argument_error, "axis 0 is periodic and its tiles overlap",
              sheet_halo{grid, {.interior = 1, .overlap = {true, true}}});
  CHECK_FAILS(coll::argument_error, "the width on axis 1 cannot be -1",
              sheet_halo{grid, {.interior = {4, 4}, .width = {1, is_first ? -1 : 1}}});
  CHECK_FAILS(coll::argument_error, "too large", sheet_halo{grid, {.interior = {1L << 40, 1L << 40}}});
  static_assert(std::is_convertible_v<bool, decltype(coll::halo_options<1>::overlap)> &&
                !std::is_convertible_v<bool, decltype(coll::halo_options<2>::overlap)>);
  // No neighbor needs these cells.
  CHECK(sheet_halo{grid, {.interior = {2, 1}, .width = {1, 5}}}.shape() == coll::dims<2>{4, 11});
  if (size == 1) return;
  CHECK_FAILS(coll::mismatch_error, "of rank 1 (1 x 4 of float, to rank 0) does not match side (1, 0) of rank 0 (1 x 5",
              sheet_halo{grid, {.interior = {3, is_first ? 5 : 4}}});
  CHECK_FAILS(coll::mismatch_error, "with corners (rank 0)",
              sheet_halo{grid, {.interior = {3, 3}, .corners = is_first}});
  CHECK_FAILS(coll::mismatch_error, "overlap 1 0", sheet_halo{grid, {.interior = 3, .overlap = {is_first}}});
  const coll::grid<2> open{world(), {.dims = {size, 1}}}, turned{world(), {.dims = {1, size}}};
  CHECK_FAILS(coll::mismatch_error, "periodic 1 0", sheet_halo{is_first ? grid : open, {.interior = 3}});
  CHECK_FAILS(coll::mismatch_error, "shape", sheet_halo{is_first ? turned : open, {.interior = 3}});
  CHECK_FAILS(coll::mismatch_error, "of double", {
    if (is_first) coll::halo<double, 2>{grid, {.interior = {3, 3}}};
    else sheet_halo{grid, {.interior = {3, 3}}};
  });
}

TEST_CASE("a bad field is refused before anything is sent") {
  const models::tiling<1> tiles{coll::grid<1>{world(), {.periodic = {true}}}, {2 * world().size()}, {1}, {1}, false};
  const auto halo = tiles.plan();
  const int rank = world().rank();
  values u = tiles.before(rank, 0, 1), longer(5);
  if (rank == 0) {
    CHECK_FAILS(coll::argument_error, "field 1 has shape 5, but the interior and its ghosts are 4",
                halo.exchange(u, longer));
    CHECK_FAILS(coll::argument_error, "halo at ", halo.accumulate(longer));
    for (int again = 0; again != 2; ++again)
      CHECK_FAILS(coll::argument_error, "fields 0 and 1 overlap", halo.exchange(u, u));
  }
  auto pending = halo.start(u);
  CHECK_FAILS(coll::argument_error, "already running", halo.exchange(u));
  CHECK_FAILS(coll::argument_error, "already running", (void)halo.start(u));
  coll::wait_all(pending);
  CHECK(u == tiles.exchanged(rank, 0, 1));

  u = tiles.before(rank, 0, 1);
  pending = halo.start_accumulate(u);
  pending.wait();
  CHECK(u == tiles.accumulated(rank, 0, 1));
}

TEST_CASE("random meshes match a serial model") {
  const int rank = world().rank();
  testing::dice roll{5};
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (int round = 0; round != 12; ++round) {
      const models::mesh mesh{comm, roll, round % 3 == 0 ? 90 : 6};
      const coll::graph_exchange<long> plan{comm, mesh.links};
      const std::size_t cells = mesh.cells[rank], depth = roll(0, 5);
      values u(cells), storage(cells * depth * 2);
      const auto v = coll::subview(coll::as_view(storage, cells, depth * 2), coll::all,
                                   round % 2 == 0 ? coll::slice{0, depth} : coll::slice{0, coll::all, 2});
      const auto check = [&](const std::function<void()>& run, const std::function<values(int, int)>& wanted) {
        u = mesh.before(rank, 0, 1);
        const values first = mesh.before(rank, 1, depth);
        for (std::size_t at = 0; at != first.size(); ++at) v(at / depth, at % depth) = first[at];
        run();
        CHECK(u == wanted(0, 1));
        CHECK(flat(v) == wanted(1, depth));
      };
      // It is neither commutative nor associative, so any other order shows.
      const auto weigh = [factor = 3L + round](long old, long arrived) { return (factor * old + arrived) % 1000003; };
      const auto weighed = [&](int field, int values) { return mesh.combined(rank, field, values, weigh); };
      check([&] { plan.exchange(u, v); }, [&](int field, int values) { return mesh.exchanged(rank, field, values); });
      check([&] { plan.accumulate(u, v); },
            [&](int field, int values) { return mesh.accumulated(rank, field, values); });
      check([&] { plan.combine(weigh, u, v); }, weighed);
      check([&] { plan.start_combine(weigh, v, u).wait(); }, weighed);
    }
}

TEST_CASE("a bad mesh is refused on all ranks") {
  using plan = coll::graph_exchange<int>;
  const int rank = world().rank(), size = world().size(), next = (rank + 1) % size, previous = (rank + size - 1) % size;
  const std::vector<coll::link> out{{next, {0, 1}}}, in{{previous, {2, 3}}};
  const auto on_first = [&](const coll::graph_options& bad) {
    plan{world(), rank == 0 ? bad : coll::graph_options{out, in}};
  };
  CHECK_FAILS(coll::argument_error, "index 3 in receive 0 is out of range for 3 cells (on rank 0)",
              on_first({.sends = out, .receives = in, .size = 3}));
  CHECK_FAILS(coll::argument_error, "index -1 in send 0", on_first({{{next, {0, -1}}}, in}));
  CHECK_FAILS(coll::argument_error, "is out of range", on_first({{{next, {0, SIZE_MAX}}}, in}));
  CHECK_FAILS(coll::argument_error, "source -1 is not a rank", on_first({out, {{-1, {2, 3}}}}));
  CHECK_FAILS(coll::mismatch_error, "(2 of int32_t, to rank 0) has no matching receive", on_first({.sends = out}));
  CHECK_FAILS(coll::mismatch_error, "(2 of int32_t, from rank 0) has no matching send", on_first({.receives = in}));
  CHECK_FAILS(coll::mismatch_error, "does not match receive 0 of rank 0 (1 of int", on_first({out, {{previous, {2}}}}));

  std::vector<int> u{rank, 1, 0, 0, 7}, shorter(3);
  CHECK_FAILS(coll::argument_error, "but the plan has 4 cells", plan{world(), {out, in, 4}}.exchange(u));
  const plan mesh{world(), {out, in}};
  CHECK_FAILS(coll::argument_error, "field 0 has shape 3, but the plan uses index 3", mesh.exchange(shorter));
  mesh.exchange(u);
  CHECK(u == std::vector{rank, 1, previous, 1, 7});
}
