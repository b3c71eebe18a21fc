// Random slices, transposes, splits and reshapes of distributed arrays, against a serial array.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/testing.hpp"

using coll::axis, coll::slice;
using testing::dice, testing::flat, testing::generated;

namespace {

using number = std::uint64_t;
using cube = coll::dist_array<number, 3>;
using triple = std::array<int, 3>;

struct serial {
  template <class At>
  static serial of(const triple& n, At at) {
    return {n, generated(n[0] * n[1] * n[2],
                         [&](int i) -> number { return at({i / n[2] / n[1], i / n[2] % n[1], i % n[2]}); })};
  }
  number operator()(const triple& i) const { return values[(i[0] * extents[1] + i[1]) * extents[2] + i[2]]; }

  triple extents;
  std::vector<number> values;
};

struct both {
  cube array;
  serial model;
};

struct range {
  [[nodiscard]] slice selector() const { return {start, stop, step}; }

  /// As Python defines it.
  [[nodiscard]] std::vector<int> indices(int n) const {
    const auto placed = [&](int end) {
      return step > 0 ? std::clamp(end < 0 ? end + n : end, 0, n) : std::clamp(end < 0 ? end + n : end, -1, n - 1);
    };
    std::vector<int> result;
    for (int i = placed(start); step > 0 ? i < placed(stop) : i > placed(stop); i += step) result.push_back(i);
    return result;
  }

  int start, stop, step;
};

using ranges = std::array<range, 3>;

/// Mostly a good part of each axis, and now and then anything.
ranges any_ranges(dice& roll, const triple& extents) {
  ranges result{};
  for (int k = 0; k != 3; ++k) {
    const int n = extents[k], low = roll(0, n / 3), high = n - roll(0, n / 3), step = roll(0, 1) ? 1 : roll(1, 3);
    if (roll(0, 11) == 0) result[k] = {roll(-n - 2, n + 2), roll(-n - 2, n + 2), roll(0, 1) ? step : -step};
    else result[k] = roll(0, 2) ? range{low, high, step} : range{high, low - n - 1, -step};
  }
  return result;
}

serial sliced(const serial& whole, const ranges& chosen) {
  std::array<std::vector<int>, 3> kept;
  for (int k = 0; k != 3; ++k) kept[k] = chosen[k].indices(whole.extents[k]);
  return serial::of({int(kept[0].size()), int(kept[1].size()), int(kept[2].size())},
                    [&](const triple& i) { return whole({kept[0][i[0]], kept[1][i[1]], kept[2][i[2]]}); });
}

both sliced(const both& whole, const ranges& chosen) {
  return {coll::subview(whole.array, chosen[0].selector(), chosen[1].selector(), chosen[2].selector()),
          sliced(whole.model, chosen)};
}

/// Uneven, with empty parts.
template <class Array>
Array split_anyhow(dice& roll, const Array& array) {
  const int along = roll(0, array.shape().ndim - 1), p = array.comm().size();
  if (roll(0, 2) == 0) return array.redistribute(axis{along});
  std::vector<int> counts(p);
  for (int left = array.extent(along), some = 0; left != 0; left -= some)
    counts[roll(0, p - 1)] += some = roll(1, left);
  const Array result = array.redistribute(axis{along}, counts);
  CHECK(result.local().extent(along) == counts[array.comm().rank()]);
  return result;
}

/// Each element holds its position.
both numbered(dice& roll, const coll::communicator& comm, const triple& n) {
  const auto position = [&](auto i, auto j, auto k) { return (i * n[1] + j) * n[2] + k; };
  const serial model = serial::of(n, [&](const triple& i) { return position(i[0], i[1], i[2]); });
  if (roll(0, 1)) return {split_anyhow(roll, cube{comm, {n[0], n[1], n[2]}, position, axis{roll(-3, 2)}}), model};
  const int root = roll(0, comm.size() - 1);
  const auto whole = coll::as_view(model.values, n[0], n[1], n[2]);
  return {coll::from_root(comm, comm.rank() == root ? whole : decltype(whole){}, coll::root{root}, axis{roll(0, 2)}),
          model};
}

both any_view(dice& roll, const coll::communicator& comm, const triple& extents) {
  both x = numbered(roll, comm, extents);
  for (int steps = roll(0, 3); steps != 0; --steps) {
    if (roll(0, 1)) {
      x = sliced(x, any_ranges(roll, x.model.extents));
      continue;
    }
    triple order{0, 1, 2};
    for (int turns = roll(1, 5); turns != 0; --turns) std::next_permutation(order.begin(), order.end());
    const triple n = x.model.extents;
    x = {coll::transpose(x.array, order[0], order[1], order[2]),
         serial::of({n[order[0]], n[order[1]], n[order[2]]}, [&](const triple& i) {
           triple old{};
           for (int k = 0; k != 3; ++k) old[order[k]] = i[k];
           return x.model(old);
         })};
  }
  return x;
}

/// Compares this rank's part where it lies, and the gathered whole.
void check_equal(const cube& array, const serial& model) {
  REQUIRE(array.shape() == coll::dims<3>{model.extents});
  ranges mine{};
  for (int k = 0; k != 3; ++k)
    mine[k] = {int(array.block().start[k]), int(array.block().start[k] + array.local().extent(k)), 1};
  CHECK(flat(array.local()) == sliced(model, mine).values);
  CHECK(flat(coll::allgather(array)) == model.values);
}

/// Small arrays, and a few that take many chunks.
template <class Property>
void for_many(unsigned seed, Property property) {
  // More ranks than cores are slow on some MPIs.
  const int trials = testing::world().size() <= 2 ? 60 : 14;
  dice roll{seed + 100 * testing::world().size()};
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (int trial = 0; trial != trials; ++trial) {
      CAPTURE(trial);
      triple extents{roll(1, 9), roll(1, 9), roll(1, 9)};
      if (trial < 3) {
        extents = {2, 3, 2};
        extents[trial] = comm == testing::world() ? 2500 : 150;
      }
      property(roll, comm, extents);
    }
}

/// One result for each index of the axes that `folded` does not mark, from its operands in row-major order.
template <class Op>
std::vector<number> folded_serially(const serial& x, const std::array<bool, 3>& folded, Op op) {
  triple kept = x.extents, inner = x.extents;
  for (int k = 0; k != 3; ++k) (folded[k] ? kept : inner)[k] = 1;
  const auto fold = [&](const triple& i) {
    const serial line = serial::of(inner, [&](const triple& j) { return x({i[0] + j[0], i[1] + j[1], i[2] + j[2]}); });
    return std::accumulate(line.values.begin() + 1, line.values.end(), line.values[0], op);
  };
  return serial::of(kept, fold).values;
}

/// Composes maps t -> a t + b, with an odd a, which is associative and not commutative.
number compose(number first, number second) {
  const std::uint32_t a = first | 1U, b = first >> 32U, c = second | 1U, d = second >> 32U;
  return number{c * b + d} << 32U | number{a * c};
}

}  // namespace

TEST_CASE("views of views, under any split") {
  for_many(1, [](dice& roll, const coll::communicator& comm, const triple& extents) {
    const both x = any_view(roll, comm, extents);
    check_equal(x.array, x.model);
    check_equal(x.array.clone(), x.model);
    check_equal(split_anyhow(roll, x.array), x.model);
    const int root = roll(0, comm.size() - 1);
    CHECK(flat(coll::gather(x.array, coll::root{root})) ==
          (comm.rank() == root ? x.model.values : std::vector<number>{}));
    if (x.array.empty()) return;
    const auto [n0, n1, n2] = x.model.extents;
    const int i = roll(0, n0 - 1), j = roll(0, n1 - 1);
    const serial plane = sliced(x.model, {{{0, n0, 1}, {j, j + 1, 1}, {0, n2, 1}}});
    check_equal(coll::subview(x.array, coll::all, j - n1).reshape(n0, 1, n2), plane);
    CHECK(flat(coll::allgather(coll::subview(coll::subview(x.array, i), j))) ==
          sliced(plane, {{{i, i + 1, 1}, {0, 1, 1}, {0, n2, 1}}}).values);
  });
}

TEST_CASE("each rank gets the slice that it asks for") {
  for_many(2, [](dice& roll, const coll::communicator& comm, const triple& extents) {
    const both x = any_view(roll, comm, extents);
    const ranges mine = generated(comm.size(), [&](int) { return any_ranges(roll, x.model.extents); })[comm.rank()];
    const auto part = coll::get_slice(x.array, mine[0].selector(), mine[1].selector(), mine[2].selector());
    const serial expected = sliced(x.model, mine);
    CHECK(part.shape() == coll::dims<3>{expected.extents});
    CHECK(flat(part) == expected.values);
    if (x.array.empty()) return;
    const auto [n0, n1, n2] = x.model.extents;
    const int j = comm.rank() % n1;
    CHECK(flat(coll::get_slice(x.array, mine[0].selector(), j)) ==
          sliced(x.model, {mine[0], {j, j + 1, 1}, {0, n2, 1}}).values);
  });
}

TEST_CASE("a reshape keeps the row-major order") {
  for_many(3, [](dice& roll, const coll::communicator& comm, const triple& extents) {
    const both x = any_view(roll, comm, extents);
    triple n{1, 1, 1};
    if (x.array.empty()) n[roll(0, 2)] = 0;
    for (int rest = x.array.size(), factor = 2; rest > 1; ++factor)
      for (; rest % factor == 0; rest /= factor) n[roll(0, 2)] *= factor;
    check_equal(x.array.reshape(n[0], n[1], n[2]), {n, x.model.values});
    CHECK(flat(coll::allgather(x.array.reshape(-1))) == x.model.values);
  });
}

TEST_CASE("assignment between views, which may overlap or be split differently") {
  for_many(4, [](dice& roll, const coll::communicator& comm, const triple& extents) {
    const both target = numbered(roll, comm, extents);
    const both source = roll(0, 1) ? target : numbered(roll, comm, extents);
    ranges to{}, from{};
    for (int k = 0; k != 3; ++k) {
      const int n = extents[k], count = roll((n + 2) / 3, n);
      for (range* side : {&to[k], &from[k]}) {
        const int step = 2 * count <= n ? roll(1, 2) : 1, reach = (count - 1) * step, low = roll(0, n - 1 - reach);
        *side = roll(0, 2) ? range{low, low + reach + 1, step} : range{low + reach, low - n - 1, -step};
      }
    }
    const both written = sliced(target, to), read = sliced(source, from);
    written.array.assign(read.array);
    serial expected = target.model;
    for (std::size_t i = 0; i != read.model.values.size(); ++i)
      expected.values[written.model.values[i]] = read.model.values[i];
    check_equal(target.array, expected);
  });
}

TEST_CASE("reductions over any axes, with a callable in row-major order") {
  for_many(5, [](dice& roll, const coll::communicator& comm, const triple& extents) {
    both x = any_view(roll, comm, extents);
    if (x.array.empty()) return;
    const auto scramble = [](number value) { return (value + 1) * 0x9e3779b97f4a7c15U | 1U; };
    for (number& value : x.model.values) value = scramble(value);
    const auto [n0, n1, n2] = x.model.extents;
    x.array.assign(cube{comm, {n0, n1, n2}, [&](int i, int j, int k) { return x.model({i, j, k}); }});
    const int k = roll(0, 2);
    const auto check = [&](auto op) {
      CHECK(coll::reduce(x.array, op) == folded_serially(x.model, {true, true, true}, op)[0]);
      CHECK(flat(coll::allgather(coll::reduce(x.array, axis{k}, op))) ==
            folded_serially(x.model, {k == 0, k == 1, k == 2}, op));
      CHECK(flat(coll::allgather(coll::reduce(x.array, coll::axes{(k + 1) % 3, (k + 2) % 3}, op))) ==
            folded_serially(x.model, {k != 0, k != 1, k != 2}, op));
    };
    check(coll::op::sum);
    check(&compose);
  });
}

TEST_CASE("reproducible sums equal exact integer sums, rounded once, under any split") {
  for_many(6, [](dice& roll, const coll::communicator& comm, const triple& extents) {
    __extension__ using wide = __int128;
    const int rows = extents[0], columns = extents[1] * extents[2], scale = roll(-900, 850), k = roll(0, 1);
    const auto terms = generated(rows * columns, [&](int) {
      const wide significand = roll(-(1 << 29), 1 << 29);
      return significand * (wide{1} << roll(0, 80));
    });
    const auto scaled = [&](wide value) { return std::ldexp(double(value), scale); };
    const auto array = split_anyhow(roll, coll::dist_array<double, 2>{comm, {rows, columns}, [&](int i, int j) {
                                                                        return scaled(terms[i * columns + j]);
                                                                      }});
    CHECK(coll::sum(array, coll::reproducible) == scaled(std::accumulate(terms.begin(), terms.end(), wide{})));
    std::vector<wide> totals(k == 0 ? columns : rows);
    for (int i = 0; i != rows * columns; ++i) totals[k == 0 ? i % columns : i / columns] += terms[i];
    CHECK(flat(coll::allgather(coll::sum(array, axis{k}, coll::reproducible))) ==
          generated(totals.size(), [&](int i) { return scaled(totals[i]); }));
  });
}
