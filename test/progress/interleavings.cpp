// Random legal programs end, with the results of a serial model.
//
// INTERLEAVINGS_PROGRAMS is their number, INTERLEAVINGS_SEED the seed of the first, and INTERLEAVINGS_PATIENCE the
// seconds after which one counts as hung.
#include <atomic>
#include <map>
#include <memory>
#include <numeric>
#include <optional>

#include "progress/model.hpp"
#include "progress/schedule.hpp"
#include "progress/watchdog.hpp"

namespace {

using progress::action, progress::kind, progress::list, progress::model, progress::operation, progress::step;

using line = coll::dims<1>;
using line_exchange = coll::neighbor_exchange<int, coll::sends<line>, coll::receives<line>>;
using ragged_list = coll::ragged<list>;
using parcels = std::vector<coll::parcel<list>>;

/// Carries out one rank's steps. Everything is indexed by the number of its operation.
class player {
 public:
  player(const progress::program& work, int rank)
      : work_(work), rank_(rank), slots_(work.size()), plain_(work.size()), ragged_(work.size()), sparse_(work.size()) {
    slots_[0].comm = testing::world();
  }

  void take(const step& next) {
    const int n = next.number, m = next.second;
    if (next.how == action::call || next.how == action::start) begin(n, next.how == action::call);
    if (next.how == action::test)
      while (!(plain_[n].test() && ragged_[n].test() && sparse_[n].test())) std::this_thread::yield();
    if (next.how == action::wait_all)
      coll::wait_all(plain_[n], ragged_[n], sparse_[n], plain_[m], ragged_[m], sparse_[m]);
    // The range also holds requests that cannot end before this rank goes on.
    while (next.how == action::wait_any && slots_[n].is_pending) collect(any_like(n));
    if (next.how != action::start) collect(n), collect(m);
  }

  /// Empty while all results are right.
  [[nodiscard]] const std::string& mistakes() const { return mistakes_; }

 private:
  struct slot {
    std::optional<coll::communicator> comm;
    std::shared_ptr<coll::field_exchange<int, 1>> fields;
    std::optional<line_exchange> lines;
    list in, out, counts;
    std::map<int, list> leaving;
    bool is_pending = false;
  };

  void begin(int n, bool blocks) {
    const operation& op = work_[n];
    const model view{work_, n, rank_};
    slot& on = slots_[op.handle];
    if (op.what == kind::drop) return void(on = {});
    if (progress::makes_handle(op.what)) return make(op, view, slots_[n]);
    slots_[n].in = view.input();
    slots_[n].is_pending = !blocks;
    if (op.what == kind::message) begin_message(n, *on.comm, view, blocks);
    else if (progress::is_run(op.what)) begin_run(n, on, blocks);
    else if (progress::exchanges_sizes(op.what)) begin_ragged(n, *on.comm, view, blocks);
    else begin_even(n, *on.comm, view, blocks);
    if (blocks) check(n);
  }

  void make(const operation& op, const model& view, slot& made) {
    const coll::communicator& comm = *slots_[op.handle].comm;
    if (op.what == kind::duplicate) {
      made.comm = testing::fresh({.ranks_per_node = op.detail});
    } else if (op.what == kind::split) {
      made.comm = comm.split(op.colors[rank_]);
    } else if (op.plan == kind::halo) {
      const coll::halo<int, 1> halo{coll::grid<1>{comm, {.periodic = {true}}}, {.interior = {op.length}}};
      made.fields = std::make_shared<coll::halo<int, 1>>(halo);
    } else if (op.plan == kind::graph) {
      list cells(op.length), ghosts(op.length);
      std::iota(cells.begin(), cells.end(), 0);
      std::iota(ghosts.begin(), ghosts.end(), op.length);
      const coll::graph_exchange<int> graph{comm, {{{view.next(), cells}}, {{view.previous(), ghosts}}}};
      made.fields = std::make_shared<coll::graph_exchange<int>>(graph);
    } else {
      made.lines.emplace(comm, coll::to{view.next()}, coll::from{view.previous()}, coll::sends{line{op.length}},
                         coll::receives{line{op.length}});
    }
  }

  void begin_message(int n, const coll::communicator& comm, const model& view, bool blocks) {
    const operation& op = work_[n];
    const coll::tag tag{op.detail};
    list& data = slots_[n].out = rank_ == op.root ? slots_[n].in : list(op.length, progress::blank);
    if (rank_ == op.root) {
      const coll::to peer{work_.place(op.comm, op.receiver)};
      if (blocks) coll::send(comm, data, peer, tag);
      else plain_[n] = coll::isend(comm, data, peer, tag);
    } else {
      if (blocks) coll::recv(comm, data, coll::from{view.root()}, tag);
      else plain_[n] = coll::irecv(comm, data, coll::from{view.root()}, tag);
    }
  }

  void begin_run(int n, const slot& plan, bool blocks) {
    list &in = slots_[n].in, &out = slots_[n].out = list(in.size(), progress::blank);
    if (plan.lines) {
      if (blocks) plan.lines->into(std::tie(in), std::tie(out));
      else plain_[n] = plan.lines->start_into(std::tie(in), std::tie(out));
      return;
    }
    const list ghost{progress::blank};
    out = work_[n].what == kind::halo ? model::joined({ghost, in, ghost}) : model::joined({in, out});
    if (blocks) plan.fields->exchange(out);
    else plain_[n] = plan.fields->start(out);
  }

  void begin_even(int n, const coll::communicator& comm, const model& view, bool blocks) {
    const kind what = work_[n].what;
    list& data = slots_[n].out = what == kind::barrier ? list{} : slots_[n].in;
    const coll::root root{view.root()};
    if (blocks) {
      if (what == kind::barrier) coll::barrier(comm);
      if (what == kind::allreduce) coll::allreduce(comm, data);
      if (what == kind::broadcast) coll::broadcast(comm, data, root);
      if (what == kind::scan) coll::scan(comm, data, &progress::compose);
    } else {
      if (what == kind::barrier) plain_[n] = coll::ibarrier(comm);
      if (what == kind::allreduce) plain_[n] = coll::iallreduce(comm, data);
      if (what == kind::broadcast) plain_[n] = coll::ibroadcast(comm, data, root);
      if (what == kind::scan) plain_[n] = coll::iscan(comm, data, &progress::compose);
    }
  }

  void begin_ragged(int n, const coll::communicator& comm, const model& view, bool blocks) {
    const kind what = work_[n].what;
    slot& mine = slots_[n];
    if (what == kind::allgather_axis) mine.out.assign(view.result().size(), progress::blank);
    if (what >= kind::alltoallv) mine.in.clear();
    for (int receiver = 0; what >= kind::alltoallv && receiver != comm.size(); ++receiver) {
      const list part = view.part_for(receiver);
      mine.in.insert(mine.in.end(), part.begin(), part.end());
      mine.counts.push_back(static_cast<int>(part.size()));
      if (!part.empty()) mine.leaving[receiver] = part;
    }
    if (blocks) {
      if (what == kind::allgather_axis) coll::allgather(comm, mine.in, mine.out, coll::axis{0});
      if (what == kind::allgatherv) mine.out = flattened(coll::allgatherv(comm, mine.in));
      if (what == kind::alltoallv) mine.out = flattened(coll::alltoallv(comm, mine.in, mine.counts));
      if (what == kind::sparse_alltoall) mine.out = flattened(coll::sparse_alltoall(comm, mine.leaving));
    } else {
      if (what == kind::allgather_axis) plain_[n] = coll::iallgather(comm, mine.in, mine.out, coll::axis{0});
      if (what == kind::allgatherv) ragged_[n] = coll::iallgatherv(comm, mine.in);
      if (what == kind::alltoallv) ragged_[n] = coll::ialltoallv(comm, mine.in, mine.counts);
      if (what == kind::sparse_alltoall) sparse_[n] = coll::isparse_alltoall(comm, mine.leaving);
    }
  }

  static list flattened(ragged_list result) {
    for (const auto count : result.counts) result.data.push_back(static_cast<int>(count));
    return std::move(result.data);
  }

  static list flattened(const parcels& arrived) {
    list all;
    for (const auto& each : arrived) all.insert(all.end(), each.data.begin(), each.data.end());
    for (const auto& each : arrived) all.push_back(each.source);
    return all;
  }

  [[nodiscard]] bool is_ragged(int n) const {
    return work_[n].what == kind::allgatherv || work_[n].what == kind::alltoallv;
  }
  [[nodiscard]] bool is_sparse(int n) const { return work_[n].what == kind::sparse_alltoall; }

  /// Waits for any request with the same type of result: in one range with the others, it would lose that result.
  int any_like(int n) {
    return static_cast<int>(is_ragged(n)   ? coll::wait_any(ragged_)
                            : is_sparse(n) ? coll::wait_any(sparse_)
                                           : coll::wait_any(plain_));
  }

  void collect(int n) {
    if (!std::exchange(slots_[n].is_pending, false)) return;
    if (is_ragged(n)) slots_[n].out = flattened(ragged_[n].wait());
    else if (is_sparse(n)) slots_[n].out = flattened(sparse_[n].wait());
    else plain_[n].wait();
    check(n);
  }

  void check(int n) {
    const list &got = slots_[n].out, expected = model{work_, n, rank_}.result();
    if (got != expected)
      mistakes_ += work_.describe(n) + " is wrong from element " +
                   std::to_string(std::ranges::mismatch(got, expected).in1 - got.begin()) + " on\n";
    slots_[n] = {};
  }

  const progress::program& work_;
  int rank_;
  std::vector<slot> slots_;
  std::vector<coll::request<>> plain_;
  std::vector<coll::request<ragged_list>> ragged_;
  std::vector<coll::request<parcels>> sparse_;
  std::string mistakes_;
};

unsigned variable(const char* name, unsigned otherwise) {
  const char* const text = std::getenv(name);
  return text != nullptr ? static_cast<unsigned>(std::stoul(text)) : otherwise;
}

void play(unsigned seed) {
  const coll::communicator& world = testing::world();
  const progress::program work{seed, world.size(), 60};
  const progress::schedule steps{work, seed, world.options()};
  std::atomic<std::size_t> begun = 0;
  const auto report = [&](const std::string& problem) {
    return "With INTERLEAVINGS_SEED=" + std::to_string(seed) + " on " + std::to_string(world.size()) +
           " ranks, after\n" + steps.trace(world.rank(), begun) + "rank " + std::to_string(world.rank()) +
           " failed: " + problem + "\n";
  };
  const progress::watchdog guard{std::chrono::seconds{variable("INTERLEAVINGS_PATIENCE", 100)},
                                 [&] { return report("it hangs in the last step"); }};
  player rank{work, world.rank()};
  for (const step& next : steps.of(world.rank())) {
    ++begun;
    std::string problem;
    try {
      rank.take(next);
      problem = rank.mistakes();
    } catch (const std::exception& cause) {
      problem = cause.what();
    }
    // This ends the job here: unwinding would wait for the pending requests.
    if (!problem.empty()) FAIL_CHECK(report(problem));
    REQUIRE(problem.empty());
  }
  // No rank goes on to the next seed, and reports that one, while another hangs in this.
  coll::barrier(world);
}

}  // namespace

TEST_CASE("legal interleavings of calls, requests, plans and messages end with the right results") {
  const unsigned ranks = testing::world().size();
  const unsigned first = variable("INTERLEAVINGS_SEED", 1000 * ranks);
  const unsigned programs = variable("INTERLEAVINGS_PROGRAMS", 80 / ranks);
  for (unsigned seed = first; seed != first + programs; ++seed) play(seed);
}
