// Migrations and ids that lie on a device.
#include <thrust/device_vector.h>

#include <coll/device.hpp>

#include "model.hpp"

using namespace particles;

TEST_CASE("vectors on a device migrate beside one on the host") {
  testing::dice roll{21};
  const coll::communicator& comm = testing::world();
  const coll::migration plan = ring_plan(comm);
  for (const bool is_planned : {false, true})
    for (const int percent : {0, 4, 60}) {
      const model moves{comm.size(), roll, 600, percent, [&](int rank) { return ring_step(comm, rank, roll(-1, 1)); }};
      numbers on_host = moves.before(comm.rank());
      thrust::device_vector<long> flat(on_host.begin(), on_host.end());
      auto shaped = coll::to_device(tensor_of<coll::dims<2>>(on_host, 3));
      const auto to = coll::to_device(moves.destinations[comm.rank()]);
      is_planned ? plan(to, flat, on_host, shaped) : coll::migrate(comm, to, flat, on_host, shaped);
      CHECK(on_host == moves.after(comm.rank()));
      CHECK(testing::flat(coll::to_host(flat)) == on_host);
      CHECK(coll::to_host(shaped) == tensor_of<coll::dims<2>>(on_host, 3));
    }
}

TEST_CASE("ids may lie on a device") {
  const coll::communicator& comm = testing::world();
  const int next = ring_step(comm, comm.rank(), 1);
  const coll::graph_options links = coll::links_by_id(comm, coll::to_device(numbers{comm.rank(), next}), 1);
  REQUIRE(links.receives.size() == 1);
  CHECK((links.receives[0].peer == next && links.receives[0].indices == numbers{1}));
}
