// Runs the chosen operations at the chosen sizes and numbers of ranks.
#pragma once

#include <unistd.h>

#include "session.hpp"

namespace bench {

inline void print_help(const char* program, const std::vector<group>& groups) {
  std::printf("Usage: mpiexec -n RANKS %s [OPERATION or GROUP...] [OPTION...]\n\n", program);
  std::printf(
      "Checks each contestant's result, then times them in turns. With no name it runs the first group, and\n"
      "with 'all' every group. COLL_TRANSPORT=mpi measures coll without shared memory.\n%s",
      options_help);
  for (const group& family : groups) {
    std::printf("\n%s: %s\n ", family.name.c_str(), family.about.c_str());
    int column = 0;
    for (const operation& member : family.operations) {
      if (column > 90) column = std::printf("\n ");
      column += std::printf(" %s", member.name.c_str());
    }
    std::printf("\n");
  }
}

struct job {
  const operation* what;
  std::size_t bytes;
};

inline std::vector<job> jobs_for(const options& chosen, const std::vector<group>& groups) {
  std::vector<job> jobs;
  for (const std::string& name : chosen.names.empty() ? std::vector{groups[0].name} : chosen.names) {
    const std::size_t before = jobs.size();
    for (const group& family : groups)
      for (const operation& member : family.operations)
        if (name == "all" || name == family.name || name == member.name)
          for (const std::size_t bytes : chosen.sizes.empty() || member.sizes[0] == 0 ? member.sizes : chosen.sizes)
            jobs.push_back({&member, bytes});
    if (jobs.size() == before) throw usage_error{"there is no operation or group '" + name + "'"};
  }
  return jobs;
}

/// MPI's own barrier would spin, and take memory bandwidth or a core from the ranks at work.
inline void sleep_until_all_arrive() {
  MPI_Request arrival = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &arrival);
  for (int is_done = 0; MPI_Test(&arrival, &is_done, MPI_STATUS_IGNORE), is_done == 0;) usleep(20'000);
}

/// Calls `work` on the first ranks, for each of the `counts`.
inline void for_each_count(const std::vector<std::size_t>& counts,
                           const std::function<void(const coll::communicator&, MPI_Comm)>& work) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (const std::size_t ranks : counts) {
    MPI_Comm mpi = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, std::cmp_less(rank, ranks) ? 0 : MPI_UNDEFINED, rank, &mpi);
    if (mpi != MPI_COMM_NULL) {
      work(coll::communicator{mpi}, mpi);
      MPI_Comm_free(&mpi);
    }
    sleep_until_all_arrive();
  }
}

inline void run_jobs(const std::vector<job>& jobs, const options& chosen, report& results) {
  std::size_t started = 0;
  for_each_count(chosen.ranks, [&](const coll::communicator& comm, MPI_Comm mpi) {
    results.begin(comm);
    for (const auto& [what, bytes] : jobs) {
      if (comm.rank() == 0)
        (void)std::fprintf(stderr, "[%zu/%zu] %s, %s, ranks: %d\n", ++started, jobs.size() * chosen.ranks.size(),
                           what->name.c_str(), size_text(bytes).c_str(), comm.size());
      what->measure({comm, mpi, chosen, results, what->name, bytes});
    }
  });
}

/// The whole of a benchmark's `main`.
inline int run_tool(int argc, char** argv, const std::vector<group>& groups,
                    void (*tune)(const coll::communicator&, options) = nullptr) {
  const coll::environment env{argc, argv};
  const coll::communicator world = env.world();
  // The last rank of a node counts all of them, and so gives the least share.
  const std::size_t share = std::size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE) / 2 / (world.node_rank() + 1);
  try {
    const options chosen =
        parse_options({argv + 1, argv + argc}, world.size(), coll::allreduce_value(world, share, coll::op::min));
    if (chosen.wants_help) {
      if (is_printer()) print_help(argv[0], groups);
      return 0;
    }
    if (chosen.tunes && tune == nullptr) throw usage_error{"--tune is an option of coll_bench"};
    if (chosen.tunes) return tune(world, chosen), 0;
    const std::vector<job> jobs = jobs_for(chosen, groups);
    report results{world, chosen.csv};
    run_jobs(jobs, chosen, results);
    results.print_table();
    return 0;
  } catch (const usage_error& mistake) {
    if (is_printer()) (void)std::fprintf(stderr, "%s: %s; see --help\n", argv[0], mistake.what());
    return 2;
  }
}

}  // namespace bench
