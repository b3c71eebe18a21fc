// Redistributions between any blocks, against values and faults that are found cell by cell.
#include <thread>

#include "blocks.hpp"

namespace {

using namespace blocks;
using testing::flat;
using plan = coll::redistribution<long, 2>;

/// From strips of rows to strips of columns.
plan rows_to_columns(const coll::communicator& comm, int n) {
  const coll::grid<2> rows{comm, {.dims = {0, 1}}}, columns{comm, {.dims = {1, 0}}};
  return {comm, {.from = rows.block({n, n}), .to = columns.block({n, n})}};
}

std::vector<int> holders(const division& parts, std::size_t i, std::size_t j) {
  std::vector<int> ranks;
  for (std::size_t rank = 0; rank != parts.size(); ++rank)
    if (i - parts[rank].start[0] < parts[rank].extents[0] && j - parts[rank].start[1] < parts[rank].extents[1])
      ranks.push_back(int(rank));
  return ranks;
}

/// Empty if there is none. All blocks lie within 20 x 20.
std::string first_fault(const std::array<division, 2>& sides) {
  std::size_t low[]{20, 20}, high[]{0, 0};
  for (std::size_t i = 0; i != 20; ++i)
    for (std::size_t j = 0; j != 20; ++j)
      if (!holders(sides[0], i, j).empty() || !holders(sides[1], i, j).empty()) {
        low[0] = std::min(low[0], i), high[0] = std::max(high[0], i + 1);
        low[1] = std::min(low[1], j), high[1] = std::max(high[1], j + 1);
      }
  using std::to_string;
  const std::string names[]{"`from`", "`to`"};
  for (const int side : {0, 1})
    for (std::size_t i = low[0]; i < high[0]; ++i)
      for (std::size_t j = low[1]; j < high[1]; ++j) {
        const auto own = holders(sides[side], i, j), other = holders(sides[1 - side], i, j);
        const std::string cell = " at cell (" + to_string(i) + ", " + to_string(j) + ")";
        if (own.size() > 1)
          return names[side] + " blocks of ranks " + to_string(own[0]) + " and " + to_string(own[1]) + " overlap" +
                 cell;
        if (own.empty())
          return names[side] + " blocks leave a gap" + cell + ", which is in " +
                 (other.empty() ? "no block" : "the " + names[1 - side] + " block of rank " + to_string(other[0]));
      }
  return {};
}

}  // namespace

TEST_CASE("random blocks get their cells, in any layout, and the adjoint brings them back") {
  testing::dice roll{1};
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    for (int trial = 0; trial != 12; ++trial) {
      const block box{{std::size_t(roll(0, 3)), std::size_t(roll(0, 900))},
                      {std::size_t(roll(trial == 0 ? 0 : 1, trial * 2)), std::size_t(roll(1, 20))}};
      const block from = random_division(box, comm.size(), roll)[comm.rank()];
      const block to = random_division(box, comm.size(), roll)[comm.rank()];
      const plan move{comm, {.from = from, .to = to}};
      CHECK((move.adjoint().from() == to && move.adjoint().to() == from));
      for (const std::size_t depth : {1, 0, 3, 40}) {
        CHECK(move(filled(from, depth)) == filled(to, depth));
        strided there{to, depth}, back{from, depth};
        move(filled(from, depth), there.tile);
        // A blocking run meets a started one.
        if (comm.rank() % 2 == 0) move.adjoint()(there.tile, back.tile);
        else move.adjoint().start(there.tile, back.tile).wait();
        CHECK(flat(there.tile) == flat(filled(to, depth)));
        CHECK(flat(back.tile) == flat(filled(from, depth)));
        CHECK((there.has_clean_border() && back.has_clean_border()));
      }
    }
}

TEST_CASE("the first cell in two blocks or in none is named on all ranks") {
  const coll::communicator& comm = testing::world();
  testing::dice roll{2};
  int faults = 0;
  for (int trial = 0; trial != 40; ++trial) {
    const block box{{2, 2}, {std::size_t(roll(1, 12)), std::size_t(roll(1, 12))}};
    std::array sides{random_division(box, comm.size(), roll), random_division(box, comm.size(), roll)};
    // A shift keeps the volume.
    block& changed = sides[roll(0, 1)][roll(0, comm.size() - 1)];
    std::size_t& number = (trial % 2 == 0 ? changed.start : changed.extents)[roll(0, 1)];
    number = number == 0 || roll(0, 1) == 0 ? number + 1 : number - 1;
    const auto build = [&] { return plan{comm, {.from = sides[0][comm.rank()], .to = sides[1][comm.rank()]}}; };
    const std::string fault = first_fault(sides);
    if (fault.empty()) build();
    else CHECK_FAILS(coll::mismatch_error, fault, ++faults, build());
  }
  CHECK(faults > 15);
}

TEST_CASE("blocks that no straight cut divides") {
  const coll::communicator& comm = testing::world();
  if (comm.size() < 5) return;
  division pinwheel{{{0, 0}, {1, 2}}, {{0, 2}, {2, 1}}, {{2, 1}, {1, 2}}, {{1, 0}, {2, 1}}, {{1, 1}, {1, 1}}};
  pinwheel.resize(comm.size());
  const block mine = pinwheel[comm.rank()], all = comm.rank() == 1 ? block{{0, 0}, {3, 3}} : block{};
  const plan collect{comm, {.from = mine, .to = all}};
  field whole = comm.rank() == 1 ? field{3, 3, 2} : field{};
  collect(filled(mine, 2), whole);
  CHECK(flat(whole) == flat(filled(all, 2)));
  CHECK_FAILS(coll::mismatch_error, "gap at cell (1, 1), which is in no block; all blocks span 3 x 3 cells from (0, 0)",
              const block ring = comm.rank() == 4 ? block{} : mine;
              plan(comm, {ring, ring}));
}

TEST_CASE("long parts, in place and beside other calls") {
  const coll::communicator& comm = testing::world();
  const plan move = rows_to_columns(comm, 240);
  const std::size_t depth = comm.size() < 4 ? 8 : 24;
  field data = filled(move.from(), depth);
  const auto turned = coll::as_view(std::span{data.data(), data.size()}, filled(move.to(), depth).shape());
  move(data, turned);
  CHECK(flat(turned) == flat(filled(move.to(), depth)));

  // Rank 0 needs all rounds before it joins the barrier. Those that wait there are held up by a rank that is away.
  auto pending = plan{move}.adjoint().start(turned);
  if (comm.size() > 2 && comm.rank() == 2) std::this_thread::sleep_for(std::chrono::milliseconds{50});
  if (comm.rank() == 0)
    while (!pending.test()) continue;
  if (comm.options().transport == coll::transport::automatic) coll::barrier(comm);
  CHECK(pending.wait() == filled(move.from(), depth));
}

TEST_CASE("one buffer takes uneven blocks of both shapes") {
  const coll::communicator& comm = testing::world();
  const coll::grid<2> rows{comm, {.dims = {0, 1}}}, columns{comm, {.dims = {1, 0}}};
  const plan move{comm, {.from = rows.block({7, 12}), .to = columns.block({7, 12})}};
  const field in = filled(move.from(), 1), wanted = filled(move.to(), 1);
  std::vector<long> memory = flat(in);
  memory.resize(7 * 12);
  const auto out = coll::as_view(std::span{memory}.first(wanted.size()), wanted.shape());
  move(coll::as_view(std::span{memory}.first(in.size()), in.shape()), out);
  CHECK(flat(out) == flat(wanted));
}

TEST_CASE("started runs reuse their memory, and what only the first run needs is freed") {
  // A timeout that throws would need copies.
  const coll::communicator comm{testing::world().native(),
                                {.transport = coll::transport::mpi, .on_timeout = coll::on_timeout::abort}};
  const coll::grid<2> rows{comm, {.dims = {0, 1}}};
  const std::array all{1000 * comm.size(), 1500};
  const plan move{comm, {.from = rows.block(all), .to = rows.block(all, comm.size() - 1 - comm.rank())}};
  field in{1000, 1500, 1}, out{1000, 1501, 1};
  in(999, 1499, 0) = 1 + comm.rank();
  const long before = testing::live_bytes;
  for (int run = 0; run != 2; ++run) move(in, coll::as_view(std::span{out.data(), in.size()}, in.shape()));
  // What is left is the room for a label's message, which might have been 8 MiB long.
  CHECK(testing::live_bytes - before < 9 << 20);

  const auto with_gaps = coll::subview(out, coll::all, coll::slice{0, 1500});
  move(in, with_gaps);
  const long ready = testing::live_bytes;
  auto pending = move.start(in, with_gaps);
  CHECK(testing::live_bytes - ready < 1 << 20);
  pending.wait();
  CHECK(out(999, 1499, 0) == comm.size() - comm.rank());
}

TEST_CASE("a request outlives its plan, and a run allocates nothing") {
  const coll::communicator& comm = testing::world();
  plan move = rows_to_columns(comm, 9);
  const field in = filled(move.from(), 2), wanted = filled(move.to(), 2);
  field out = move(in);
  move(in, out);
  const long before = testing::allocations;
  move(in, out);
  CHECK(testing::allocations == before);
  auto pending = move.start(field{in}, field{wanted.shape()});
  move = {};
  CHECK(pending.wait() == wanted);
  CHECK_FAILS(coll::argument_error, "the plan is empty", move(in, out));
  CHECK_FAILS(coll::argument_error, "the plan is empty", (void)move.adjoint());
}

TEST_CASE("bad blocks and buffers are refused, and the communicator works on") {
  const coll::communicator& comm = testing::world();
  const bool is_last = comm.rank() == comm.size() - 1;
  const std::size_t huge = std::size_t{1} << 40U, negative = -1;
  CHECK_FAILS(coll::argument_error, "`to` block starts at (18446744073709551615, 0), which is negative",
              plan(comm, {.to = is_last ? block{{negative, 0}, {2, 2}} : block{}}));
  CHECK_FAILS(coll::argument_error, "too large", plan(comm, {.from = is_last ? block{{}, {huge, huge}} : block{}}));
  CHECK_FAILS(coll::argument_error, "too large", plan(comm, {block{{}, {1, 1}}, block{{huge, huge}, {1, 1}}}));

  const plan move = rows_to_columns(comm, 2 * comm.size());
  field in = filled(move.from(), 2), out{filled(move.to(), 2).shape()};
  CHECK_FAILS(coll::argument_error, "the input has shape 1 x 1 x 2, but the plan needs 2 x", move(field{1, 1, 2}, out));
  CHECK_FAILS(coll::argument_error, "x 2 x 2, but the plan needs", move(filled(move.from(), 3), out));
  std::vector<long> both(in.size() + 1);
  CHECK_FAILS(coll::argument_error, "overlap",
              move(coll::as_view(std::span{both}.first(in.size()), in.shape()),
                   coll::as_view(std::span{both}.last(in.size()), out.shape())));
  CHECK(out == field{out.shape()});
  auto pending = move.start(in, out);
  CHECK_FAILS(coll::argument_error, "already running", (void)move.adjoint()(out));
  pending.wait();
  CHECK(out == filled(move.to(), 2));
}

TEST_CASE("ranks that differ in a redistribution learn of it" * testing::several_ranks) {
  const coll::communicator comm = testing::fresh();
  CHECK_FAILS(coll::mismatch_error, "element type", if (comm.rank() == 0) coll::redistribution<int, 2>(comm, {});
              else plan(comm, {}));
  CHECK_FAILS(coll::mismatch_error, "blocks of 1 axis (rank 0), blocks of 2 axes",
              if (comm.rank() == 0) coll::redistribution<long, 1>(comm, {});
              else plan(comm, {}));
  const coll::communicator pair = comm.split(comm.rank() / 2);
  if (pair.size() == 1) return;
  const plan move = rows_to_columns(pair, 4);
  field out{4, 2, 1 + pair.rank()};
  CHECK_FAILS(coll::mismatch_error, "with 2 components", move(filled(move.from(), 1 + pair.rank()), out));
  CHECK(out == field{out.shape()});
}

TEST_CASE("a partner that changes its components after long runs overruns nothing" * testing::several_ranks) {
  const coll::communicator pair = testing::fresh().split(testing::world().rank() / 2);
  if (pair.size() == 1) return;
  const plan move = rows_to_columns(pair, 48).adjoint();
  for (int run = 0; run != 2; ++run) CHECK(move(filled(move.from(), 1)) == filled(move.to(), 1));
  const std::size_t depth = 1 + pair.rank();
  field out{48, 48, depth};
  CHECK_FAILS(coll::mismatch_error, "with 2 components",
              move(filled(move.from(), depth), coll::subview(out, coll::slice{0, 24})));
  CHECK(out == field{out.shape()});
}
