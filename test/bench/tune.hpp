// --tune: races the same-node algorithms, and prints the winners as a value for COLL_TUNING.
#pragma once

#include <coll/backend/shm/tuning.hpp>
#include <cstdlib>

#include "collectives.hpp"
#include "tool.hpp"

namespace bench {

/// For each size, the times of an operation's algorithms.
using timings = std::vector<std::vector<result>>;

/// The algorithm for each size. A change has a price, so that noise makes no entry.
inline std::vector<std::size_t> winners(const timings& sizes) {
  constexpr double price = 0.1;
  struct course {
    double loss = 0;  ///< The sum of the logarithms of its times, and the prices.
    std::vector<std::size_t> chosen;
  };
  std::vector<course> ending_in(sizes[0].size());
  for (const std::vector<result>& times : sizes) {
    const course best = std::ranges::min(ending_in, {}, &course::loss);
    for (std::size_t i = 0; i != times.size(); ++i) {
      if (best.loss + price < ending_in[i].loss) ending_in[i] = {best.loss + price, best.chosen};
      ending_in[i].loss += std::log(times[i].ratio);
      ending_in[i].chosen.push_back(i);
    }
  }
  return std::ranges::min(ending_in, {}, &course::loss).chosen;
}

class tuner {
 public:
  static std::span<const std::string_view> algorithms_of(const collective& call) {
    namespace shm = coll::detail::shm;
    const auto* const found = std::ranges::find(shm::operation_names, call.name);
    if (found == shm::operation_names.end()) return {};
    return shm::algorithms_of(shm::tuned(found - shm::operation_names.begin()));
  }

  void measure(const session& at, const collective& call) {
    const auto algorithms = algorithms_of(call);
    std::vector<coll::communicator> forced;
    for (const std::string_view name : algorithms) {
      setenv("COLL_TUNING", (std::string{call.name} + ":" + std::string{name}).c_str(), 1);
      forced.emplace_back(at.mpi);
    }
    std::vector<std::size_t> sizes = at.chosen.sizes.empty() ? parse_list("", "64..16M", most_bytes) : at.chosen.sizes;
    std::erase_if(sizes, [&](std::size_t bytes) { return 2 * bytes * at.ranks > at.chosen.memory; });
    std::ranges::sort(sizes);
    timings times;
    for (const std::size_t bytes : sizes) times.push_back(race_algorithms(at, call, algorithms, forced, bytes));
    if (times.empty()) return;
    const std::vector<std::size_t> chosen = winners(times);
    for (std::size_t i = 0; i != chosen.size(); ++i)
      if (i == 0 || chosen[i] != chosen[i - 1])
        value += (value.empty() ? "" : ",") + std::string{call.name} + ":" + times[i][chosen[i]].name + "@" +
                 std::to_string(i == 0 ? 0 : sizes[i]) + "/" + std::to_string(at.ranks);
  }

  std::string value;

 private:
  static std::vector<result> race_algorithms(const session& at, const collective& call,
                                             std::span<const std::string_view> algorithms,
                                             const std::vector<coll::communicator>& forced, std::size_t bytes) {
    coll::communicator current = forced[0];
    arena a{{current, at.mpi, at.chosen, at.results, call.name, bytes}, call.in, call.out};
    std::vector<contestant> field;
    for (std::size_t i = 0; i != forced.size(); ++i) {
      current = forced[i];
      a.refill();
      call.ways[0].run(a);
      require(matches(call.out == length::none ? a.in : a.out, [&](std::size_t k) { return call.expected(a, k); }),
              std::string{call.name} + " by " + std::string{algorithms[i]});
      // A program sends what it has just written. Data that never changes would stay in its readers' caches.
      field.push_back({std::string{algorithms[i]}, [&, i] {
                         if (current != forced[i]) current = forced[i];
                         for (std::size_t line = 0; line < a.in.size(); line += 16) a.in[line] = 0;
                         call.ways[0].run(a);
                       }});
    }
    std::vector<result> times = race(field, at.chosen.rounds, at.chosen.milliseconds / 1e3, at.mpi);
    if (at.rank == 0) {
      std::printf("%-10s %10s", call.name, size_text(bytes).c_str());
      for (const result& time : times) std::printf("  %s %9.2f", time.name.c_str(), time.seconds * 1e6);
      std::printf("\n");
      (void)std::fflush(stdout);
    }
    // Where the system refuses, another algorithm has run in its place.
    if (forced.back().describe().find("refused") != std::string::npos) times.back().ratio = INFINITY;
    return times;
  }
};

inline void tune(const coll::communicator& world, options chosen) {
  // Of entries for several numbers of ranks, the last that holds wins.
  std::ranges::sort(chosen.ranks);
  if (!world.uses_shared_memory() || chosen.ranks[0] < 2)
    throw usage_error{"--tune needs two or more ranks that share the memory of one node"};
  if (!chosen.csv.empty()) throw usage_error{"--tune writes no CSV"};
  std::vector<collective> calls = reducing_collectives();
  for (const collective& call : moving_collectives()) calls.push_back(call);
  std::erase_if(calls, [](const collective& call) { return tuner::algorithms_of(call).size() < 2; });
  for (const std::string& name : chosen.names)
    if (std::ranges::find(calls, name, &collective::name) == calls.end())
      throw usage_error{"--tune: '" + name + "' has no algorithms to choose among"};
  report unused{world, ""};
  tuner table;
  for_each_count(chosen.ranks, [&](const coll::communicator& comm, MPI_Comm mpi) {
    if (comm.rank() == 0)
      std::printf("Microseconds for writing the input and making the call, at %d ranks\n", comm.size());
    for (const collective& call : calls)
      if (chosen.names.empty() || std::ranges::count(chosen.names, call.name) != 0)
        table.measure({comm, mpi, chosen, unused, call.name, 0}, call);
    unsetenv("COLL_TUNING");
  });
  if (is_printer()) std::printf("\nCOLL_TUNING=%s\n", table.value.c_str());
}

}  // namespace bench
