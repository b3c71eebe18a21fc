// The course of a collective call, blocking or not: check the arguments, agree, exchange sizes, vote on a path for
// device memory, transfer, or else explain what is wrong. Each stage after the first is one transfer, which the first
// back end that accepts it runs.
#pragma once

#include "coll/backend/patterns.hpp"
#include "coll/core/path_vote.hpp"
#include "coll/core/queued_call.hpp"
#include "coll/core/report.hpp"
#include "coll/core/request_kit.hpp"
#include "coll/core/size_table.hpp"

namespace coll::detail {

/// An operation fills in the protected virtual functions.
class collective : public queued_call {
 public:
  collective(context& comm, const call_site& site) : queued_call(comm, site) {}

  [[gnu::noinline]] ~collective() override { delete kit_; }

  /// Blocks. `has_disagreed` is for a call that has taken its first step as a short one, and found that ranks disagree.
  [[gnu::noinline]] void run(bool has_disagreed = false) {
    const collective_guard guard{*comm_, site_};
    has_disagreed_ = has_disagreed;
    wait();
  }

  /// For one that is to be a request.
  void equip(std::unique_ptr<request_kit> kit) { kit_ = kit.release(); }
  /// Whether its start has thrown an error that the other ranks have yet to learn of.
  [[nodiscard]] bool owes_objection() const { return stage_ == stage::entering && error_is_shared_; }

 protected:
  /// Checks the arguments and fills in `signature_`.
  virtual void prepare() = 0;
  /// Whether ranks must exchange sizes first. It may depend only on the form of the call and on `is_checked`.
  [[nodiscard]] virtual bool exchanges_sizes() const { return false; }
  /// It runs even if `prepare` threw.
  virtual transfer exchange_sizes() { return compare_digests(); }
  /// Called when the sizes have arrived, for a call that has sent the table's head by other means.
  virtual void merge_heads() {}
  /// It throws on all ranks or on none, unless it returns true: then all ranks agree once more, and so learn of any
  /// local error that it has noted.
  virtual bool validate_sizes() { return false; }
  virtual transfer transfer_data() = 0;
  /// Completes the transfer if its data has come with the sizes. It does so on all ranks or on none.
  virtual bool has_ridden(const transfer&) { return false; }
  /// It runs on a thread of the program's.
  virtual void conclude() {}
  /// For a request that coll's own threads may advance, after `prepare`. Returns whether the progress thread may take
  /// its steps in MPI.
  virtual bool use_stand_ins() { return true; }
  /// For a request, after `prepare`: its input and output if it has no others, and both are there. Else null.
  [[nodiscard]] virtual std::pair<const region*, const region*> fixed_buffers() const { return {}; }
  /// It is known before `prepare`.
  [[nodiscard]] virtual const reducer* reduction() const { return nullptr; }
  /// For the trace.
  [[nodiscard]] virtual std::size_t input_bytes() const = 0;

  [[nodiscard]] const call_site& site() const { return site_; }
  [[nodiscard]] std::size_t rank() const { return comm_->ranks.rank; }
  [[nodiscard]] std::size_t size() const { return comm_->ranks.size; }
  /// Whether ranks compare signatures in any case.
  [[nodiscard]] bool is_checked() const { return uses_team() || wants_full_checks(); }
  [[nodiscard]] bool has_local_error() const { return !local_error_.empty(); }
  /// Whether `use_stand_ins` has been called.
  [[nodiscard]] bool has_stand_ins() const { return has_stand_ins_; }

  /// For an error in the signature itself. Where ranks are not checked they are taken to agree, so all throw it.
  [[noreturn, gnu::cold]] void fail_like_all(text_pieces cause) {
    errs_like_all_ = !is_checked() && !exchanges_sizes_;
    site_.fail(cause);
  }

  /// For each buffer that this rank uses.
  void require_reachable(const region& buffer) {
    has_device_memory_ = has_device_memory_ || reaches_device(buffer);
    comm_->require_reachable(buffer, site_);
  }

  /// For a request that has been waited for, and is to be started again.
  void rewind() {
    restart();
    stage_ = stage::fresh;
    transfers_ = 0;
    kit_->arithmetic = {};
    has_stand_ins_ = error_is_shared_ = false;
    vote_.reset();
  }

  /// Call it in the handler of an error.
  [[gnu::cold]] void note_local_error() try {
    if (!has_local_error()) throw;
  } catch (const mismatch_error& cause) {
    append(local_error_, {cause.what()});
    blames_peer_ = true;
  } catch (const error& cause) {
    append(local_error_, {cause.what()});
  }

  /// A table of zeros, in which each rank fills in its own entries.
  std::size_t* make_table(std::size_t entries) { return table_.reset(entries, digest_, has_local_error()); }
  std::size_t* table() { return table_.entries(); }

  /// Replaces the table by the union of all ranks' tables. A team compares digests itself, and without its head a table
  /// often fits the flag's cache line.
  transfer allreduce_table() {
    const region& words = table_.describe(!stage_uses_team());
    return {&patterns::size_table, words, words, size_table::union_of_words};
  }

  signature signature_;
  size_table table_;
  backend* own_backend_ = nullptr;  ///< `transfer_data` may name one, which then comes before all others.
  request_kit* kit_ = nullptr;
  const queued_on* device_queue_ = nullptr;
  bool has_device_memory_ = false;

 private:
  enum class stage : std::uint8_t {
    fresh,
    entering,
    agreeing,
    exchanging_sizes,
    confirming,
    voting,
    transferring,
    reporting
  };

  /// Nothing could take back what a queue has been given.
  [[nodiscard]] bool wants_full_checks() const {
    return comm_->chosen.full_checks || (device_queue_ != nullptr && !uses_team());
  }

  /// There a blocking call meets a non-blocking one too.
  [[nodiscard]] bool agrees_through_mpi() const { return wants_full_checks() && !comm_->has_team_for_requests; }

  [[nodiscard]] bool stage_uses_team() const {
    return uses_team() && (!agrees_through_mpi() || stage_ == stage::exchanging_sizes || stage_ == stage::transferring);
  }

  [[nodiscard]] bool is_last_stage() const { return stage_ >= stage::transferring; }

  progress advance() final {
    if (!is_request()) {
      const watchdog::scope timed{comm_->timer, site_};
      return take_step();
    }
    if (is_in_background() || comm_->driver.progress_thread.is_current()) kit_->arithmetic.adopt();
    const progress state = take_step();
    if (state == progress::moved) queue().note_move();
    return state;
  }

  [[gnu::noinline]] progress take_step() {
    if (running_ != nullptr) {
      const progress state = dispatch(&backend::advance, *running_);
      if (state == progress::moved && is_request() && is_on_device() && !dispatch(&backend::needs_polling, *running_))
        end_turn();
      if (state == progress::waiting || state == progress::moved) return state;
      if (is_traced() && running_ == comm_->backends[1]) note_shared_loans();
      running_ = nullptr;
      if (state == progress::declined) return start_backend();
      if (state == progress::disagreed) return exchange_reports();
    }
    const bool is_fresh = stage_ == stage::fresh;
    if (is_fresh) begin();
    if (is_last_stage() && !awaits_mpi_) return finish();
    const bool has_come = has_turn();
    // One that has failed ahead of this one may have left the team in the middle of a step.
    if (!has_come || stage_ == stage::entering) comm_->require_working(site_);
    if (!has_come) return is_fresh ? progress::moved : advance_those_ahead();
    if (!awaits_mpi_) return take_stage();
    return may_call_mpi() ? start_in_mpi() : progress::waiting;
  }

  /// It throws if the other ranks have no way to learn of a bad argument, or an `objection` can tell them.
  void begin() {
    stage_ = stage::entering;
    announce(!has_disagreed_ && !is_objection_);
    // Unchecked as yet, so that this is about the form of the call alone.
    queues_for_team_ = false;
    const bool fails_in_wait =
        is_request() && (comm_->chosen.full_checks || is_objection_ || dispatch(&collective::exchanges_sizes, *this));
    queues_for_team_ = is_request() && comm_->has_team_for_requests && (fails_in_wait || !outgrows_team());
    exchanges_sizes_ = dispatch(&collective::exchanges_sizes, *this);
    try {
      dispatch(&collective::prepare, *this);
      if (is_request() && !enters_vote()) provide_stand_ins();
    } catch (const error&) {
      error_is_shared_ = !fails_in_wait && queues_for_team_;
      if (is_request() ? !fails_in_wait : !is_checked() && !exchanges_sizes_) throw;
      note_local_error();
    }
    digest_ = signature_.digest(site_);
    comm_->note_path(this, !uses_team() ? path::mpi : comm_->team() != nullptr ? path::shared_memory : path::two_level);
    if (queues_for_team_) join_team_lane();
  }

  void provide_stand_ins() {
    has_stand_ins_ = queues_for_team_ || comm_->chosen.has_progress_thread;
    if (has_stand_ins_) is_background_safe_ = dispatch(&collective::use_stand_ins, *this);
  }

  /// MPI takes no device's addresses in a request, and no path runs the user's code.
  [[nodiscard]] bool may_vote() const {
    if ((comm_->device_ranks.paths & (is_request() ? ~device_paths::aware_mpi : device_paths::all)) == 0) return false;
    const reducer* const op = dispatch(&collective::reduction, *this);
    return op == nullptr || op->type == nullptr || !op->type->is_users;
  }

  /// For a request. Its data then stays where it is until the ranks have voted.
  bool enters_vote() {
    if (!has_device_memory_ || !may_vote()) return false;
    const auto [in, out] = dispatch(&collective::fixed_buffers, *this);
    if (in == nullptr || in->device == nullptr || out->device == nullptr) return false;
    vote_.emplace().enter(*comm_, *in, *out, nullptr);
    return is_background_safe_ = vote_->call != nullptr;
  }

  /// Elements too large for the slots go to MPI at once. After a meeting, this rank might be away.
  [[nodiscard]] bool outgrows_team() const {
    const reducer* const op = dispatch(&collective::reduction, *this);
    return op != nullptr && op->type != nullptr && queue().members != nullptr && !comm_->chosen.has_progress_thread &&
           !shm::assisted_fold::can_hold(*comm_->team(), *op);
  }

  [[nodiscard]] bool misses_blocking_calls() const final { return is_request() && !is_checked(); }

  progress take_stage() {
    const stage last = stage_;
    if (last == stage::entering && comm_->levels() != nullptr && uses_team()) comm_->levels()->begin_call();
    if (queues_for_team_) queue().note_front(number());
    if (last == stage::exchanging_sizes) dispatch(&collective::merge_heads, *this);
    if (last == stage::entering ? has_disagreed_ : !table_.ranks_agree()) return exchange_reports();
    if (last == stage::voting) return count_votes();
    if (last == stage::agreeing) note_peers_arrived();
    // For the trace, ranks meet first, which tells waiting from working.
    if (last == stage::entering && (agrees_through_mpi() || (is_traced() && !is_request())))
      return start_stage(stage::agreeing, &collective::compare_digests);
    if (last < stage::exchanging_sizes && exchanges_sizes_)
      return start_stage(stage::exchanging_sizes, &collective::exchange_sizes);
    if (last == stage::exchanging_sizes) {
      error_is_shared_ = true;
      confirms_ = dispatch(&collective::validate_sizes, *this);
      error_is_shared_ = false;
      // In a team, the first step of the transfer confirms it.
      if (confirms_ && (!uses_team() || agrees_through_mpi()))
        return start_stage(stage::confirming, &collective::compare_digests);
    }
    return start_stage(stage::transferring, has_local_error() ? &collective::object : &collective::transfer_data);
  }

  /// In place of the first step of the transfer, which `task_` describes.
  [[gnu::cold]] progress open_vote() {
    if (!vote_) vote_.emplace();
    if (!is_request()) vote_->enter(*comm_, task_, device_queue_);
    vote_->begin(task_, has_device_memory_);
    return start_stage(stage::voting, &collective::unite_votes);
  }

  transfer unite_votes() {
    std::copy(vote_->words.begin(), vote_->words.end(), make_table(vote_->words.size()));
    return allreduce_table();
  }

  [[gnu::cold]] progress count_votes() {
    if (!vote_->count(table())) return start_stage(stage::voting, &collective::unite_votes);
    has_device_memory_ = has_device_memory_ || vote_->has_device_memory;
    if (is_request() && vote_->call && !vote_->stays_on_device()) provide_stand_ins();
    return start_stage(stage::transferring, &collective::voted_transfer);
  }

  transfer voted_transfer() { return vote_->task; }

  [[nodiscard]] bool is_on_device() const { return vote_ && vote_->stays_on_device(); }

  progress exchange_reports() { return start_stage(stage::reporting, &collective::report); }

  /// A team learns of a local error in any step.
  transfer object() { return {&patterns::barrier}; }  // NOLINT(readability-convert-member-functions-to-static)

  transfer compare_digests() {
    make_table(0);
    return allreduce_table();
  }

  [[gnu::cold]] transfer report() {
    call_report mine = report_of(signature_, site_);
    mine.local_error.assign(local_error_);
    mine.blames_peer = blames_peer_ ? 1 : 0;
    local_error_.clear();
    digest_ = 0;
    std::memcpy(make_table(report_words * size()) + report_words * rank(), &mine, sizeof mine);
    return allreduce_table();
  }

  progress finish() {
    if (is_request()) end_turn();
    if (is_request() && is_in_background()) return progress::waiting;
    note_unblocked();
    if (vote_) vote_->call.reset();
    error_is_shared_ = stage_ == stage::reporting;
    if (error_is_shared_) explain({reinterpret_cast<const call_report*>(table()), size()}, site_);
    // A rank that gives up lets its stream run on with whatever it has.
    if (is_on_device() && comm_->members() != nullptr) comm_->members()->require_no_failure(site_);
    dispatch(&collective::conclude, *this);
    if (has_stand_ins_) kit_->buffers.deliver(task_.out, size());
    if (comm_->is_latest(this)) comm_->note_path(nullptr, taken_path());
    return progress::done;
  }

  [[nodiscard]] path taken_path() const {
    if (vote_ && vote_->chosen != path::staged) return vote_->chosen;
    if (has_device_memory_) return path::staged;
    return uses_mpi(carrier_) ? path::mpi : comm_->team() != nullptr ? path::shared_memory : path::two_level;
  }

  [[gnu::noinline]] progress start_stage(stage next, transfer (collective::*describe)()) {
    const stage last = std::exchange(stage_, next);
    // Made in place, since copying what was just written stalls the processor.
    ::new (&task_) transfer{(this->*describe)()};
    if (comm_->device_ranks.paths != 0 && next == stage::transferring && last != stage::voting &&
        task_.kind != nullptr && task_.kind->id != transfer_kind::barrier && may_vote())
      return open_vote();
    if (last == stage::exchanging_sizes && next == stage::transferring && !confirms_ &&
        dispatch(&collective::has_ridden, *this, task_))
      return carrier_ = stage_uses_team() ? comm_->backends[1] : &calls(), progress::moved;
    task_.digest = digest_;
    task_.site = &site_;
    task_.has_local_error = has_local_error();
    task_.avoids_mpi = is_request();
    next_backend_ = stage_uses_team() && own_backend_ == nullptr ? 0 : std::size(comm_->backends);
    ++transfers_;
    if (is_on_device()) return tries(vote_->call.get()), progress::moved;
    const bool is_assisted = next_backend_ == 0 && is_request() && queue().members != nullptr;
    return is_assisted && tries(&kit_->folds) ? progress::moved : start_backend();
  }

  [[gnu::noinline]] bool tries(backend* next) {
    running_ = next;
    if (next == nullptr || !dispatch(&backend::start, *next, task_)) return running_ = nullptr, false;
    if (stage_ == stage::transferring) carrier_ = next;
    return true;
  }

  [[gnu::noinline]] progress start_backend() {
    while (next_backend_ != std::size(comm_->backends))
      if (tries(comm_->backends[next_backend_++])) return progress::moved;
    if (!queues_for_team_) return start_in_mpi();
    if (is_last_stage()) join_mpi_lane(is_background_safe_ || stage_ == stage::reporting);
    awaits_mpi_ = true;
    return progress::moved;
  }

  /// A request holds a turn until MPI has been given all that other ranks wait for.
  progress start_in_mpi() {
    awaits_mpi_ = false;
    calls().open(mpi_route(), site_);
    tries(own_backend_ != nullptr ? own_backend_ : &calls());
    if (!is_request()) return progress::moved;
    if (is_last_stage() && !dispatch(&backend::needs_polling, *running_)) end_turn();
    else if (list() == nullptr) join_mpi_lane(is_background_safe_ || has_local_error());
    return progress::moved;
  }

  [[nodiscard]] mpi::batch& calls() const { return is_request() ? kit_->calls : comm_->blocking_calls; }

  [[nodiscard]] mpi::route mpi_route() const {
    // The agreement of full checks starts just as a request does. A single rank has no order to keep, and there MPICH 4
    // lets a user's wildcard receive take a collective's message.
    const bool is_in_call_order = transfers_ == 1 && (is_request() ? !uses_team() : agrees_through_mpi());
    const mpi::pace speed = mpi_pace();
    // A table dies with its call, which a lost peer may end early.
    const bool copies =
        comm_->chosen.throws_on_timeout() || (stage_ != stage::transferring && speed != mpi::pace::blocking);
    return {is_in_call_order && size() > 1 ? comm_->native : comm_->internal,
            comm_->internal,
            is_in_call_order ? private_tag::first_step : private_tag::later_step,
            speed,
            copies,
            is_request() && kit_->is_persistent,
            vote_ && vote_->chosen == path::mpi,
            is_request() && !is_in_call_order};
  }

  /// Inside a blocking call of MPI's, nothing of coll's advances. So one is made only on a bare communicator, or once
  /// all ranks are known to have entered this call.
  [[nodiscard]] mpi::pace mpi_pace() const {
    const settings& chosen = comm_->chosen;
    if (is_request() || (agrees_through_mpi() && stage_ != stage::transferring)) return mpi::pace::started;
    if (chosen.full_checks || !comm_->may_block_in_mpi()) return mpi::pace::polled;
    if (chosen.mpi_only || transfers_ != 1 || uses_team()) return mpi::pace::blocking;
    return shared_bytes() > comm_->ranks.bounds.polled_bytes ? mpi::pace::blocking_after_barrier : mpi::pace::polled;
  }

  /// The length of the transfer, as far as all ranks know it.
  [[nodiscard]] std::size_t shared_bytes() const {
    if (task_.in.is_even() && task_.out.is_even()) return task_.in.bytes(0);
    if (task_.root != transfer::no_root || task_.kind->id == transfer_kind::alltoall) return 0;
    return (task_.in.is_even() ? task_.out : task_.in).start(size());
  }

  [[gnu::cold]] void note_shared_loans() {
    if (comm_->team() != nullptr && comm_->team()->has_heard(shm::notice::shares)) carrier_ = comm_->backends[0];
  }

  [[nodiscard, gnu::cold]] call_cost traffic() const override {
    if (carrier_ == nullptr) return {};
    const unsigned way = is_on_device() ? (vote_->chosen == path::ipc ? traced_path::ipc : traced_path::nccl)
                         : carrier_ == comm_->backends[0] ? traced_path::shared_buffer
                         : carrier_ == comm_->levels()    ? traced_path::shared_memory | traced_path::mpi
                         : uses_mpi(carrier_)             ? traced_path::mpi
                                                          : traced_path::shared_memory;
    return {.bytes = dispatch(&collective::input_bytes, *this), .paths = way};
  }

  [[nodiscard]] bool has_met() const final {
    return comm_->levels()->has_met() || (agrees_through_mpi() && transfers_ > 1);
  }

  [[nodiscard]] bool error_is_harmless() const final { return error_is_shared_ || errs_like_all_ || size() == 1; }

  [[nodiscard]] bool uses_mpi(const backend* which) const {
    return which != nullptr && (which == &calls() || which == own_backend_);
  }

  [[nodiscard]] bool borrows() const final {
    return call::borrows() && !is_on_device() && (!uses_team() || uses_mpi(running_));
  }

  /// Its turn ends when its work is in a stream, where it may wait for a rank that has yet to get so far.
  [[nodiscard]] bool waits_on_device() const final { return is_on_device(); }

  [[gnu::cold]] void check_peers() final try { queued_call::check_peers(); } catch (const error& cause) {
    // MPI cannot cancel a collective, so a third rank's data could still reach the caller's buffer.
    if (uses_mpi(running_) && stage_ == stage::transferring && size() > 2 && !comm_->chosen.throws_on_timeout())
      comm_->end_job(cause.what());
    throw;
  }

  [[gnu::cold]] void abandon(shm::presence reason) noexcept final {
    const bool has_done_part = is_last_stage() && running_ != nullptr && running_ != own_backend_ && !is_on_device() &&
                               !dispatch(&backend::needs_polling, *running_);
    if (reason == shm::presence::here) note_unblocked();
    else tell_other_nodes(reason, has_done_part);
    if (reason != shm::presence::here && !has_done_part) retract();
    if (running_ != nullptr && !dispatch(&backend::abandon, *running_))
      comm_->driver.wait_until([this] { return dispatch(&backend::abandon, *running_); });
    running_ = nullptr;
    if (vote_) vote_->call.reset();
    end_turn();
  }

  static constexpr std::size_t report_words = sizeof(call_report) / sizeof(std::size_t);

  stage stage_ = stage::fresh;
  bool has_disagreed_ = false;
  bool exchanges_sizes_ = false;
  bool confirms_ = false;
  bool error_is_shared_ = false;
  bool errs_like_all_ = false;
  bool blames_peer_ = false;
  bool awaits_mpi_ = false;  ///< Whether the team has left it to MPI, where it has not begun.
  bool has_stand_ins_ = false;
  bool is_background_safe_ = false;
  std::uint64_t digest_ = 0;
  std::string local_error_;
  union {
    transfer task_;
  };
  std::size_t transfers_ = 0;  ///< How many stages have begun.
  std::size_t next_backend_ = 0;
  backend* running_ = nullptr;
  std::optional<path_vote> vote_;
  const backend* carrier_ = nullptr;  ///< Of the data.
};

}  // namespace coll::detail
