// Random calls on slices, parts and rows, against a serial model of all the memory that a rank's buffers lie in.
#pragma once

#include <cstdlib>
#include <functional>

#include "collective/model.hpp"

// Calls the blocking form or the non-blocking one.
#define EITHER(name, ...) (starts ? coll::i##name(comm, __VA_ARGS__).wait() : coll::name(comm, __VA_ARGS__))

namespace testing::shards {

using words = std::vector<unsigned>;

/// The host's memory or a device's.
struct memory {
  std::function<unsigned*(const words&)> load;
  std::function<words()> fetch;
  std::function<coll::any_view(coll::any_view)> place;
};

/// Where an array lies in that memory.
struct layout {
  [[nodiscard]] layout slab(int axis, int start, int length) const {
    return {origin + (length != 0 ? start * strides[axis] : 0), with(extents, axis, length), strides};
  }

  int origin = 0;
  extents3 extents{};
  extents3 strides{};
};

/// A buffer with a slab for each rank.
struct divided {
  layout whole{};
  std::vector<layout> parts{};
  std::vector<int> places{};
};

class trial {
 public:
  /// `same` gives the same numbers on all ranks. Layouts, and whether to work in place, come from `own`.
  trial(const coll::communicator& ranks, const memory& space, dice& same, dice& own)
      : comm(ranks), memory_(space), roll(same), own_roll(own) {}

  /// A gather, allgather, scatter or reduce_scatter, in which some ranks pass their own slice.
  void join_or_split() {
    enum kind : std::uint8_t { allgather, gather, scatter, reduce_scatter };
    enum form : std::uint8_t { even, ragged, along, listed };
    const int what = roll(0, 3), drawn = roll(0, 3), how = what == reduce_scatter && drawn == ragged ? along : drawn;
    const int axis = how <= ragged ? 0 : roll(0, 2);
    CAPTURE(what);
    CAPTURE(how);
    const std::vector<int> rows = how == even ? std::vector(p, roll(1, 4)) : shares{roll, p, 5}.counts;
    const divided all =
        how == listed ? make_parts(axis, rows) : make_whole(axis, rows, how == ragged && roll(0, 1) == 0);
    const layout mine = own_roll(0, 2) != 0 ? all.parts[r] : make(with(extents, axis, rows[r]));
    const bool has_whole = what == allgather || what == reduce_scatter || r == at.value();
    if (what <= gather) fill(mine, r, r);
    for (int q = 0; q != p && has_whole && what > gather; ++q) fill(all.parts[q], r, q);
    load();
    for (int q = 0; q != p && has_whole && what <= gather; ++q) fill(all.parts[q], q, q);
    if (what == scatter) fill(mine, int(at.value()), r);
    if (what == reduce_scatter) fill(mine, 0, r, p);

    const coll::any_view part = view(mine), whole = has_whole ? view(all.whole) : coll::any_view{};
    const auto list = coll::parts(views(has_whole ? all.parts : std::vector<layout>{}));
    const auto scaled = [&](const std::vector<int>& counts) {
      return generated(p, [&](int q) { return counts[q] * extents[1] * extents[2]; });
    };
    const auto counts = coll::placed(scaled(rows), scaled(how == ragged ? all.places : rows));
    const coll::axis named{axis};
    switch (what * 4 + how) {
      case allgather * 4 + even:
        return EITHER(allgather, part, whole);
      case allgather * 4 + ragged:
        return has_gaps ? EITHER(allgatherv, part, whole, counts) : EITHER(allgatherv, part, whole, scaled(rows));
      case allgather * 4 + along:
        return EITHER(allgather, part, whole, named);
      case allgather * 4 + listed:
        return EITHER(allgather, part, list);
      case gather * 4 + even:
        return EITHER(gather, part, whole, at);
      case gather * 4 + ragged:
        return EITHER(gatherv, part, whole, counts, at);
      case gather * 4 + along:
        return EITHER(gather, part, whole, at, named);
      case gather * 4 + listed:
        return EITHER(gather, part, list, at);
      case scatter * 4 + even:
        return EITHER(scatter, whole, part, at);
      case scatter * 4 + ragged:
        return EITHER(scatterv, whole, part, counts, at);
      case scatter * 4 + along:
        return EITHER(scatter, whole, part, at, named);
      case scatter * 4 + listed:
        return EITHER(scatter, list, part, at);
      case reduce_scatter * 4 + even:
        return EITHER(reduce_scatter, whole, part);
      case reduce_scatter * 4 + along:
        return EITHER(reduce_scatter, whole, part, named);
      default:
        return EITHER(reduce_scatter, list, part);
    }
  }

  /// An alltoall with parts on either side, or an alltoallv of rows.
  void exchange() {
    enum form : std::uint8_t { rows, parts_in, parts_out, parts_both };
    const int how = roll(0, 3), axis = how == rows || how == parts_both ? roll(0, 2) : 0, each = roll(0, 3);
    CAPTURE(how);
    const bool is_even = how == parts_in || how == parts_out;
    const auto counts = generated(p, [&](int) { return is_even ? std::vector(p, each) : shares{roll, p, 3}.counts; });
    const std::vector<int>& sent = counts[r];
    const std::vector<int> received = generated(p, [&](int q) { return counts[q][r]; });
    const bool is_placed = how == rows && own_roll(0, 1) == 0;
    divided in = how == rows || how == parts_out ? make_whole(axis, sent, is_placed) : make_parts(axis, sent);
    divided out = how <= parts_in ? make_whole(axis, received, is_placed) : make_parts(axis, received);
    for (int q = 0; q != p && how != rows; ++q)
      if (sent[q] == received[q] && own_roll(0, 2) == 0)
        how == parts_in ? in.parts[q] = out.parts[q] : out.parts[q] = in.parts[q];
    for (int q = 0; q != p; ++q) fill(in.parts[q], r, q);
    load();
    for (int q = 0; q != p; ++q) fill(out.parts[q], q, r);

    const coll::any_view from = view(in.whole), to = view(out.whole);
    const auto sources = coll::parts(views(in.parts)), targets = coll::parts(views(out.parts));
    const coll::axis named{axis - 3};
    if (how == parts_both) EITHER(alltoall, sources, targets);
    else if (how == parts_in) EITHER(alltoall, sources, to);
    else if (how == parts_out) EITHER(alltoall, from, targets);
    else if (!is_placed) EITHER(alltoallv, from, to, sent, received, named);
    else EITHER(alltoallv, from, coll::placed(sent, in.places), to, coll::placed(received, out.places), named);
  }

  /// Whether the results are there, and nothing else has changed.
  [[nodiscard]] bool holds() const { return memory_.fetch() == model_; }

 private:
  /// Axes in a random order, with random steps in either direction.
  layout make(const extents3& shape) {
    const bool is_dense = own_roll(0, 1) == 0;
    extents3 order{2, 1, 0};
    if (!is_dense) std::swap(order[own_roll(0, 2)], order[own_roll(0, 2)]);
    layout made{int(model_.size()), shape};
    int size = 1;
    for (const int axis : order) {
      const int step = is_dense ? 1 : std::array{1, 1, 1, 2, -1}[own_roll(0, 4)];
      made.strides[axis] = size * step;
      if (step < 0) made.origin += size * std::max(shape[axis] - 1, 0);
      size *= std::max(shape[axis], 1) * std::abs(step) + (is_dense ? 0 : own_roll(0, 1));
    }
    model_.resize(model_.size() + size + 1, 0xdeadbeef);
    return made;
  }

  /// Placed slabs lie in reverse order, with a row between them.
  divided make_whole(int axis, const std::vector<int>& rows, bool is_placed) {
    has_gaps = is_placed;
    divided made{.places = std::vector<int>(p)};
    int end = 0;
    for (int i = 0; i != p; ++i) {
      const int q = is_placed ? p - 1 - i : i;
      made.places[q] = std::exchange(end, end + rows[q] + (is_placed ? 1 : 0));
    }
    made.whole = make(with(extents, axis, end));
    made.parts = generated(p, [&](int q) { return made.whole.slab(axis, made.places[q], rows[q]); });
    return made;
  }

  /// Separate buffers, or slabs that may interleave.
  divided make_parts(int axis, const std::vector<int>& rows) {
    if (own_roll(0, 2) == 0) return make_whole(axis, rows, true);
    return {.parts = generated(p, [&](int q) { return make(with(extents, axis, rows[q])); })};
  }

  /// With the sum of what `count` ranks from `source` on have for `target`.
  void fill(const layout& array, int source, int target, int count = 1) {
    unsigned next = 0;
    for_each_index(array.extents, [&](extents3 i) {
      unsigned& word =
          model_[array.origin + i[0] * array.strides[0] + i[1] * array.strides[1] + i[2] * array.strides[2]];
      word = 0;
      for (int q = source; q != source + count; ++q) word += 1000003U * (q + 1) + 10007U * target + next;
      ++next;
    });
  }

  void load() { base_ = memory_.load(model_); }

  [[nodiscard]] coll::any_view view(const layout& array) const {
    return memory_.place({base_ + array.origin, coll::dtype::uint32, array.extents, array.strides});
  }
  [[nodiscard]] std::vector<coll::any_view> views(const std::vector<layout>& arrays) const {
    return generated(arrays.size(), [&](int q) { return view(arrays[q]); });
  }

  const coll::communicator& comm;
  const memory& memory_;
  dice& roll;
  dice& own_roll;
  int r = comm.rank(), p = comm.size();
  bool starts = roll(0, 1) == 0, has_gaps = false;
  coll::root at{roll(0, p - 1)};
  extents3 extents{roll(1, 4), roll(roll(0, 19) == 0 ? 0 : 1, 4), roll(1, roll(0, 4) == 0 ? 60 : 5)};
  words model_;
  unsigned* base_ = nullptr;
};

/// TEST_TRIALS turns this into a soak.
inline void run_trials(const coll::communicator& comm, const memory& space, int usual) {
  const char* const asked = std::getenv("TEST_TRIALS");
#ifdef MPICH
  if (comm.size() > 2) usual /= 20;  // It never yields, so more ranks than cores are very slow.
#endif
  dice roll{20}, own_roll{21U + comm.rank()};
  for (int number = 0; number != (asked != nullptr ? std::stoi(asked) : usual); ++number) {
    CAPTURE(number);
    trial next{comm, space, roll, own_roll};
    number % 4 != 3 ? next.join_or_split() : next.exchange();
    CHECK(next.holds());
  }
}

}  // namespace testing::shards
