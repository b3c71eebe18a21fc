// Groups of plans, and reductions over the cells that several ranks hold.
#include "models.hpp"

namespace {

using models::values, models::weigh;
using testing::generated, testing::world;

using line_halo = coll::halo<long, 1>;
using mixed_group = coll::exchange_group<line_halo, coll::graph_exchange<std::byte>>;
using bytes = std::vector<std::byte>;

template <class... Fields>
concept can_exchange = requires(const mixed_group& group, Fields&&... fields) { group.exchange(fields...); };
template <class Group>
concept can_accumulate = requires(const Group& group, values& u, bytes& v) { group.accumulate(u, v); };
static_assert(can_exchange<values, bytes> && can_exchange<coll::buffer_list<long>, bytes>);
static_assert(!can_exchange<values> && !can_exchange<bytes, values> && !can_exchange<values, bytes, bytes>);
static_assert(!can_exchange<const values, bytes> && !can_accumulate<mixed_group>);

template <class T>
std::vector<T> as(const values& numbers) {
  return {numbers.begin(), numbers.end()};
}

line_halo ring_halo(const coll::communicator& comm, int interior, bool overlaps = false) {
  return {coll::grid<1>{comm, {.periodic = {true}}}, {.interior = interior, .overlap = {overlaps}}};
}

}  // namespace

TEST_CASE("random groups of other types, widths and grids match a serial model") {
  const int rank = world().rank();
  testing::dice roll{21};
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (int round = 0; round != 6; ++round) {
      const auto line = models::tiling<1>::random(comm, roll, 5);
      const auto sheet = models::tiling<2>::random(comm, roll, 12);
      const models::mesh mesh{comm, roll, 9};
      const coll::halo<long, 2> halo = sheet.plan();
      const coll::exchange_group all{line.plan<std::uint8_t>(), halo, coll::graph_exchange<long>{comm, mesh.links}};
      for (int run = 0; run != 4; ++run) {
        const int depth = roll(0, 3), count = roll(0, 2);
        auto mask = as<std::uint8_t>(line.before(rank, 0, 1));
        values u = sheet.before(rank, 1, depth);
        auto many = generated(count, [&](int field) { return mesh.before(rank, field, 1); });
        const auto field = coll::as_view(u, sheet.shape(depth));
        if (run == 0) all.exchange(mask, field, coll::each(many));
        if (run == 1) all.accumulate(mask, field, coll::each(many));
        if (run == 2) all.start(mask, field, coll::each(many)).wait();
        if (run == 3) all.start_accumulate(mask, field, coll::each(many)).wait();
        const auto wanted = run % 2 == 0 ? &models::model::exchanged : &models::model::accumulated;
        CHECK(mask == as<std::uint8_t>((line.*wanted)(rank, 0, 1)));
        CHECK(u == (sheet.*wanted)(rank, 1, depth));
        CHECK(many == generated(count, [&](int i) { return (mesh.*wanted)(rank, i, 1); }));
      }
      values u = sheet.before(rank, 0, 1);
      halo.exchange(coll::as_view(u, halo.shape()));
      CHECK(u == sheet.exchanged(rank, 0, 1));
    }
}

TEST_CASE("a bad group, or a bad field for one, is refused") {
  const bool is_first = world().rank() == 0;
  const line_halo narrow = ring_halo(world(), 1), wide = ring_halo(world(), 2);
  const line_halo foreign = ring_halo(testing::fresh(), 1);
  CHECK_FAILS(coll::argument_error, "plan 1 has another communicator",
              coll::exchange_group{narrow, is_first ? foreign : wide});
  const coll::exchange_group both{narrow, wide};
  values u(3), v(4), w(3), none;
  CHECK_FAILS(coll::argument_error, "field 1 has shape 3", both.exchange(u, w));
  // What suited the first plan in a call that failed is still checked for the second.
  CHECK_FAILS(coll::argument_error, "field 2 has shape 0", both.exchange(coll::each(u, w, none), v));
  CHECK_FAILS(coll::argument_error, "field 1 has shape 3", both.exchange(u, w));
  CHECK_FAILS(coll::argument_error, "fields 0 and 1 overlap", both.exchange(std::span{v}.first(3), v));
  CHECK_FAILS(coll::argument_error, "the halo has no overlap", both.allreduce(coll::op::sum, u, v));
  auto pending = both.start(u, v);
  CHECK_FAILS(coll::argument_error, "already running", both.exchange(u, v));
  pending.wait();
  if (world().size() == 1) return;
  CHECK_FAILS(coll::mismatch_error, "plans number",
              coll::exchange_group{is_first ? narrow : wide, is_first ? wide : narrow});
}

TEST_CASE("random shared cells of a mesh are reduced in the order of their holders") {
  const int rank = world().rank();
  testing::dice roll{22};
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (int round = 0; round != 8; ++round) {
      const models::joints nodes{comm, roll, round % 4 == 0 ? 80 : 6};
      const coll::graph_exchange<long> plan{comm, nodes.links};
      values u = nodes.before(rank, 0, 1), v = nodes.before(rank, 1, 3);
      auto first = plan.start_allreduce(weigh, u);
      coll::wait_all(first);
      plan.allreduce(weigh, coll::as_view(v, nodes.cells[rank], 3));
      CHECK(u == nodes.reduced(rank, 0, 1, weigh));
      CHECK(v == nodes.reduced(rank, 1, 3, weigh));

      const auto tiles = models::tiling<1>::random(comm, roll, 3, true);
      auto narrow = as<int>(tiles.before(rank, 0, 1));
      u = nodes.before(rank, 0, 1);
      coll::exchange_group{tiles.plan<int>(), plan}.start_allreduce(coll::op::sum, narrow, u).wait();
      CHECK(narrow == as<int>(tiles.reduced(rank, 0, 1, std::plus{})));
      CHECK(u == nodes.reduced(rank, 0, 1, std::plus{}));
    }
}

TEST_CASE("all holders get the bits of a sum in rank order; a mean divides by their number") {
  const int rank = world().rank(), size = world().size();
  const auto term = [](int holder) { return holder == 0 ? 1e8F : 3.0F + float(holder); };
  float total = term(0);
  for (int holder = 1; holder != size; ++holder) total += term(holder);

  // No tile has a cell, so all hold the one node.
  const coll::halo<float, 1> halo{coll::grid<1>{world()}, {.interior = 1, .width = 0, .overlap = {true}}};
  const auto links = generated(size, [](int peer) { return coll::link{peer, {0}}; });
  const coll::graph_exchange<float> mesh{world(), {links, links}};
  for (const coll::field_exchange<float, 1>* plan :
       std::array<const coll::field_exchange<float, 1>*, 2>{&halo, &mesh}) {
    std::vector sum{term(rank)}, mean = sum;
    plan->allreduce(coll::op::sum, sum);
    plan->allreduce(coll::op::mean, mean);
    CHECK(sum[0] == total);
    CHECK(mean[0] == total / float(size));
  }
}

TEST_CASE("an allreduce over links that leave a holder out is refused") {
  const coll::communicator comm = testing::fresh();
  const int rank = comm.rank(), size = comm.size(), next = (rank + 1) % size, previous = (rank + size - 1) % size;
  std::vector<int> u{rank, 0};
  const coll::graph_exchange<int> ghosts{comm, {{{next, {0}}}, {{previous, {1}}}}};
  CHECK_FAILS(coll::argument_error, "allreduce needs links that go both ways", ghosts.allreduce(coll::op::sum, u));
  ghosts.exchange(u);
  CHECK(u[1] == previous);
  if (size < 3) return;

  // Three ranks hold a cell, but the outer two do not know of each other.
  const coll::communicator three{comm.split(rank / 3).native()};
  if (three.size() < 3) return;
  const auto links =
      three.rank() == 1 ? std::vector<coll::link>{{0, {0}}, {2, {0}}} : std::vector<coll::link>{{1, {0}}};
  const coll::graph_exchange<int> chain{three, {links, links}};
  CHECK_FAILS(coll::mismatch_error, "not all holders of a cell are linked", chain.allreduce(coll::op::sum, u));
  CHECK(u[0] == rank);
}
