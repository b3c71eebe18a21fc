// Distributed arrays, beside hand-written MPI and plain loops.
#pragma once

#include <cstring>
#include <memory>
#include <random>

#include "session.hpp"

namespace bench {

using matrix = coll::dist_array<double, 2>;

inline matrix numbered(const coll::communicator& comm, std::size_t rows, std::size_t columns) {
  return {comm, {rows, columns}, [=](std::size_t i, std::size_t j) { return i * columns + j; }};
}

/// The buffers of the baselines are made once, outside the timing.
struct by_hand {
  by_hand(const session& at, std::size_t side)
      : mpi(at.mpi), n(side), block(side / at.ranks), packed(n * block), arrived(n * block) {}

  void alltoall(double* out) const {
    const int count = static_cast<int>(block * block);
    MPI_Alltoall(packed.data(), count, MPI_DOUBLE, out, count, MPI_DOUBLE, mpi);
  }

  /// The blocks arrive where they belong, so nothing is unpacked.
  void rows_to_columns(const double* in, double* out) {
    for (std::size_t i = 0; i != block; ++i)
      for (std::size_t j = 0; j != n; j += block)
        std::memcpy(&packed[(j + i) * block], in + i * n + j, block * sizeof(double));
    alltoall(out);
  }

  /// Packs in tiles, to stay in the cache.
  void transpose(const double* in, double* out) {
    const std::size_t tile = std::min<std::size_t>(block, 8);
    for (std::size_t row = 0; row < block; row += tile)
      for (std::size_t j = 0; j != n; ++j)
        for (std::size_t i = row; i != std::min(row + tile, block); ++i) packed[j * block + i] = in[i * n + j];
    alltoall(arrived.data());
    for (std::size_t i = 0; i != block; ++i)
      for (std::size_t j = 0; j != n; j += block)
        std::memcpy(out + i * n + j, &arrived[(j + i) * block], block * sizeof(double));
  }

  MPI_Comm mpi;
  std::size_t n, block;
  std::vector<double> packed, arrived;
};

enum class movement { redistribute, assign, transpose };

inline void race_movement(const session& at, movement kind) {
  if (!at.fits(8.0 * double(at.bytes) / at.ranks)) return;
  const std::size_t block = std::max<std::size_t>(std::size_t(std::sqrt(at.bytes / sizeof(double))) / at.ranks, 1);
  const std::size_t n = block * at.ranks;
  const bool turns = kind == movement::transpose;
  const matrix a = numbered(at.comm, n, n);
  matrix b{at.comm, {n, n}, coll::axis{turns ? 0 : 1}};
  by_hand hand{at, n};
  auto out = std::make_unique<double[]>(n * block);
  const auto by_coll = [&] {
    if (kind == movement::redistribute) b = a.redistribute(coll::axis{1});
    else b.assign(turns ? coll::transpose(a) : a);
  };
  const auto by_mpi = [&] {
    if (kind == movement::redistribute) out = std::make_unique_for_overwrite<double[]>(n * block);
    if (turns) hand.transpose(a.local().data(), out.get());
    else hand.rows_to_columns(a.local().data(), out.get());
  };
  at.contest(
      "", n * n * sizeof(double), {{"coll", by_coll}, {"MPI packed", by_mpi}}, [] {},
      [&](const contestant& runner) {
        const std::span<const double> part{runner.name == "coll" ? b.local().data() : out.get(), n * block};
        return matches(part, [&](std::size_t i) {
          return double(at.rank * block + (turns ? i % n * n + i / n : i / block * n + i % block));
        });
      });
}

template <class T>
[[gnu::noinline]] T plain_sum(const std::vector<T>& values) {
  T total = 0;
  for (const T value : values) total += value;
  return total;
}

/// Each value has its negative on the same rank, but for a 1 at the end, so the exact sum is known.
/// The baseline is a loop and an allreduce, whose sum is close only.
template <class T, class Draw>
void race_exact_sum(const session& at, const char* variant, Draw draw) {
  if (!at.fits(2.0 * double(at.bytes))) return;
  std::mt19937_64 engine(at.rank);
  std::vector<T> mine(std::max<std::size_t>(at.bytes / sizeof(T), 2));
  const std::size_t half = (mine.size() - 1) / 2;
  long double magnitude = 1;
  for (std::size_t i = 0; i != half; ++i)
    mine[i] = T(draw(engine)), mine[half + i] = -mine[i], magnitude += std::abs(mine[i]);
  mine.back() = 1;
  const auto array = coll::from_locals(at.comm, mine);
  T total = 0;
  const auto by_loop = [&] {
    total = plain_sum(mine);
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, coll::mpi_datatype<T>(), MPI_SUM, at.mpi);
  };
  const long double slack = 1e-3L * coll::allreduce_value(at.comm, magnitude);
  at.contest(
      variant, mine.size() * sizeof(T),
      {{"coll", [&] { total = coll::sum(array, coll::reproducible); }}, {"loop and MPI", by_loop}},
      [&] { total = NAN; },
      [&](const contestant& runner) { return std::abs(total - T(at.ranks)) <= (runner.name == "coll" ? 0 : slack); });
}

inline void race_exact_sums(const session& at) {
  std::uniform_real_distribution<double> unit{-1, 1};
  race_exact_sum<double>(at, "double", unit);
  race_exact_sum<double>(at, "one magnitude", [](auto&) { return 0.1; });
  race_exact_sum<double>(at, "normal", std::normal_distribution<double>{});
  race_exact_sum<double>(at, "half zeros", [&](auto& engine) { return std::max(unit(engine), 0.0); });
  race_exact_sum<double>(at, "1e-20 to 1e20", [&](auto& engine) { return std::pow(1e20, unit(engine)); });
  race_exact_sum<double>(at, "1e-300 to 1e300", [&](auto& engine) { return std::pow(1e300, unit(engine)); });
  race_exact_sum<float>(at, "float", unit);
}

inline group arrays() {
  const auto moving = [](movement kind) { return [=](const session& at) { race_movement(at, kind); }; };
  const std::vector<std::size_t> sizes{2 * kib, 32 * kib, 512 * kib, 32 * mib};
  return {"arrays",
          "A size is a whole square matrix of doubles, and for the sum one rank's part.",
          {{"redistribute", sizes, moving(movement::redistribute)},
           {"assign", sizes, moving(movement::assign)},
           {"transpose", sizes, moving(movement::transpose)},
           {"reproducible_sum", sizes, race_exact_sums}}};
}

}  // namespace bench
