// A cube that is cut along one axis and is wanted along another, beside the two usual ways of plain MPI.
#pragma once

#include <cstring>

#include "session.hpp"

namespace bench {

/// This rank's slab of a cube of n x n x n doubles, and the part of it that each rank's slab along `other` meets.
class slab {
 public:
  slab(const session& at, int n, int axis, int other) : rank_(at.rank), is_packed_(other != 0) {
    const auto cut = [&](int rank) { return n * rank / at.ranks; };
    std::array<int, 3> sizes{n, n, n};
    sizes[axis] = cut(at.rank + 1) - cut(at.rank);
    block.start[axis] = cut(at.rank);
    std::copy(sizes.begin(), sizes.end(), block.extents.begin());
    cells.resize(std::size_t(sizes[0]) * sizes[1] * sizes[2]);
    packed_.resize(is_packed_ ? cells.size() : 0);
    for (int rank = 0, offset = 0; rank != at.ranks; ++rank) {
      std::array<int, 3> start{}, extents = sizes;
      start[other] = cut(rank), extents[other] = cut(rank + 1) - cut(rank);
      parts_.push_back({(start[0] * sizes[1] + start[1]) * sizes[2] + start[2], extents});
      const int count = extents[0] * extents[1] * extents[2];
      counts.push_back(rank == at.rank ? 0 : count);
      offsets.push_back(std::exchange(offset, offset + count));
      MPI_Type_create_subarray(3, sizes.data(), extents.data(), start.data(), MPI_ORDER_C, MPI_DOUBLE,
                               &types.emplace_back());
      MPI_Type_commit(&types.back());
    }
  }
  slab(const slab&) = delete;
  ~slab() {
    for (MPI_Datatype& type : types) MPI_Type_free(&type);
  }

  /// Parts that are contiguous are not packed.
  double* messages() { return is_packed_ ? packed_.data() : cells.data(); }

  void pack(bool is_reversed) {
    for (int rank = 0; is_packed_ && rank != int(parts_.size()); ++rank) {
      if (rank == rank_) continue;
      const auto [planes, rows, columns] = parts_[rank].extents;
      const strided part = rows_of(rank), message{&packed_[offsets[rank]], rows * columns, columns};
      copy(is_reversed ? message : part, is_reversed ? part : message, parts_[rank].extents);
    }
  }

  /// It passes through neither MPI nor a packing buffer.
  void copy_own_part(slab& to) { copy(rows_of(rank_), to.rows_of(rank_), parts_[rank_].extents); }

  [[nodiscard]] double value(std::size_t i) const {
    const auto [planes, rows, columns] = block.extents;
    const std::size_t plane = i / columns / rows, row = i / columns % rows;
    return 1e8 * double(block.start[0] + plane) + 1e4 * double(block.start[1] + row) +
           double(block.start[2] + i % columns + 1);
  }

  coll::index_block<3> block;
  std::vector<double> cells;
  std::vector<int> counts, offsets;
  std::vector<MPI_Datatype> types;

 private:
  struct part {
    int first;
    std::array<int, 3> extents;
  };
  struct strided {
    double* data;
    long plane_step, row_step;
  };

  strided rows_of(int rank) {
    return {&cells[parts_[rank].first], long(block.extents[1] * block.extents[2]), long(block.extents[2])};
  }

  static void copy(strided from, strided to, std::array<int, 3> extents) {
    auto [planes, rows, length] = extents;
    if (from.row_step == length && to.row_step == length) length *= std::exchange(rows, 1);
    for (int i = 0; i != planes; ++i)
      for (int j = 0; j != rows; ++j)
        std::memcpy(to.data + i * to.plane_step + j * to.row_step, from.data + i * from.plane_step + j * from.row_step,
                    sizeof(double) * length);
  }

  int rank_;
  bool is_packed_;
  std::vector<part> parts_;
  std::vector<double> packed_;
};

inline void race_pencils(const session& at, int from_axis, int to_axis) {
  const int n = std::max(int(std::lround(std::cbrt(double(at.bytes) / 8 * at.ranks))), at.ranks);
  if (!at.fits(32 * std::pow(n, 3) / at.ranks)) return;
  slab in{at, n, from_axis, to_axis}, out{at, n, to_axis, from_axis};
  for (std::size_t i = 0; i != in.cells.size(); ++i) in.cells[i] = in.value(i);
  const coll::redistribution<double, 3> plan{at.comm, {.from = in.block, .to = out.block}};
  const auto source = coll::as_view(in.cells, coll::dims<3>{in.block.extents});
  const auto target = coll::as_view(out.cells, coll::dims<3>{out.block.extents});
  const std::vector<int> ones(at.ranks, 1), zeros(at.ranks);
  const auto by_types = [&] {
    MPI_Alltoallw(in.cells.data(), ones.data(), zeros.data(), in.types.data(), out.cells.data(), ones.data(),
                  zeros.data(), out.types.data(), at.mpi);
  };
  const auto by_hand = [&] {
    in.pack(false);
    MPI_Alltoallv(in.messages(), in.counts.data(), in.offsets.data(), MPI_DOUBLE, out.messages(), out.counts.data(),
                  out.offsets.data(), MPI_DOUBLE, at.mpi);
    out.pack(true);
    in.copy_own_part(out);
  };
  at.contest(
      "", 8 * std::size_t(n) * n * n / at.ranks,
      {{"coll", [&] { plan(source, target); }}, {"MPI datatype", by_types}, {"MPI packed", by_hand}},
      [&] { std::fill(out.cells.begin(), out.cells.end(), 0); },
      [&](const contestant&) { return matches(out.cells, [&](std::size_t i) { return out.value(i); }); });
}

inline group redistributions() {
  const auto turn = [](int from, int to) { return [=](const session& at) { race_pencils(at, from, to); }; };
  const std::vector<std::size_t> sizes{256, 2 * kib, 16 * kib, 128 * kib, mib, 8 * mib, 64 * mib};
  return {"redistributions",
          "A cube of doubles, cut along one axis and then another. A size is what one rank holds.",
          {{"pencils_0_to_1", sizes, turn(0, 1)},
           {"pencils_1_to_2", sizes, turn(1, 2)},
           {"pencils_2_to_0", sizes, turn(2, 0)}}};
}

}  // namespace bench
