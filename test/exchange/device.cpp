// Halos, meshes and neighbor exchanges on fields that lie on a device.
#include <coll/device.hpp>

#include "models.hpp"

namespace {

using models::values;

template <class Field>
values fetched(const Field& field) {
  return testing::flat(coll::to_host(field));
}

/// One device field of single values and one of two components, beside a host field.
template <class Plan, class Shape, class WideShape>
void check_plan(const Plan& plan, const models::model& model, int rank, Shape shape, WideShape wide_shape) {
  for (const bool back : {false, true}) {
    auto u = coll::to_device(model.before(rank, 0, 1));
    auto v = coll::to_device(model.before(rank, 1, 2));
    values w = model.before(rank, 2, 1);
    const auto wanted = [&](int field, int depth) {
      return back ? model.accumulated(rank, field, depth) : model.exchanged(rank, field, depth);
    };
    if (back) plan.accumulate(coll::as_view(u, shape), coll::as_view(v, wide_shape), coll::as_view(w, shape));
    else plan.start(coll::as_view(u, shape), coll::as_view(v, wide_shape), coll::as_view(w, shape)).wait();
    CHECK(fetched(u) == wanted(0, 1));
    CHECK(fetched(v) == wanted(1, 2));
    CHECK(w == wanted(2, 1));
  }
}

}  // namespace

TEST_CASE("random halos on a device match a serial model") {
  testing::dice roll{11};
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (int round = 0; round != 6; ++round) {
      const auto tiles = models::tiling<2>::random(comm, roll, 20, round % 2 == 1);
      const auto halo = tiles.plan();
      check_plan(halo, tiles, comm.rank(), halo.shape(), tiles.shape(2));
    }
}

TEST_CASE("random meshes on a device match a serial model") {
  testing::dice roll{12};
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (int round = 0; round != 6; ++round) {
      const models::mesh mesh{comm, roll, 60};
      const coll::graph_exchange<long> plan{comm, mesh.links};
      const int rank = comm.rank();
      check_plan(plan, mesh, rank, coll::dims<1>{mesh.cells[rank]}, coll::dims<2>{mesh.cells[rank], 2});

      auto u = coll::to_device(mesh.before(rank, 0, 1));
      plan.combine(coll::op::bit_xor, u);
      CHECK(fetched(u) == mesh.combined(rank, 0, 1, std::bit_xor{}));
    }
}

TEST_CASE("groups and shared cells on a device match a serial model") {
  testing::dice roll{13};
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (int round = 0, rank = comm.rank(); round != 3; ++round) {
      const auto tiles = models::tiling<2>::random(comm, roll, 9, true);
      const models::joints nodes{comm, roll, 20};
      const coll::exchange_group both{tiles.plan(), coll::graph_exchange<long>{comm, nodes.links}};
      // Boxes on the device come into use only after some runs.
      for (int run = 0; run != 4; ++run) {
        auto u = coll::to_device(tiles.before(rank, 0, 2)), v = coll::to_device(nodes.before(rank, 1, 1));
        both.allreduce(models::weigh, coll::as_view(u, tiles.shape(2)), v);
        CHECK(fetched(u) == tiles.reduced(rank, 0, 2, models::weigh));
        CHECK(fetched(v) == nodes.reduced(rank, 1, 1, models::weigh));
        u = coll::to_device(tiles.before(rank, 0, 2));
        both.exchange(coll::as_view(u, tiles.shape(2)), v);
        CHECK(fetched(u) == tiles.exchanged(rank, 0, 2));
      }
    }
}

TEST_CASE("a neighbor exchange returns its results on the device") {
  using line = coll::dims<1>;
  const coll::communicator& comm = testing::world();
  const int next = (comm.rank() + 1) % comm.size(), previous = (comm.rank() + comm.size() - 1) % comm.size();
  for (const int length : {3, 70000}) {
    const coll::neighbor_exchange<long, coll::sends<line>, coll::receives<line>> ring{
        comm, coll::to{next}, coll::from{previous}, coll::sends{line{length}}, coll::receives{line{length}}};
    auto [arrived] = ring(coll::to_device(models::initial(length, comm.rank(), 0)));
    static_assert(coll::device_buffer<decltype(arrived)>);
    CHECK(fetched(arrived) == models::initial(length, previous, 0));
    ring.adjoint().start_into(std::tie(arrived), std::tie(arrived)).wait();
    CHECK(fetched(arrived) == models::initial(length, comm.rank(), 0));
  }
}
