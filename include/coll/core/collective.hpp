// The course of a collective call, blocking or not: check the arguments, agree, exchange sizes, transfer, or else
// explain what is wrong. Each stage after the first is one transfer, which the first back end that accepts it runs.
//
// A request takes its first stage at once, in the order of the program's calls. When later stages become possible
// differs from rank to rank, so they use another communicator and take turns in the order of the calls.
#pragma once

#include "coll/backend/patterns.hpp"
#include "coll/core/numbered_call.hpp"
#include "coll/core/report.hpp"
#include "coll/core/size_table.hpp"

namespace coll::detail {

/// An operation fills in the protected virtual functions.
class collective : public numbered_call {
 public:
  collective(context& comm, const call_site& site) : numbered_call(comm, site) {}

  [[gnu::noinline]] ~collective() override {
    if (is_request()) delete calls_;
  }

  /// Blocks. `has_disagreed` is for a call that has taken its first step as a short one, and found that ranks disagree.
  [[gnu::noinline]] void run(bool has_disagreed = false) {
    const collective_guard guard{*comm_, site_};
    has_disagreed_ = has_disagreed;
    wait();
  }

  /// Makes a `Call` from `comm` and the `arguments`, and starts it as a request.
  template <class Call, class... Arguments>
  static call_pointer start(const std::shared_ptr<context>& comm, const call_site& site,
                            std::unique_ptr<request_storage> storage, Arguments&... arguments) {
    const collective_guard guard{*comm, site};
    auto calls = std::make_unique<mpi::batch>(comm->ranks);
    collective* const work = make<Call>(*comm, arguments...);
    work->calls_ = calls.release();
    call_pointer owner{work};
    owner->start(comm, std::move(storage));
    return owner;
  }

  [[nodiscard]] bool needs_polling() const final { return has_turn_ && !is_over(); }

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
  virtual void conclude() {}
  /// For the trace.
  [[nodiscard]] virtual std::size_t input_bytes() const = 0;

  [[nodiscard]] const call_site& site() const { return site_; }
  [[nodiscard]] std::size_t rank() const { return comm_->ranks.rank; }
  [[nodiscard]] std::size_t size() const { return comm_->ranks.size; }
  /// Whether ranks compare signatures in any case.
  [[nodiscard]] bool is_checked() const { return uses_team() || comm_->chosen.full_checks; }
  [[nodiscard]] bool has_local_error() const { return !local_error_.empty(); }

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

 private:
  enum class stage : std::uint8_t { fresh, entering, agreeing, exchanging_sizes, confirming, transferring, reporting };

  [[nodiscard]] bool uses_team() const { return !is_request() && comm_->node_team() != nullptr; }

  /// Under full checks ranks agree through MPI, where a blocking call meets a non-blocking one too.
  [[nodiscard]] bool stage_uses_team() const {
    return uses_team() &&
           (!comm_->chosen.full_checks || stage_ == stage::exchanging_sizes || stage_ == stage::transferring);
  }

  [[nodiscard]] bool is_last_stage() const { return stage_ >= stage::transferring; }

  progress advance() final {
    if (running_ != nullptr) {
      const progress state = dispatch(&backend::advance, *running_);
      if (state == progress::waiting || state == progress::moved) return state;
      running_ = nullptr;
      if (state == progress::declined) return start_backend();
      if (state == progress::disagreed) return exchange_reports();
    }
    if (stage_ == stage::fresh) begin();
    if (is_last_stage()) return finish();
    if (!may_take_stage()) return comm_->require_working(site_), progress::waiting;
    return take_stage();
  }

  /// It throws only if the other ranks have no way to learn of a bad argument.
  void begin() {
    stage_ = stage::entering;
    announce(!has_disagreed_);
    if (comm_->levels() != nullptr && !is_request()) comm_->levels()->begin_call();
    exchanges_sizes_ = dispatch(&collective::exchanges_sizes, *this);
    try {
      dispatch(&collective::prepare, *this);
    } catch (const error&) {
      if (!is_checked() && !exchanges_sizes_) throw;
      note_local_error();
    }
    digest_ = signature_.digest(site_);
  }

  /// A blocking call comes after the later stages of all requests, and so needs no turn of its own.
  [[nodiscard]] bool may_take_stage() const {
    return is_request() ? !has_turn_ || comm_->turns.has_come(turn_) : comm_->turns.is_empty();
  }

  progress take_stage() {
    const stage last = stage_;
    if (last == stage::exchanging_sizes) dispatch(&collective::merge_heads, *this);
    if (last == stage::entering ? has_disagreed_ : !table_.ranks_agree()) return exchange_reports();
    if (last == stage::agreeing) note_peers_arrived();
    // For the trace, ranks meet first, which tells waiting from working.
    if (last == stage::entering && (comm_->chosen.full_checks || (is_traced() && !is_request())))
      return start_stage(stage::agreeing, &collective::compare_digests);
    if (last < stage::exchanging_sizes && exchanges_sizes_)
      return start_stage(stage::exchanging_sizes, &collective::exchange_sizes);
    if (last == stage::exchanging_sizes) {
      error_is_shared_ = true;
      const bool confirms = dispatch(&collective::validate_sizes, *this);
      error_is_shared_ = false;
      // In a team, the first step of the transfer confirms it.
      if (confirms && (!uses_team() || comm_->chosen.full_checks))
        return start_stage(stage::confirming, &collective::compare_digests);
    }
    return start_stage(stage::transferring, has_local_error() ? &collective::object : &collective::transfer_data);
  }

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
    end_turn();
    note_unblocked();
    error_is_shared_ = stage_ == stage::reporting;
    if (error_is_shared_) explain({reinterpret_cast<const call_report*>(table()), size()}, site_);
    dispatch(&collective::conclude, *this);
    return progress::done;
  }

  [[gnu::noinline]] progress start_stage(stage next, transfer (collective::*describe)()) {
    stage_ = next;
    // Made in place, since copying what was just written stalls the processor.
    ::new (&task_) transfer{(this->*describe)()};
    task_.digest = digest_;
    task_.site = &site_;
    task_.has_local_error = has_local_error();
    next_backend_ = stage_uses_team() ? 0 : std::size(comm_->backends);
    start_backend();
    // A request holds a turn from its first stage until MPI has been given all that other ranks wait for.
    const bool has_more = is_request() && (!is_last_stage() || dispatch(&backend::needs_polling, *running_));
    if (has_more && !std::exchange(has_turn_, true)) turn_ = comm_->turns.take();
    if (!has_more) end_turn();
    ++transfers_;
    return progress::moved;
  }

  [[gnu::noinline]] progress start_backend() {
    running_ = own_backend_;
    while (running_ == nullptr || !dispatch(&backend::start, *running_, task_)) {
      running_ = next_backend_ != std::size(comm_->backends) ? comm_->backends[next_backend_++] : calls_;
      if (running_ == calls_) calls_->open(mpi_route(), site_);
    }
    if (stage_ == stage::transferring) carrier_ = running_;
    return progress::moved;
  }

  [[nodiscard]] mpi::route mpi_route() const {
    // The agreement of full checks starts just as a request does. A single rank has no order to keep, and there MPICH 4
    // lets a user's wildcard receive take a collective's message.
    const bool is_in_call_order = transfers_ == 0 && (is_request() || comm_->chosen.full_checks);
    const mpi::pace speed = mpi_pace();
    // A table dies with its call, which a lost peer may end early.
    const bool copies = comm_->chosen.has_timeout() || (stage_ != stage::transferring && speed != mpi::pace::blocking);
    return {is_in_call_order && size() > 1 ? comm_->native : comm_->internal, comm_->internal,
            is_in_call_order ? private_tag::first_step : private_tag::later_step, speed, copies};
  }

  /// Inside a blocking call of MPI's, nothing of coll's advances. So one is made only on a bare communicator, or once
  /// all ranks are known to have entered this call.
  [[nodiscard]] mpi::pace mpi_pace() const {
    const settings& chosen = comm_->chosen;
    if (is_request() || (chosen.full_checks && stage_ != stage::transferring)) return mpi::pace::started;
    if (chosen.full_checks || chosen.has_timeout()) return mpi::pace::polled;
    if (chosen.mpi_only || transfers_ != 0 || uses_team()) return mpi::pace::blocking;
    return shared_bytes() > comm_->ranks.bounds.polled_bytes ? mpi::pace::blocking_after_barrier : mpi::pace::polled;
  }

  /// The length of the transfer, as far as all ranks know it.
  [[nodiscard]] std::size_t shared_bytes() const {
    if (task_.in.is_even() && task_.out.is_even()) return task_.in.bytes(0);
    if (task_.root != transfer::no_root || task_.kind->id == transfer_kind::alltoall) return 0;
    return (task_.in.is_even() ? task_.out : task_.in).start(size());
  }

  void end_turn() {
    if (has_turn_ && comm_->turns.has_come(turn_)) comm_->turns.end();
    has_turn_ = false;
  }

  [[nodiscard, gnu::cold]] call_cost traffic() const override {
    if (carrier_ == nullptr) return {};
    const unsigned path = carrier_ == comm_->backends[0]   ? traced_path::shared_buffer
                          : carrier_ == comm_->levels()    ? traced_path::shared_memory | traced_path::mpi
                          : carrier_ == comm_->backends[1] ? traced_path::shared_memory
                                                           : traced_path::mpi;
    return {.bytes = dispatch(&collective::input_bytes, *this), .paths = path};
  }

  [[nodiscard]] bool has_met() const final {
    return comm_->levels()->has_met() || (comm_->chosen.full_checks && transfers_ > 1);
  }

  [[nodiscard]] bool error_is_harmless() const final { return error_is_shared_ || size() == 1; }

  [[gnu::cold]] void check_peers() final try { numbered_call::check_peers(); } catch (const error& cause) {
    // MPI cannot cancel a collective, so a third rank's data could still reach the caller's buffer.
    const bool is_in_mpi = running_ != nullptr && (running_ == calls_ || running_ == own_backend_);
    if (is_in_mpi && stage_ == stage::transferring && size() > 2 && !comm_->chosen.has_timeout())
      comm_->end_job(cause.what());
    throw;
  }

  [[gnu::cold]] void abandon(shm::presence reason) noexcept final {
    const bool has_done_part = is_last_stage() && running_ != nullptr && running_ != own_backend_ &&
                               !dispatch(&backend::needs_polling, *running_);
    if (reason == shm::presence::here) note_unblocked();
    else tell_other_nodes(reason, has_done_part);
    if (reason != shm::presence::here && !has_done_part) retract();
    end_turn();
    if (running_ != nullptr && !dispatch(&backend::abandon, *running_))
      comm_->driver.wait_until([this] { return dispatch(&backend::abandon, *running_); });
    running_ = nullptr;
  }

  static constexpr std::size_t report_words = sizeof(call_report) / sizeof(std::size_t);

  stage stage_ = stage::fresh;
  bool has_disagreed_ = false;
  bool exchanges_sizes_ = false;
  bool error_is_shared_ = false;
  bool blames_peer_ = false;
  bool has_turn_ = false;
  std::uint64_t turn_ = 0;
  std::uint64_t digest_ = 0;
  std::string local_error_;
  union {
    transfer task_;
  };
  std::size_t transfers_ = 0;  ///< How many stages have begun before this one.
  std::size_t next_backend_ = 0;
  backend* running_ = nullptr;
  const backend* carrier_ = nullptr;            ///< Of the data.
  mpi::batch* calls_ = &comm_->blocking_calls;  ///< A request owns one.
};

}  // namespace coll::detail
