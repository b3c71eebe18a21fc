// What crosses the network in a collective of coll's, beside MPI's own call. The simulator counts both, so this needs
// SimGrid, and nodes.xml.
#pragma once

#include <functional>
#include <simgrid/kernel/resource/Action.hpp>
#include <simgrid/s4u/Actor.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Link.hpp>

#include "checks.hpp"

namespace scale {

struct traffic {
  double messages = 0;
  double bytes = 0;
};

/// It counts on the first rank.
class traffic_meter {
 public:
  explicit traffic_meter(int rank) {
    using simgrid::kernel::resource::Action;
    if (rank != 0) return;
    simgrid::s4u::Link::on_communication_state_change_cb([](auto& transfer, Action::State) {
      // SimGrid installs the header of the base only. Between nodes a message takes seconds, and on one no time.
      const auto& message = reinterpret_cast<const Action&>(transfer);
      if (message.get_state() == Action::State::FINISHED && message.get_finish_time() - message.get_start_time() > 1)
        crossed = {crossed.messages + 1, crossed.bytes + message.get_cost() - header_bytes};
    });
  }

  traffic of(const std::function<void()>& call) {
    pause();
    const traffic before = crossed;
    pause();
    call();
    pause();
    return {crossed.messages - before.messages, crossed.bytes - before.bytes};
  }

 private:
  /// A barrier without messages.
  void pause() {
    expect(simgrid::s4u::Engine::get_clock() < (pause_end_ += 1e5), "a call has outlasted its turn");
    simgrid::s4u::this_actor::sleep_until(pause_end_);
  }

  static constexpr double header_bytes = 16;  // SimGrid adds them to each message
  static inline traffic crossed;
  double pause_end_ = 0;
};

inline void check_traffic(int rank, int ranks) {
  const coll::communicator& comm = kept(coll::communicator{MPI_COMM_WORLD});
  const int nodes = coll::allreduce_value(comm, int{comm.node_rank() == 0});
  const int last = ranks - 1;
  // SimGrid explores the nodes in the first call.
  int unused = 0;
  MPI_Allreduce(MPI_IN_PLACE, &unused, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  traffic_meter meter{rank};
  if (rank == 0)
    std::printf("%d ranks on %d nodes\n%-16s %9s %10s %12s %10s %12s\n", ranks, nodes, "", "bytes", "messages", "bytes",
                "MPI's", "MPI's bytes");

  std::vector<int> in, out;
  int n = 0;
  /// `least` is in parts of `n` elements: what must cross if no data does so twice.
  const auto compare = [&](const std::string& name, int in_parts, int out_parts, double least,
                           const std::function<int(int)>& expected, const std::function<void()>& by_coll,
                           const std::function<void()>& by_mpi) {
    in.resize(std::size_t(n) * in_parts);
    for (std::size_t i = 0; i != in.size(); ++i) in[i] = int(i) + rank;
    out.assign(std::size_t(n) * out_parts, -1);
    const traffic ours = meter.of(by_coll);
    bool is_right = true;
    for (std::size_t i = 0; i != out.size(); ++i) is_right = is_right && out[i] == expected(int(i));
    expect(is_right, "the result of " + name);
    const traffic theirs = meter.of(by_mpi);
    if (rank != 0) return;
    const double bytes = double(n) * sizeof(int);
    std::printf("%-16s %9.0f %10.0f %12.0f %10.0f %12.0f\n", name.c_str(), bytes, ours.messages, ours.bytes,
                theirs.messages, theirs.bytes);
    expect(ours.messages > 0 && theirs.messages > 0, "nothing was counted for " + name);
    if (least * bytes > 1e6) expect(ours.bytes < 1.05 * least * bytes, name + " sends data twice");
    else if (n == 2) expect(ours.messages <= nodes * std::bit_width(unsigned(nodes) - 1), name + " has many messages");
  };
  const auto sum = [](int count, int i) { return count * i + count * (count - 1) / 2; };
  const auto total = [&](int i) { return sum(ranks, i); };
  const auto joined = [&](int i) { return i % n + i / n; };
  const int on_root = rank == last ? 1 : 0;
  const double far_ranks = ranks - double(ranks) / nodes;
  const coll::root root{last};
  MPI_Comm all = MPI_COMM_WORLD;

  for (const int length : {2, 65536}) {
    n = length;
    compare(
        "allreduce", 1, 1, 2 * (nodes - 1), total, [&] { coll::allreduce(comm, in, out); },
        [&] { MPI_Allreduce(in.data(), out.data(), n, MPI_INT, MPI_SUM, all); });
    compare(
        "reduce", 1, on_root, nodes - 1, total, [&] { coll::reduce(comm, in, out, root); },
        [&] { MPI_Reduce(in.data(), out.data(), n, MPI_INT, MPI_SUM, last, all); });
    compare(
        "broadcast", 1, 1, nodes - 1, [&](int i) { return i + last; }, [&] { coll::broadcast(comm, out = in, root); },
        [&] { MPI_Bcast(out.data(), n, MPI_INT, last, all); });
  }
  for (const int length : {2, 64}) {
    n = length;
    compare(
        "allgather", 1, ranks, double(nodes - 1) * ranks, joined, [&] { coll::allgather(comm, in, out); },
        [&] { MPI_Allgather(in.data(), n, MPI_INT, out.data(), n, MPI_INT, all); });
    compare(
        "reduce_scatter", ranks, 1, double(nodes - 1) * ranks, [&](int i) { return total(rank * n + i); },
        [&] { coll::reduce_scatter(comm, in, out); },
        [&] { MPI_Reduce_scatter(in.data(), out.data(), std::vector(ranks, n).data(), MPI_INT, MPI_SUM, all); });
    compare(
        "gather", 1, ranks * on_root, far_ranks, joined, [&] { coll::gather(comm, in, out, root); },
        [&] { MPI_Gather(in.data(), n, MPI_INT, out.data(), n, MPI_INT, last, all); });
    compare(
        "scatter", ranks * on_root, 1, far_ranks, [&](int i) { return rank * n + i + last; },
        [&] { coll::scatter(comm, in, out, root); },
        [&] { MPI_Scatter(in.data(), n, MPI_INT, out.data(), n, MPI_INT, last, all); });
  }
  n = 8;
  compare(
      "alltoall", ranks, ranks, far_ranks * ranks, [&](int i) { return rank * n + joined(i); },
      [&] { coll::alltoall(comm, in, out); },
      [&] { MPI_Alltoall(in.data(), n, MPI_INT, out.data(), n, MPI_INT, all); });
}

}  // namespace scale
