// Halo, mesh and neighbor exchange on a ring of ranks, beside what a careful user of plain MPI would write.
#pragma once

#include <cstring>
#include <numeric>
#include <random>

#include "session.hpp"

namespace bench {

inline int ring_neighbor(const session& at, int step) { return (at.rank + step + at.ranks) % at.ranks; }

/// Every cell of every rank starts with a number of its own.
inline double cell_value(int rank, std::size_t i) { return 1e10 * rank + double(i); }

template <class Expected>
void race_exchange(const session& at, std::size_t bytes, std::vector<double>& cells,
                   const std::vector<contestant>& field, Expected expected) {
  at.contest(
      "", bytes, field, [&] { std::iota(cells.begin(), cells.end(), cell_value(at.rank, 0)); },
      [&](const contestant&) { return matches(cells, expected); });
}

/// A tile of `planes` x n x n cells, cut along one axis. With one plane it has no ghosts there: a 2-D halo.
/// Its faces are, in order: the two that are sent, low and high, and the two ghosts where such faces land.
class tile {
 public:
  tile(const session& at, int planes, int n, int cut)
      : interior{planes, n, n},
        width{planes > 1 ? 1 : 0, 1, 1},
        at_(at),
        cut_(cut),
        sizes_{planes + 2 * width[0], n + 2, n + 2},
        strides_{sizes_[1] * sizes_[2], sizes_[2], 1},
        face_(interior) {
    face_[cut] = 1;
    count = face_[0] * face_[1] * face_[2];
    cells.resize(sizes_[0] * strides_[0]), packed_.resize(4 * count);
    const std::array<int, 4> layers{1, interior[cut], interior[cut] + 1, 0};
    for (int k = 0; k != 4; ++k) {
      std::array<int, 3> start = width;
      start[cut] = layers[k];
      corners_[k] = &cells[start[0] * strides_[0] + start[1] * strides_[1] + start[2]];
      MPI_Type_create_subarray(3, sizes_.data(), face_.data(), start.data(), MPI_ORDER_C, MPI_DOUBLE, &types_[k]);
      MPI_Type_commit(&types_[k]);
    }
  }
  tile(const tile&) = delete;
  ~tile() {
    for (MPI_Datatype& type : types_) MPI_Type_free(&type);
  }

  void exchange_by_types() {
    std::array<MPI_Request, 4> pending{};
    for (const int k : {2, 3}) MPI_Irecv(cells.data(), 1, types_[k], peers_[k], k % 2, at_.mpi, &pending[k]);
    for (const int k : {0, 1}) MPI_Isend(cells.data(), 1, types_[k], peers_[k], k, at_.mpi, &pending[k]);
    MPI_Waitall(4, pending.data(), MPI_STATUSES_IGNORE);
  }

  void exchange_by_hand() {
    std::array<MPI_Request, 4> pending{};
    for (const int k : {2, 3})
      MPI_Irecv(&packed_[k * count], count, MPI_DOUBLE, peers_[k], k % 2, at_.mpi, &pending[k]);
    for (const int k : {0, 1}) {
      copy_face(k);
      MPI_Isend(&packed_[k * count], count, MPI_DOUBLE, peers_[k], k, at_.mpi, &pending[k]);
    }
    MPI_Waitall(4, pending.data(), MPI_STATUSES_IGNORE);
    for (const int k : {2, 3}) copy_face(k);
  }

  [[nodiscard]] double after_exchange(std::size_t i) const {
    int side = 0;
    for (int axis = 0; axis != 3; ++axis) {
      const int index = int(i) / strides_[axis] % sizes_[axis] - width[axis];
      if (index >= 0 && index < interior[axis]) continue;
      if (axis != cut_) return cell_value(at_.rank, i);
      side = index < 0 ? -1 : 1;
    }
    return cell_value(ring_neighbor(at_, side), int(i) - side * interior[cut_] * strides_[cut_]);
  }

  std::array<int, 3> interior, width;
  int count = 0;  ///< The cells of one face.
  std::vector<double> cells;

 private:
  void copy_face(int k) {
    const int rows = face_[1], length = face_[2], step = strides_[1];
    for (int i = 0; i != face_[0]; ++i) {
      double* const plane = corners_[k] + i * strides_[0];
      double* const line = &packed_[k * count + i * rows * length];
      if (cut_ != 2)
        for (int j = 0; j != rows; ++j)
          std::memcpy(k < 2 ? line + j * length : plane + j * step, k < 2 ? plane + j * step : line + j * length,
                      sizeof(double) * length);
      else if (k < 2)
        for (int j = 0; j != rows; ++j) line[j] = plane[j * step];
      else
        for (int j = 0; j != rows; ++j) plane[j * step] = line[j];
    }
  }

  const session& at_;
  int cut_;
  std::array<int, 3> sizes_, strides_, face_;
  std::array<int, 4> peers_{ring_neighbor(at_, -1), ring_neighbor(at_, 1), peers_[1], peers_[0]};
  std::array<MPI_Datatype, 4> types_{};
  std::array<double*, 4> corners_{};
  std::vector<double> packed_;
};

inline void race_halo(const session& at, bool is_cube, int cut) {
  const double face = std::max(double(at.bytes) / 16, 1.0);
  const int n = int(is_cube ? std::sqrt(face) : face), planes = is_cube ? n : 1;
  if (!at.fits(8 * std::pow(n + 2.0, is_cube ? 3 : 2))) return;
  tile mine{at, planes, n, cut};
  std::array<int, 3> dims{1, 1, 1};
  std::array<bool, 3> periodic{};
  dims[cut] = at.ranks, periodic[cut] = true;
  const coll::halo<double, 3> halo{coll::grid<3>{at.comm, {dims, periodic}},
                                   {.interior = mine.interior, .width = mine.width}};
  const auto field = coll::as_view(mine.cells, halo.shape());
  race_exchange(at, 16 * mine.count, mine.cells,
                {{"coll", [&] { halo.exchange(field); }},
                 {"MPI datatype", [&] { mine.exchange_by_types(); }},
                 {"MPI packed", [&] { mine.exchange_by_hand(); }}},
                [&](std::size_t i) { return mine.after_exchange(i); });
}

/// Doubles with a halo of 2 beside bytes with one of 1, along the first axis of a cube.
inline void race_group(const session& at) {
  const int n = std::max(int(std::sqrt(double(at.bytes) / 34)), 2), face = n * n;
  if (!at.fits(9.0 * (n + 4) * face)) return;
  const coll::grid<2> ring{at.comm, {{0, 1}, {true}}};
  const coll::halo<double, 2> wide{ring, {.interior = {n, face}, .width = {2, 0}}};
  const coll::halo<char, 2> narrow{ring, {.interior = {n, face}, .width = {1, 0}}};
  const coll::exchange_group both{wide, narrow};
  std::vector<double> u((n + 4) * face);
  std::vector<char> mask((n + 2) * face, char(at.rank));
  const auto planes = coll::as_view(u, n + 4, face);
  const auto marks = coll::as_view(mask, n + 2, face);
  const int left = ring_neighbor(at, -1), right = ring_neighbor(at, 1);
  const auto by_mpi = [&] {
    std::array<MPI_Request, 8> pending{};
    MPI_Request* next = pending.data();
    for (const int up : {0, 1}) {
      MPI_Irecv(&planes(up ? 0 : n + 2, 0), 2 * face, MPI_DOUBLE, up ? left : right, up, at.mpi, next++);
      MPI_Irecv(&marks(up ? 0 : n + 1, 0), face, MPI_CHAR, up ? left : right, 2 + up, at.mpi, next++);
    }
    for (const int up : {0, 1}) {
      MPI_Isend(&planes(up ? n : 2, 0), 2 * face, MPI_DOUBLE, up ? right : left, up, at.mpi, next++);
      MPI_Isend(&marks(up ? n : 1, 0), face, MPI_CHAR, up ? right : left, 2 + up, at.mpi, next++);
    }
    MPI_Waitall(8, pending.data(), MPI_STATUSES_IGNORE);
  };
  const auto refill = [&] {
    std::iota(u.begin(), u.end(), cell_value(at.rank, 0));
    std::fill(mask.begin(), mask.end(), char(at.rank));
  };
  at.contest("", 34 * std::size_t(face), {{"coll", [&] { both.exchange(planes, marks); }}, {"MPI", by_mpi}}, refill,
             [&](const contestant&) {
               const auto wanted = [&](int i) {
                 const int side = i < 2 * face ? -1 : i < (n + 2) * face ? 0 : 1;
                 return cell_value(ring_neighbor(at, side), i - side * n * face);
               };
               return matches(u, wanted) && mask.front() == char(left) && mask.back() == char(right);
             });
}

/// A cube of nodes shares its first and last plane. The baseline sends them as they lie, and takes the maximum.
inline void race_shared_nodes(const session& at) {
  const int n = std::max(int(std::sqrt(double(at.bytes) / 16)), 2), face = n * n, last = (n - 1) * face;
  if (!at.fits(8.0 * (n + 2) * face)) return;
  const coll::halo<double, 3> nodes{coll::grid<3>{at.comm, {{0, 1, 1}, {true}}},
                                    {.interior = n, .width = 0, .overlap = {true}}};
  std::vector<double> u(n * face), arrived(2 * face);
  const int left = ring_neighbor(at, -1), right = ring_neighbor(at, 1);
  const auto by_mpi = [&] {
    std::array<MPI_Request, 4> pending{};
    for (const int up : {0, 1})
      MPI_Irecv(&arrived[up ? 0 : face], face, MPI_DOUBLE, up ? left : right, up, at.mpi, &pending[up]);
    for (const int up : {0, 1})
      MPI_Isend(&u[up ? last : 0], face, MPI_DOUBLE, up ? right : left, up, at.mpi, &pending[2 + up]);
    MPI_Waitall(4, pending.data(), MPI_STATUSES_IGNORE);
    for (int i = 0; i != face; ++i) u[i] = std::max(u[i], arrived[i]);
    for (int i = 0; i != face; ++i) u[last + i] = std::max(u[last + i], arrived[face + i]);
  };
  race_exchange(at, 16 * std::size_t(face), u,
                {{"coll", [&] { nodes.allreduce(coll::op::max, coll::as_view(u, nodes.shape())); }}, {"MPI", by_mpi}},
                [&](int i) {
                  const int side = i < face ? -1 : i < last ? 0 : 1;
                  return std::max(cell_value(at.rank, i), cell_value(ring_neighbor(at, side), i - side * last));
                });
}

/// Sends `count` doubles to the right, once `pack` has filled them, and receives as many from the left.
template <class Pack>
void pass_on(const session& at, int right, int left, const double* out, double* in, int count, Pack pack) {
  std::array<MPI_Request, 2> pending{};
  MPI_Irecv(in, count, MPI_DOUBLE, left, 0, at.mpi, pending.data());
  pack();
  MPI_Isend(out, count, MPI_DOUBLE, right, 0, at.mpi, &pending[1]);
  MPI_Waitall(2, pending.data(), MPI_STATUSES_IGNORE);
}

/// Cells scattered over a mesh of twenty times as many fill ghosts that are appended to it.
inline void race_mesh(const session& at) {
  if (!at.fits(40.0 * double(at.bytes))) return;
  const int count = std::max(int(at.bytes / 8), 1), right = ring_neighbor(at, 1), left = ring_neighbor(at, -1);
  std::vector<int> sent(20 * count), ghosts(count);
  std::iota(sent.begin(), sent.end(), 0);
  std::shuffle(sent.begin(), sent.end(), std::mt19937{static_cast<unsigned>(count)});
  sent.resize(count);
  std::sort(sent.begin(), sent.end());
  std::iota(ghosts.begin(), ghosts.end(), 20 * count);
  const coll::graph_exchange<double> plan{at.comm, {.sends = {{right, sent}}, .receives = {{left, ghosts}}}};
  std::vector<double> u(21 * count), packed(count);
  const auto by_hand = [&] {
    pass_on(at, right, left, packed.data(), &u[ghosts[0]], count, [&] {
      for (int i = 0; i != count; ++i) packed[i] = u[sent[i]];
    });
  };
  race_exchange(at, 8 * std::size_t(count), u, {{"coll", [&] { plan.exchange(u); }}, {"MPI packed", by_hand}},
                [&](int i) { return i < ghosts[0] ? cell_value(at.rank, i) : cell_value(left, sent[i - ghosts[0]]); });
}

inline void race_neighbors(const session& at) {
  if (!at.fits(3.0 * double(at.bytes))) return;
  using line = coll::dims<1>;
  const int count = std::max(int(at.bytes / 8), 1), right = ring_neighbor(at, 1), left = ring_neighbor(at, -1);
  const coll::neighbor_exchange<double, coll::sends<line>, coll::receives<line>> plan{
      at.comm, coll::to{right}, coll::from{left}, coll::sends{line{count}}, coll::receives{line{count}}};
  std::vector<double> both(2 * count);
  const std::span<double> out{both.data(), both.size() / 2}, in{&both[count], both.size() / 2};
  race_exchange(at, out.size_bytes(), both,
                {{"coll", [&] { plan.into(std::tie(out), std::tie(in)); }},
                 {"MPI", [&] { pass_on(at, right, left, out.data(), in.data(), count, [] {}); }}},
                [&](int i) { return i < count ? cell_value(at.rank, i) : cell_value(left, i - count); });
}

/// Building and dropping the plan for a tile of 64 x 64.
inline void time_halo_plan(const session& at) {
  const coll::grid<2> grid{at.comm, {.periodic = {true, true}}};
  std::size_t cells = 0;
  const auto build = [&] { cells = coll::halo<double, 2>{grid, {.interior = {64, 64}}}.shape().size(); };
  at.contest("", 0, {{"coll", build}}, [] {}, [&](const contestant&) { return cells == 66 * 66; });
}

inline group exchanges() {
  const auto halo = [](bool is_cube, int cut) { return [=](const session& at) { race_halo(at, is_cube, cut); }; };
  return {"exchanges",
          "Doubles on a ring of ranks. A size is what one rank sends.",
          {{"halo_2d_rows", {kib, 32 * kib}, halo(false, 1)},
           {"halo_2d_columns", {kib, 32 * kib}, halo(false, 2)},
           {"halo_3d_first_axis", {16 * kib, 256 * kib, mib}, halo(true, 0)},
           {"halo_3d_last_axis", {16 * kib, 256 * kib, mib}, halo(true, 2)},
           {"group", {kib, 16 * kib, 256 * kib, mib}, race_group},
           {"shared_nodes", {kib, 16 * kib, 256 * kib, mib}, race_shared_nodes},
           {"mesh", {kib, 16 * kib, 256 * kib}, race_mesh},
           {"neighbors", {8, kib, 16 * kib, 256 * kib, mib, 16 * mib}, race_neighbors},
           {"halo_plan", {0}, time_halo_plan}}};
}

}  // namespace bench
