// How much memory calls take beyond their arguments.
#pragma once

#include "arrays.hpp"

namespace bench {

/// Each call has a new communicator, so that what one keeps for later calls counts too.
inline void weigh_collectives(const session& at) {
  if (!at.fits((at.ranks + 2.0) * double(at.bytes))) return;
  const std::size_t columns = 1024, rows = std::max<std::size_t>(at.bytes / sizeof(float) / columns, 1);
  coll::tensor<float, coll::dims<2>> x{rows, columns}, y{rows, columns * at.ranks};
  const auto weigh = [&](const char* variant, const float& last, int expected, auto call) {
    std::fill(x.begin(), x.end(), 1), std::fill(y.begin(), y.end(), 2);
    at.weigh(variant, x.size() * sizeof(float), [&] {
      call(coll::communicator{at.mpi});
      return last == float(expected);
    });
  };
  using comm = const coll::communicator&;
  const float &last_x = x(rows - 1, columns - 1), &last_y = y(rows - 1, y.extent(1) - 1);
  weigh("allreduce", last_x, at.ranks, [&](comm fresh) { coll::allreduce(fresh, x); });
  weigh("strided allreduce", last_x, at.ranks,
        [&](comm fresh) { coll::allreduce(fresh, coll::subview(x, coll::all, coll::slice{1, coll::all, 2})); });
  weigh("allgather_axis", last_y, 1, [&](comm fresh) { coll::allgather(fresh, x, y, coll::axis{1}); });
  weigh("reduce_scatter_axis", last_x, 2 * at.ranks,
        [&](comm fresh) { coll::reduce_scatter(fresh, y, x, coll::axis{1}); });
}

inline void weigh_arrays(const session& at) {
  if (!at.fits(3.0 * double(at.bytes))) return;
  const std::size_t columns = 2048, rows = std::max<std::size_t>(at.bytes / sizeof(double) / columns, 1) * at.ranks;
  const double last = double(rows * columns) - 1;
  const auto weigh = [&](const char* variant, const std::function<bool()>& work) {
    at.weigh(variant, rows / at.ranks * columns * sizeof(double), work);
  };
  weigh("construction", [&] { return coll::at(numbered(at.comm, rows, columns), -1, -1) == last; });
  const matrix a = numbered(at.comm, rows, columns);
  weigh("max along axis 0", [&] { return coll::at(coll::max(a, coll::axis{0}), -1) == last; });
  weigh("reproducible sum", [&] { return coll::sum(a, coll::reproducible) == last * (last + 1) / 2; });
  weigh("1% of the rows", [&] { return coll::get_slice(a, coll::slice{-1, coll::all, -100})(0, columns - 1) == last; });
  weigh("redistribute", [&] { return coll::at(a.redistribute(coll::axis{1}), -1, -1) == last; });
  weigh("reshape", [&] { return coll::at(a.reshape(columns, rows), -1, -1) == last; });
  weigh("overlapping assign", [&] {
    a.assign(coll::subview(a, coll::slice{coll::all, coll::all, -1}));
    return coll::at(a, 0, -1) == last;
  });
}

inline group memory() {
  return {
      "memory",
      "The rise in a rank's peak memory, results included. A size is one rank's part.",
      {{"call_memory", {8 * mib, 80 * mib}, weigh_collectives}, {"array_memory", {8 * mib, 80 * mib}, weigh_arrays}}};
}

}  // namespace bench
