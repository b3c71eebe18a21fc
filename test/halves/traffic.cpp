// Counts the bytes that reductions send from node to node.
#include "model.hpp"

namespace {

using namespace halves;

std::int64_t sent = 0;

int count_send(int count, MPI_Datatype type) {
  int size = 0;
  sent += PMPI_Type_size(type, &size) == MPI_SUCCESS ? std::int64_t{count} * size : 0;
  return count;
}

/// The bytes of all ranks' messages for each element, or 0 if MPI's own collective has moved them.
template <class Call>
double bytes_for_each(std::size_t elements, Call call) {
  sent = 0;
  call();
  std::int64_t total = sent;
  MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  return double(total) / double(elements);
}

/// The meetings send a few bytes too.
doctest::Approx about(double bytes) { return doctest::Approx(bytes).epsilon(0.005); }

constexpr std::size_t n = 12 * 7 * 5 * 1024;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
                         MPI_Request* request) {
  return PMPI_Isend(data, count_send(count, type), type, to, tag, comm, request);
}
extern "C" int MPI_Issend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
                          MPI_Request* request) {
  return PMPI_Issend(data, count_send(count, type), type, to, tag, comm, request);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

TEST_CASE("with one rank on each node, only 16 bits cross" * testing::several_ranks_on_one_machine) {
  for (const coll::transport way : {coll::transport::automatic, coll::transport::mpi}) {
    const coll::communicator comm = testing::fresh(on_nodes(1, way));
    const double ranks = comm.size(), others = ranks - 1;
    std::vector<bfloat16> in(n), out(n), part(n / comm.size());
    std::vector<float> wide(n), shard(part.size());
    CHECK(bytes_for_each(n, [&] { coll::allreduce(comm, in); }) == about(4 * others));
    CHECK(bytes_for_each(n, [&] { coll::reduce_scatter(comm, in, part); }) == about(2 * others));
    CHECK(bytes_for_each(n, [&] { coll::reduce_scatter(comm, in, shard); }) == about(2 * others));
    CHECK(bytes_for_each(n, [&] { coll::ireduce_scatter(comm, in, shard).wait(); }) == about(2 * others));
    // Two ranks fold their own results. More share the work out, and send the results on.
    const double returned = ranks == 2 ? 0 : others / ranks;
    CHECK(bytes_for_each(n, [&] { coll::allreduce(comm, in, wide); }) == about(ranks == 2 ? 4 : 6 * others));
    CHECK(bytes_for_each(n, [&] { coll::reduce(comm, in, out, coll::root{1}); }) == about(2 * others + 2 * returned));
    CHECK(bytes_for_each(n, [&] { coll::scan(comm, in, out); }) == about(ranks == 2 ? 2 : 4 * others));
    const bool takes_steps =
        way == coll::transport::automatic && comm.options().progress == coll::progress_mode::thread;
    if (takes_steps || comm.options().checks == coll::checks::full)
      CHECK(bytes_for_each(n, [&] { coll::iallreduce(comm, in).wait(); }) == about(4 * others));
    else if (ranks <= 3)
      CHECK(bytes_for_each(n, [&] { coll::iallreduce(comm, in).wait(); }) == about(2 * ranks * others));
  }
}

TEST_CASE("in two levels, partial sums cross as floats and results as 16 bits" *
          testing::several_ranks_on_one_machine) {
  const coll::communicator comm = testing::fresh(on_nodes(2));
  if (comm.size() < 3 || comm.options().transport == coll::transport::mpi) return;
  const int other_nodes = (comm.size() - 1) / 2;
  std::vector<bfloat16> narrow(n);
  std::vector<float> wide(n);
  CHECK(bytes_for_each(n, [&] { coll::allreduce(comm, wide); }) == about((4 + 4) * other_nodes));
  CHECK(bytes_for_each(n, [&] { coll::allreduce(comm, narrow); }) == about((4 + 2) * other_nodes));
}

TEST_CASE("ranks that share a network leave an allreduce to MPI's ring" * testing::several_ranks_on_one_machine) {
  const coll::communicator comm = testing::fresh(on_nodes(3, coll::transport::mpi));
  std::vector<bfloat16> data(n);
  if (comm.size() > 3) CHECK(bytes_for_each(n, [&] { coll::allreduce(comm, data); }) == about(0));
}
