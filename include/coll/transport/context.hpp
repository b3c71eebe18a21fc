// The state behind a communicator, and its making.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "coll/transport/mpi/batch.hpp"
#include "coll/transport/mpi/tolerance.hpp"
#include "coll/transport/node/segment.hpp"
#include "coll/transport/node/shortcut.hpp"
#include "coll/transport/node/team.hpp"
#include "coll/transport/settings.hpp"

namespace coll::detail {

/// The tags on a context's private communicator.
namespace private_tag {
inline constexpr int unused = 0;
inline constexpr int first_step = 1;  ///< Of a collective, sent in the order of the program's calls.
inline constexpr int later_step = 2;  ///< Sent in the order of the turns.
inline constexpr int sparse = 3;      ///< And the next one.
inline constexpr int first_plan = 8;

}  // namespace private_tag

class context {
 public:
  /// Collective over `parent`. If any rank has a `complaint` about its settings, all throw it.
  [[gnu::cold]] context(MPI_Comm parent, const settings& wanted, std::string_view complaint, const call_site& site) {
    await_everyone(parent, wanted.timeout, site);
    try {
      duplicate(parent, native_, site);
      duplicate(parent, private_, site);
      agree_on(wanted, complaint, site);
      find_node(site);
    } catch (...) {
      free_communicators();
      throw;
    }
    calls_.emplace(ranks_);
    if (team_) short_bytes_ = team_->layout().short_bytes;
    else if (!ranks_.shields_buffers()) short_bytes_ = smaller(ranks_.bounds.chunk_bytes, ranks_.bounds.mpi_count);
    if (settings_.full_checks) short_bytes_ = 0;
    finalizer_ = at_finalize<&end_with_mpi>(this);
  }

  context(const context&) = delete;
  context& operator=(const context&) = delete;

  /// It waits for no other rank.
  ~context() {
    if (!has_ended_) run_finalizer_now(finalizer_);
  }

  [[nodiscard]] const mpi::group& ranks() const { return ranks_; }
  [[nodiscard]] int rank() const { return static_cast<int>(ranks_.rank); }
  [[nodiscard]] int size() const { return static_cast<int>(ranks_.size); }
  [[nodiscard]] const settings& chosen() const { return settings_; }
  /// The lowest rank of this rank's node.
  [[nodiscard]] int node() const { return node_; }
  [[nodiscard]] int node_rank() const { return node_rank_; }

  /// For the user's messages.
  [[nodiscard]] MPI_Comm native() const { return native_; }
  /// For the collectives that a non-blocking call starts at once. A single rank has no order to keep, and there MPICH 4
  /// lets a user's wildcard receive take a collective's message.
  [[nodiscard]] MPI_Comm first_step_comm() const { return size() > 1 ? native_ : private_; }
  /// For everything else.
  [[nodiscard]] MPI_Comm private_comm() const { return private_; }

  /// Null unless blocking collectives take the same-node path.
  [[nodiscard]] node::team* team() { return team_ ? &*team_ : nullptr; }
  /// Up to here, contiguous data takes one step, or one blocking MPI call on the caller's own memory.
  [[nodiscard]] std::size_t short_bytes() const { return short_bytes_; }
  /// The batch of the blocking collectives, whose memory serves call after call.
  [[nodiscard]] mpi::batch& calls() { return *calls_; }

  /// Non-blocking calls of several steps take turns at their later steps, so that those match on all ranks.
  std::uint64_t take_turn() { return turns_taken_++; }
  [[nodiscard]] bool has_turn(std::uint64_t turn) const { return turns_ended_.load(std::memory_order_acquire) == turn; }
  [[nodiscard]] bool turns_are_over() const { return has_turn(turns_taken_); }
  void end_turn() { turns_ended_.fetch_add(1, std::memory_order_release); }

  /// A fast rank may be one sparse exchange ahead of a slow one, but not two.
  int next_sparse_tag() { return private_tag::sparse + static_cast<int>(sparse_exchanges_++ % 2); }

  /// Reserves `count` tags in a row, and returns the first.
  int next_plan_tags(int count) {
    if (plan_tag_ > largest_tag() - count) plan_tag_ = private_tag::first_plan;
    return std::exchange(plan_tag_, plan_tag_ + count);
  }

  [[nodiscard]] bool mpi_runs() const { return !has_ended_; }
  [[nodiscard]] bool works() const { return works_.load(std::memory_order_acquire); }

  void require_working(const call_site& site) const {
    if (!works()) site.fail<error>({failure_});
  }

  /// Call it in the handler of an exception that other ranks know nothing of.
  [[gnu::cold]] void break_on_current_exception() noexcept {
    try {
      throw;
    } catch (const timeout_error& cause) {
      stop(cause.what(), node::presence::timed_out);
    } catch (const std::exception& cause) {
      stop(cause.what(), node::presence::failed);
    } catch (...) {
      stop("an exception of unknown type", node::presence::failed);
    }
  }

  /// Moves the program's own pending messages along.
  static void drive_mpi(void* self) {
    int found = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, private_tag::unused, static_cast<context*>(self)->private_, &found, MPI_STATUS_IGNORE);
  }

  /// Set once a shared buffer has been made. The buffers share it, since they may outlive the communicator.
  std::shared_ptr<node::shortcut> shortcut;

 private:
  /// MPI's own calls for making communicators know no timeout, and advance none of coll's requests.
  static void await_everyone(MPI_Comm parent, double timeout, const call_site& site) {
    MPI_Request arrival = MPI_REQUEST_NULL;
    check_mpi(MPI_Ibarrier(parent, &arrival), site);
    waiter wait{timeout};
    for (int done = 0; check_mpi(MPI_Test(&arrival, &done, MPI_STATUS_IGNORE), site), done == 0;)
      wait.pause(site, "the other ranks");
  }

  static void duplicate(MPI_Comm parent, MPI_Comm& copy, const call_site& site) {
    check_mpi(MPI_Comm_dup(parent, &copy), site);
    check_mpi(MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN), site);
  }

  /// Of different settings, the most careful one wins.
  void agree_on(const settings& wanted, std::string_view complaint, const call_site& site) {
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(private_, &rank);
    MPI_Comm_size(private_, &size);
    std::array<double, 5> least{wanted.full_checks ? 0.0 : 1.0, wanted.mpi_only ? 0.0 : 1.0, wanted.timeout,
                                static_cast<double>(wanted.ranks_per_node),
                                static_cast<double>(complaint.empty() ? size : rank)};
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, least.data(), int{least.size()}, MPI_DOUBLE, MPI_MIN, private_), site);
    if (const int offender = static_cast<int>(least[4]); offender != size) {
      fixed_text<1024> message;
      message.assign(complaint);
      check_mpi(MPI_Bcast(&message, int{sizeof message}, MPI_BYTE, offender, private_), site);
      throw argument_error(text({message.view(), " (on rank ", offender, ")"}));
    }
    settings_ = {least[0] < 1, least[1] < 1, least[2], static_cast<int>(least[3])};
    ranks_ = {to_size(rank), to_size(size), settings_.timeout, false, current_limits};
  }

  void find_node(const call_site& site) {
    MPI_Comm machine = MPI_COMM_NULL;
    check_mpi(MPI_Comm_split_type(private_, MPI_COMM_TYPE_SHARED, rank(), MPI_INFO_NULL, &machine), site);
    MPI_Group members = MPI_GROUP_NULL;
    MPI_Group everyone = MPI_GROUP_NULL;
    MPI_Comm_group(machine, &members);
    MPI_Comm_group(private_, &everyone);
    int machine_rank = 0;
    int machine_size = 0;
    MPI_Comm_rank(machine, &machine_rank);
    MPI_Comm_size(machine, &machine_size);
    node_rank_ = machine_rank % settings_.ranks_per_node;
    const int leader = machine_rank - node_rank_;
    MPI_Group_translate_ranks(members, 1, &leader, everyone, &node_);
    MPI_Group_free(&members);
    MPI_Group_free(&everyone);
    MPI_Comm_free(&machine);

    ranks_.on_one_machine = machine_size == size();
    if (ranks_.on_one_machine && size() <= settings_.ranks_per_node && !settings_.mpi_only &&
        ranks_.size <= node::team_layout::most_ranks)
      form_team(site);
  }

  /// Either all ranks get their shared memory, or none keeps it.
  void form_team(const call_site& site) {
    const node::team_layout layout{ranks_.size, ranks_.bounds};
    if (rank() == 0) memory_ = node::segment::create(layout.block_bytes * ranks_.size);
    node::segment_handle handle = memory_.handle();
    check_mpi(MPI_Bcast(&handle, int{sizeof handle}, MPI_BYTE, 0, private_), site);
    if (rank() != 0) memory_ = node::segment::open(handle);
    int reserved = memory_.reserve(layout.block_bytes * ranks_.rank, layout.block_bytes) ? 1 : 0;
    if (reserved != 0)
      team_.emplace(memory_.data(), layout, ranks_.rank, ranks_.size, ranks_.timeout,
                    node::idle_hook{&drive_mpi, this});
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, &reserved, 1, MPI_INT, MPI_MIN, private_), site);
    memory_.seal();
    if (reserved != 0) return;
    team_.reset();
    memory_ = {};
  }

  void stop(const char* cause, node::presence reason) {
    const std::scoped_lock lock{stopping_};
    if (!works()) return;
    failure_ = text({"the communicator is broken, since an earlier call failed: ", cause});
    works_.store(false, std::memory_order_release);
    if (team_) team_->members().depart(reason);
  }

  static void end_with_mpi(context* self) {
    self->has_ended_ = true;
    if (self->team_) self->team_->members().depart(node::presence::left);
    // Messages for a broken communicator may still arrive, and would reach whichever one took over its identity.
    if (!self->works()) return;
    self->free_communicators();
    self->failure_ = "MPI has ended";
    self->works_.store(false, std::memory_order_release);
  }

  void free_communicators() {
    mpi::retire(native_);
    mpi::retire(private_);
  }

  MPI_Comm native_ = MPI_COMM_NULL;
  MPI_Comm private_ = MPI_COMM_NULL;
  mpi::group ranks_;
  settings settings_;
  int node_ = 0;
  int node_rank_ = 0;
  node::segment memory_;
  std::optional<node::team> team_;
  std::optional<mpi::batch> calls_;
  std::size_t short_bytes_ = 0;
  std::uint64_t turns_taken_ = 0;
  std::atomic<std::uint64_t> turns_ended_{0};
  std::uint64_t sparse_exchanges_ = 0;
  int plan_tag_ = private_tag::first_plan;
  std::atomic<bool> works_{true};
  std::mutex stopping_;
  std::string failure_;
  int finalizer_ = MPI_KEYVAL_INVALID;
  bool has_ended_ = false;
};

}  // namespace coll::detail
