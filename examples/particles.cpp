// Particles swirl through a periodic box that is cut into tiles. After each step, those that have left their tile go to
// its neighbors. The result has the same bits as a serial run.
#include <array>
#include <cmath>
#include <coll/coll.hpp>
#include <cstdio>
#include <numbers>
#include <random>
#include <vector>

namespace {

using point = std::array<double, 2>;

constexpr int total = 20000;
constexpr int steps = 100;

/// The particles of one rank.
struct swarm {
  std::vector<point> place;
  std::vector<point> velocity;
  std::vector<int> id;
};

/// Those whose ids are `first`, `first + stride` and so on, anywhere in the unit square.
swarm create(int first, int stride) {
  swarm made;
  for (int id = first; id < total; id += stride) {
    std::minstd_rand engine{static_cast<unsigned>(id + 1) * 2654435761U};
    const auto next = [&] { return static_cast<double>(engine() % 1000000) / 1e6; };
    made.place.push_back({next(), next()});
    made.velocity.push_back({next() - 0.5, next() - 0.5});
    made.id.push_back(id);
  }
  return made;
}

/// No particle goes further than 0.01, so it cannot skip a tile.
[[gnu::noinline]] void advance(swarm& all) {
  for (std::size_t i = 0; i != all.id.size(); ++i) {
    point& x = all.place[i];
    point& v = all.velocity[i];
    const point flow{std::sin(2 * std::numbers::pi * x[1]), std::cos(2 * std::numbers::pi * x[0])};
    for (const int axis : {0, 1}) {
      v[axis] += 0.1 * (flow[axis] - v[axis]);
      x[axis] = std::fmod(x[axis] + 0.01 * v[axis] + 1, 1);
    }
  }
}

/// The rank whose tile holds each particle.
std::vector<int> owners(const coll::grid<2>& grid, const swarm& all) {
  const auto [rows, columns] = grid.dims();
  std::vector<int> ranks;
  ranks.reserve(all.place.size());
  for (const point& x : all.place)
    ranks.push_back(grid.rank_at({static_cast<int>(x[0] * rows), static_cast<int>(x[1] * columns)}));
  return ranks;
}

}  // namespace

int main(int argc, char** argv) {
  const coll::environment env{argc, argv};
  const coll::communicator comm = env.world();
  const coll::grid<2> grid{comm, {.periodic = {true, true}}};

  // At first a particle may belong to any rank.
  swarm mine = create(comm.rank(), comm.size());
  coll::migrate(comm, owners(grid, mine), mine.place, mine.velocity, mine.id);

  // From then on it can only pass to a neighbor, which takes no collective.
  const coll::migration to_neighbors{comm, grid.neighbors()};
  for (int step = 0; step != steps; ++step) {
    advance(mine);
    to_neighbors(owners(grid, mine), mine.place, mine.velocity, mine.id);
  }

  // This rank must hold exactly those particles that a serial run leaves in its tile.
  swarm serial = create(0, 1);
  for (int step = 0; step != steps; ++step) advance(serial);
  std::vector<int> owner = owners(grid, serial);
  int wrong = 0;
  for (std::size_t i = 0; i != mine.id.size(); ++i) {
    const int id = mine.id[i];
    const bool is_same = mine.place[i] == serial.place[id] && mine.velocity[i] == serial.velocity[id];
    if (std::exchange(owner[id], -1) != comm.rank() || !is_same) ++wrong;
  }
  wrong = coll::allreduce_value(comm, wrong);
  const auto found = coll::allreduce_value(comm, mine.id.size());
  if (comm.rank() == 0)
    std::printf("%d steps on %d ranks: %zu of %d particles are left, and %d differ from a serial run\n", steps,
                comm.size(), found, total, wrong);
  return wrong == 0 && found == total ? 0 : 1;
}
