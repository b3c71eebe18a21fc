// Half precision is rounded once, and a wider output not at all, on every path.
#include "model.hpp"

namespace {

using namespace halves;
using line = coll::dims<1>;

enum class form : std::uint8_t { allreduce, reduce, scan, exscan, reduce_scatter, along_axis, count };

/// `n` elements, with gaps of `step - 1` between them.
template <class T>
struct spaced {
  spaced(const std::vector<T>& values, std::size_t apart) : step(apart), n(values.size()), memory(n * step, gap()) {
    for (std::size_t i = 0; i != n; ++i) memory[i * step] = values[i];
  }
  static T gap() { return static_cast<T>(77.0F); }

  coll::view<T, line> flat() { return {memory.data(), line{n}, {std::ptrdiff_t(step)}}; }
  coll::view<T, coll::dims<2>> in_rows(std::size_t rows) {
    return {memory.data(), coll::dims<2>{rows, n / rows}, {std::ptrdiff_t(n / rows * step), std::ptrdiff_t(step)}};
  }

  std::size_t step;
  std::size_t n;
  std::vector<T> memory;
};

/// One call with random arguments. Ranks differ in their layouts.
template <class In, class Out, class Op>
void check_call(const coll::communicator& comm, form called, Op op, std::size_t length, testing::dice& roll) {
  constexpr std::size_t rows = 2;
  const int rank = comm.rank(), ranks = comm.size(), root = roll(0, ranks - 1);
  const bool starts = roll(0, 1) == 1, scatters = called >= form::reduce_scatter;
  const bool is_in_place = roll(0, 1) == 1 && std::same_as<In, Out> && !scatters;
  const std::size_t in_step = (roll(0, 2) + rank) % 3 == 0 ? 2 : 1, out_step = (roll(0, 2) + rank) % 3 == 0 ? 3 : 1;
  std::vector<std::size_t> starts_of{0};
  for (int peer = 0; peer != ranks; ++peer)
    starts_of.push_back(starts_of.back() + (called == form::along_axis ? length * roll(0, 3) / 3 : length) / ranks);
  const std::size_t width = starts_of.back(), share = starts_of[rank + 1] - starts_of[rank];
  const std::size_t n = called == form::along_axis ? rows * width : scatters ? width : length;
  CAPTURE(int(called));
  CAPTURE(n);
  CAPTURE(starts);

  const int count = called == form::scan ? rank + 1 : called == form::exscan ? rank : ranks;
  const std::vector<In> given = operands<In>(rank, n);
  std::vector<Out> wanted =
      testing::generated(called == form::along_axis ? rows * share
                         : scatters                 ? share
                                                    : n,
                         [&](int i) {
                           const std::size_t at = scatters ? i / share * width + starts_of[rank] + i % share : i;
                           return count == 0 ? static_cast<Out>(3.0F) : folded<In, Out>(op, count, at);
                         });
  spaced<In> in{given, in_step};
  spaced<Out> apart{std::vector<Out>(wanted.size(), static_cast<Out>(5.0F)), out_step};
  spaced<Out>* out = &apart;
  if constexpr (std::same_as<In, Out>) out = is_in_place ? &in : out;
  if (called == form::reduce && rank != root) wanted = testing::flat(out->flat());

  const auto from = in.flat();
  const auto to = out->flat();
  if (called == form::allreduce)
    starts ? coll::iallreduce(comm, from, to, op).wait() : coll::allreduce(comm, from, to, op);
  else if (called == form::reduce)
    starts ? coll::ireduce(comm, from, to, coll::root{root}, op).wait()
           : coll::reduce(comm, from, to, coll::root{root}, op);
  else if (called == form::scan) starts ? coll::iscan(comm, from, to, op).wait() : coll::scan(comm, from, to, op);
  else if (called == form::exscan)
    starts ? coll::iexscan(comm, from, to, 3, op).wait() : coll::exscan(comm, from, to, 3, op);
  else if (called == form::reduce_scatter)
    starts ? coll::ireduce_scatter(comm, from, to, op).wait() : coll::reduce_scatter(comm, from, to, op);
  else if (starts) coll::ireduce_scatter(comm, in.in_rows(rows), out->in_rows(rows), coll::axis{1}, op).wait();
  else coll::reduce_scatter(comm, in.in_rows(rows), out->in_rows(rows), coll::axis{1}, op);
  CHECK(same_bits(out->memory, spaced<Out>{wanted, out->step}.memory));
  CHECK((is_in_place || same_bits(in.memory, spaced<In>{given, in_step}.memory)));
}

template <class In, class Out, class Op>
void check_all_forms(Op op, std::size_t longest) {
  testing::dice roll{20};
  const auto check = [&](const coll::communicator& comm, std::initializer_list<std::size_t> lengths) {
    for (int called = 0; called != int(form::count); ++called)
      for (const std::size_t length : lengths)
        check_call<In, Out>(comm, form(called), op, length - length * roll(0, 30) / 100, roll);
  };
  check(testing::world(), {0, 1, 30, 1500, longest});
  check(testing::shrunk(), {5, 40, 90, 200, 400, 1100});
  if (testing::world().size() < 3) return;
  // Nodes of one rank, and nodes with more ranks than lanes.
  for (const int per_node : {1, 3})
    check(testing::shrunk(on_nodes(per_node, *testing::world().options().transport)), {5, 40, 200, 1100});
}

}  // namespace

TEST_CASE("half precision is rounded once") { check_all_forms<bfloat16, bfloat16>(coll::op::mean, 200'000); }
TEST_CASE("half precision into floats") { check_all_forms<bfloat16, float>(coll::op::mean, 50'000); }
TEST_CASE("bytes into 64 bits") { check_all_forms<std::int8_t, std::int64_t>(coll::op::sum, 40'000); }

TEST_CASE("the model tells one rounding from two" * testing::several_ranks) {
  std::size_t differences = 0;
  for (std::size_t i = 0; i != 100; ++i) {
    const auto partial = static_cast<float>(folded<bfloat16, bfloat16>(coll::op::sum, 2, i));
    const bfloat16 twice{partial + static_cast<float>(operand<bfloat16>(2, i))};
    differences += same_bits<bfloat16>({twice}, {folded<bfloat16, bfloat16>(coll::op::sum, 3, i)}) ? 0 : 1;
  }
  CHECK(differences > 10);
}

TEST_CASE("shared buffers into wider ones") {
  for (const coll::communicator& comm : testing::usual_and_shrunk()) {
    const std::size_t part = 3001, n = part * comm.size();
    coll::shared_buffer<bfloat16> in{comm, n};
    coll::shared_buffer<float> out{comm, n};
    std::ranges::copy(operands<bfloat16>(comm.rank(), n), in.data());
    const auto holds = [&](int count, std::size_t first, std::size_t length) {
      return std::vector(out.data(), out.data() + length) == testing::generated(length, [&](int i) {
               return folded<bfloat16, float>(coll::op::mean, count, first + i);
             });
    };
    coll::allreduce(comm, in, out, coll::op::mean);
    CHECK(holds(comm.size(), 0, n));
    coll::scan(comm, in, out, coll::op::mean);
    CHECK(holds(comm.rank() + 1, 0, n));
    coll::reduce_scatter(comm, in, std::span{out.data(), part}, coll::op::mean);
    CHECK(holds(comm.size(), part * comm.rank(), part));
    coll::reduce(comm, in, std::span{out.data(), comm.rank() == 0 ? n : 0}, coll::root{0}, coll::op::mean);
    CHECK((comm.rank() != 0 || holds(comm.size(), 0, n)));
  }
}

// A rank that is in a plain call of MPI's takes no step of coll's.
TEST_CASE("requests finish while the other ranks are in MPI" * testing::several_ranks) {
  const coll::communicator comm = testing::fresh({.transport = coll::transport::mpi});
  if (comm.options().checks == coll::checks::full) return;
  const std::size_t part = 20'000, n = part * comm.size();
  std::vector<bfloat16> sums = operands<bfloat16>(comm.rank(), n), prefixes = sums;
  const std::vector<bfloat16> in = sums;
  std::vector<float> shard(part);
  coll::request<> pending[]{coll::iallreduce(comm, sums), coll::iscan(comm, prefixes),
                            coll::ireduce_scatter(comm, in, shard)};
  if (comm.rank() == 0) coll::wait_all(pending);
  MPI_Barrier(MPI_COMM_WORLD);
  coll::wait_all(pending);
  const auto sums_of = [&](int count) {
    return testing::generated(n, [&](int i) { return folded<bfloat16, bfloat16>(coll::op::sum, count, i); });
  };
  CHECK(same_bits(sums, sums_of(comm.size())));
  CHECK(same_bits(prefixes, sums_of(comm.rank() + 1)));
  CHECK(shard.back() == folded<bfloat16, float>(coll::op::sum, comm.size(), part * (comm.rank() + 1) - 1));
}

TEST_CASE("many requests at once keep their messages apart") {
  const coll::communicator comm = testing::shrunk(on_nodes(1));
  std::vector<std::vector<bfloat16>> layers;
  std::vector<coll::request<>> pending;
  for (std::size_t k = 0; k != 6; ++k) layers.push_back(operands<bfloat16>(comm.rank(), 300 + k));
  for (std::size_t k = 1; k != 6; ++k) pending.push_back(coll::iallreduce(comm, layers[k]));
  coll::allreduce(comm, layers[0]);
  if (comm.rank() % 2 == 0) std::ranges::reverse(pending);
  for (coll::request<>& next : pending) next.wait();
  for (const auto& layer : layers)
    CHECK(same_bits(layer, testing::generated(layer.size(), [&](int i) {
                      return folded<bfloat16, bfloat16>(coll::op::sum, comm.size(), i);
                    })));
}
