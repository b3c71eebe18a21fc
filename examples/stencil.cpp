// Diffusion in a periodic box, by a stencil that reaches two cells far, in a material that varies from cell to cell.
// Half way it writes a checkpoint, from which fewer ranks go on. The result has the bits of one rank's unbroken run.
#include <unistd.h>

#include <coll/coll.hpp>
#include <cstdio>
#include <filesystem>
#include <utility>

namespace {

template <class T>
using field = coll::tensor<T, coll::dims<3>>;

constexpr std::array<std::size_t, 3> cells{20, 17, 23};
constexpr std::size_t reach = 2;
constexpr int steps = 24;

template <class Visit>
void for_each_cell(const coll::index_block<3>& block, Visit visit) {
  for (std::size_t i = block.start[0]; i != block.start[0] + block.extents[0]; ++i)
    for (std::size_t j = block.start[1]; j != block.start[1] + block.extents[1]; ++j)
      for (std::size_t k = block.start[2]; k != block.start[2] + block.extents[2]; ++k) visit(i, j, k);
}

class simulation {
 public:
  explicit simulation(const coll::communicator& comm) : grid_{comm, {.periodic = {true, true, true}}} {
    const coll::index_block<3> tile = grid_.block(cells);
    halo_ = {grid_, {.interior = tile.extents, .width = reach}};
    material_halo_ = {grid_, {.interior = tile.extents}};
    both_ = {halo_, material_halo_};
    u_ = next_ = field<double>{halo_.shape()};
    material_ = field<std::uint8_t>{material_halo_.shape()};
    const auto u = halo_.interior(u_);
    const auto material = material_halo_.interior(material_);
    for_each_cell({{}, tile.extents}, [&](std::size_t i, std::size_t j, std::size_t k) {
      const std::size_t x = tile.start[0] + i;
      const std::size_t y = tile.start[1] + j;
      const std::size_t z = tile.start[2] + k;
      u(i, j, k) = x < 6 && y < 9 && z > 15 ? 1 : 0;
      material(i, j, k) = static_cast<std::uint8_t>(1 + (x / 3 + y / 2 + z / 4) % 3);
    });
  }

  void advance(int count) {
    const auto update = [this](std::size_t i, std::size_t j, std::size_t k) { next_(i, j, k) = updated(i, j, k); };
    for (int step = 0; step != count; ++step) {
      // Both fields travel in one message to each neighbor, while the cells that need no ghost are computed.
      auto ghosts = both_.start(u_, material_);
      for_each_cell(halo_.core(), update);
      ghosts.wait();
      for (const coll::index_block<3>& block : halo_.rim()) for_each_cell(block, update);
      std::swap(u_, next_);
    }
  }

  void save(const std::filesystem::path& path) const { coll::save(grid_, path, halo_.interior(u_)); }
  void load(const std::filesystem::path& path) { coll::load(grid_, path, halo_.interior(u_)); }

  [[nodiscard]] field<double> whole() const { return coll::gather(grid_, halo_.interior(u_), coll::root{0}); }
  [[nodiscard]] double total() const { return coll::sum(grid_.comm(), halo_.interior(u_), coll::reproducible); }

 private:
  /// What flows from one cell to another is what the other gains, so the total stays.
  [[nodiscard]] double updated(std::size_t i, std::size_t j, std::size_t k) const {
    const double here = u_(i, j, k);
    const std::size_t shift = reach - 1;
    double flow = 0;
    for (const auto [a, b, c] : {std::array{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {-1, 0, 0}, {0, -1, 0}, {0, 0, -1}}) {
      const int conductance =
          material_(i - shift, j - shift, k - shift) + material_(i - shift + a, j - shift + b, k - shift + c);
      flow +=
          0.02 * conductance * (u_(i + a, j + b, k + c) - here) + 0.005 * (u_(i + a + a, j + b + b, k + c + c) - here);
    }
    return here + flow;
  }

  coll::grid<3> grid_;
  coll::halo<double, 3> halo_;
  coll::halo<std::uint8_t, 3> material_halo_;
  coll::exchange_group<coll::halo<double, 3>, coll::halo<std::uint8_t, 3>> both_;
  field<double> u_;
  field<double> next_;
  field<std::uint8_t> material_;
};

}  // namespace

int main(int argc, char** argv) {
  const coll::environment env{argc, argv};
  const coll::communicator comm = env.world();
  const std::filesystem::path path =
      "stencil-" + std::to_string(coll::allreduce_value(comm, getpid(), coll::op::max)) + ".npy";

  simulation first{comm};
  const double total = first.total();
  first.advance(steps / 2);
  first.save(path);

  const bool goes_on = comm.rank() == 0 || comm.rank() != comm.size() - 1;
  const coll::communicator fewer = comm.split(goes_on ? 0 : 1);
  if (!goes_on) return 0;
  simulation second{fewer};
  second.load(path);
  second.advance(steps / 2);
  const field<double> result = second.whole();
  const double lost = total - second.total();
  if (comm.rank() != 0) return 0;

  std::filesystem::remove(path);
  simulation unbroken{coll::communicator{MPI_COMM_SELF}};
  unbroken.advance(steps);
  const bool is_same = result == unbroken.whole();
  std::printf("%d steps on %d ranks and %d on %d: %s an unbroken run on one; %.1e of %g was lost\n", steps / 2,
              comm.size(), steps / 2, fewer.size(), is_same ? "the same bits as" : "DIFFERENT from", lost, total);
  return is_same && lost * lost < 1e-20 ? 0 : 1;
}
