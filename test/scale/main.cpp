// Counts messages and memory across nodes, under a real MPI or SimGrid's. Usage: scale_test overhead|growth|ids|traffic
#include "growth.hpp"
#include "ids.hpp"
#include "overhead.hpp"
#ifdef SMPI_H
#include "traffic.hpp"
#endif

int main(int argc, char** argv) {
  // SimGrid lets ranks end one by one, so no communicator may be dropped at the end, as an environment's would be.
  MPI_Init(&argc, &argv);
  int rank = 0, ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const std::string part = argc == 2 ? argv[1] : "";
  if (part == "growth") {
    scale::check_growth(rank, ranks);
  } else if (part == "ids") {
    scale::check_ids(rank, ranks);
  } else if (part == "overhead") {
    if (rank == 0) scale::print_heading();
    for (const bool is_bare : {true, false})
      for (const int n : {2, 600'000}) scale::check_overhead(rank, ranks, n, is_bare);
#ifdef SMPI_H
  } else if (part == "traffic") {
    scale::check_traffic(rank, ranks);
#endif
  } else {
    scale::expect(false, "the argument is overhead, growth, ids or, under SimGrid, traffic");
  }
  int has_failed = scale::has_failed;
  MPI_Allreduce(MPI_IN_PLACE, &has_failed, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  if (rank == 0 && has_failed == 0) std::printf("passed at %d ranks\n", ranks);
  MPI_Finalize();
  return has_failed;
}
