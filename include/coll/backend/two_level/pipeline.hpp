// The back end for a communicator that spans nodes. It runs an algorithm's chunks so that one crosses the network while
// the node collects the next, or distributes the last.
#pragma once

#include "coll/backend/two_level/reduce.hpp"

namespace coll::detail::two_level {

class pipeline final : public backend {
 public:
  pipeline(shm::team& near, const node_map& nodes, std::size_t rank, const limits& bounds, MPI_Comm comm, int tag)
      : work_(near, nodes, rank, bounds, comm, tag) {}

  /// A call may have several transfers.
  void begin_call() { has_met_ = false; }
  /// Whether all ranks are known to have entered the call.
  [[nodiscard]] bool has_met() const { return has_met_; }
  /// What transfers on the node try before the slots.
  void use(backend& shared_buffers) { work_.shared_buffers = &shared_buffers; }

  bool start(const transfer& task) override {
    open(task);
    thrown_ = nullptr;
    is_finished_ = false;
    planned_ = task.kind->across_nodes(work_);
    begin(planned_ != nullptr && planned_->is_meeting ? *planned_ : empty_meeting);
    return true;
  }

  progress advance() override {
    bool has_moved = false;
    while (distributed_ != chunks_ && (advance_node() || advance_network())) has_moved = true;
    if (distributed_ != chunks_) return has_moved ? progress::moved : progress::waiting;
    // A node that disagrees within itself has not waited for its leader.
    has_met_ = has_met_ || !is_node_refused_ || work_.index == 0;
    if (work_.disagrees) return close(), progress::disagreed;
    work_.agrees = true;
    if (planned_ == nullptr) return close(), progress::declined;
    if (running_ != planned_) return begin(*planned_), progress::moved;
    const reduction_type* const reduction = work_.task->op.type;
    if (reduction != nullptr && reduction->is_users) return share_failures(), progress::moved;
    close();
    is_finished_ = true;
    if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
    if (work_.task == &closing_ && failed_rank_ < unrelated_rank_)
      closing_.site->fail<error>({"rank ", failed_rank_, " failed without completing its part of the reduction"});
    return progress::done;
  }

  [[nodiscard]] bool needs_polling() const override { return !is_finished_; }

  [[gnu::cold]] bool abandon() noexcept override {
    if (work_.messages.is_running()) work_.memory.abandon();
    work_.messages.abandon();
    return work_.node_work == nullptr || dispatch(&backend::abandon, *work_.node_work);
  }

 private:
  /// The node's transfers and the network's messages each go on at their own pace.
  struct track {
    /// Takes the next step of a stage. Returns false if the stage is over instead.
    bool step(algorithm::stage stage, job& work, std::size_t chunk) {
      if (is_ending) return *this = {}, false;
      is_ending = stage(work, {chunk, steps++});
      return true;
    }

    std::size_t steps = 0;
    bool is_ending = false;
  };

  static constexpr std::size_t nobody = dyn;

  void open(const transfer& task) {
    work_.task = &task;
    work_.partial.reset(task.op);
    work_.disagrees = task.has_local_error;
    work_.agrees = false;
    work_.chunks = 1;
    work_.is_paced = false;
    work_.memory.recycle();
    work_.own_message = work_.take(longest_message(work_));
    work_.peer_message = work_.take(longest_message(work_));
  }

  /// What chunks of a bounded size use serves the next call.
  void close() { work_.memory.trim(2 * larger(work_.bounds.chunk_bytes, longest_message(work_))); }

  void begin(const algorithm& next) {
    running_ = &next;
    chunks_ = next.is_meeting ? 1 : work_.chunks;
    collected_ = crossed_ = distributed_ = 0;
    on_node_ = on_network_ = {};
    work_.node_work = nullptr;
    is_node_refused_ = false;
  }

  /// All ranks of a node take its stages in the same order, however far their messages have come.
  bool advance_node() {
    const bool collects = collected_ != chunks_ && collected_ != distributed_ + 2;
    if (work_.node_work != nullptr) {
      const progress state = dispatch(&backend::advance, *work_.node_work);
      if (state == progress::waiting) return false;
      // MPI may move nothing unless it is called.
      if (state == progress::moved) return advance_network(), true;
      if (state == progress::declined) return work_.use_slots(), true;
      work_.node_work = nullptr;
      if (state == progress::disagreed) work_.disagrees = is_node_refused_ = on_node_.is_ending = true;
    }
    if (!collects && crossed_ == distributed_) return false;
    // A node that disagrees within itself needs no verdict.
    if (!collects && is_node_refused_) on_node_.is_ending = true;
    std::size_t& chunk = collects ? collected_ : distributed_;
    if (!on_node_.step(collects ? running_->collect : running_->distribute, work_, chunk)) ++chunk;
    return true;
  }

  bool advance_network() {
    if (crossed_ == collected_ || !work_.messages.test(*work_.task->site)) return false;
    work_.messages.clear();
    if (!on_network_.step(running_->cross, work_, crossed_)) ++crossed_;
    return true;
  }

  /// A user's callable may have thrown on any rank, so all meet once more, and learn the lowest such rank.
  void share_failures() {
    static constexpr reduction_type lowest{.fold = &fold_lowest, .unit = sizeof failed_rank_, .commutative = true};
    thrown_ = work_.partial.thrown;
    failed_rank_ = thrown_ ? work_.rank : nobody;
    const bool is_prefix = work_.task->scope != fold_scope::all;
    unrelated_rank_ = is_prefix ? work_.nodes.rank_at(work_.node, work_.node_size - 1) + 1 : nobody;
    if (!work_.task->plays_root(work_.rank)) unrelated_rank_ = 0;
    failure_ = describe_bytes(&failed_rank_, sizeof failed_rank_);
    closing_ = {.in = failure_, .out = failure_, .op = {&lowest}, .site = work_.task->site};
    open(closing_);
    begin(*(planned_ = &short_fold));
  }

  static void fold_lowest(const fold_job& job) {
    std::size_t lowest = nobody;
    for (std::size_t input = 0; input != job.input_count; ++input)
      lowest = smaller(lowest, load_unaligned<std::size_t>(job.inputs[input]));
    std::memcpy(job.out, &lowest, sizeof lowest);
  }

  job work_;
  const algorithm* planned_ = nullptr;  ///< Null if MPI is to take over after the meeting.
  const algorithm* running_ = nullptr;
  std::size_t chunks_ = 0;
  std::size_t collected_ = 0;
  std::size_t crossed_ = 0;
  std::size_t distributed_ = 0;
  track on_node_;
  track on_network_;
  bool is_node_refused_ = false;
  bool has_met_ = false;
  bool is_finished_ = false;

  std::exception_ptr thrown_;
  std::size_t failed_rank_ = nobody;
  std::size_t unrelated_rank_ = 0;  ///< The lowest on which this rank's result does not depend.
  region failure_;
  transfer closing_;
};

}  // namespace coll::detail::two_level
