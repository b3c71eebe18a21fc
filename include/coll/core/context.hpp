// The state behind a communicator. core/setup.hpp makes it.
#pragma once

#include "coll/backend/device.hpp"
#include "coll/backend/mpi/batch.hpp"
#include "coll/backend/two_level/pipeline.hpp"
#include "coll/backend/two_level/roll_call.hpp"
#include "coll/core/call_queue.hpp"
#include "coll/core/interface.hpp"
#include "coll/core/receive_queue.hpp"
#include "coll/core/watchdog.hpp"

namespace coll::detail {

/// Finds a device's address that was passed as the host's, without knowing any device.
[[gnu::noinline]] inline void require_on_host_as_claimed(const region& buffer, const call_site& site) {
  for (std::size_t i = 0; buffer.chain != nullptr && i != dispatch(&buffer_chain::lengths, *buffer.chain).size(); ++i)
    require_on_host_as_claimed(dispatch(&buffer_chain::buffer, *buffer.chain, i, *buffer.element), site);
  if (!buffer.on_host() || buffer.bytes == 0 || buffer.data == nullptr || os::host_can_read(buffer.data)) return;
  site.fail({"a buffer of ", buffer.count(),
             " elements was passed as host memory, but the host cannot read it; if it is on a device, pass it as a "
             "coll::device_span, from <coll/device.hpp>"});
}

class context {
 public:
  /// Takes over `made`. Until it is set up further, it is bare MPI without a timeout.
  context(engine& shared, mpi_communicators& made)
      : driver(shared),
        ranks{to_size(made.rank), to_size(made.size), false, current_limits},
        native(made.native),
        internal(made.internal),
        communicators_(made) {
    driver.live.add(made);
  }
  context(const context&) = delete;
  context& operator=(const context&) = delete;

  /// It waits for no other rank.
  [[gnu::cold]] ~context() {
    if (!driver.is_forked()) {
      withdraw(queue, driver.queues);
      if (timer != nullptr) withdraw(*timer, driver.watchdogs), timer->destroy();
      finish_on_device();
    }
    if (driver.runs()) driver.retire(communicators_);
    delete across_;
    if (node_ != nullptr && works()) driver.spare_nodes.put(node_);
    else delete node_;
  }

  [[nodiscard]] int rank() const { return static_cast<int>(ranks.rank); }
  [[nodiscard]] int size() const { return static_cast<int>(ranks.size); }

  /// Null unless all ranks share memory.
  [[nodiscard]] shm::team* team() const { return team_; }
  /// Of this rank's node. Null unless every node has shared memory, and so blocking collectives are checked.
  [[nodiscard]] shm::team* node_team() const { return node_ != nullptr ? &node_->team : nullptr; }
  [[nodiscard]] shm::roster* members() const { return node_ != nullptr ? &node_->team.members() : nullptr; }
  /// Null unless there are several such nodes.
  [[nodiscard]] two_level::pipeline* levels() const { return across_ != nullptr ? &across_->levels : nullptr; }
  [[nodiscard]] two_level::roll_call& roll() const { return across_->roll; }

  /// Takes `node` over.
  [[gnu::cold]] void form_team(shared_node* node) {
    node_ = node;
    node->team.areas = nullptr;
    communicators_.members = members();
    queue.members = node->has_helpers ? members() : nullptr;
    if (places.nodes.count() == 1) {
      team_ = &node_->team;
      backends[1] = &node_->slots;
      return;
    }
    across_ = new across_nodes{{node_->team, places.nodes, ranks.rank, ranks.bounds, internal, private_tag::two_level},
                               {places.nodes, *members(), {internal, rank(), private_tag::roll_call}}};
    backends[1] = levels();
  }

  /// From now on, transfers on the node try `buffers` first.
  void use_shared_buffers(backend& buffers) {
    if (across_ != nullptr) levels()->use(buffers);
    else backends[0] = &buffers, short_bytes = smaller(short_bytes, team_->layout().short_bytes);
  }

  [[nodiscard]] device_backend* devices() const { return devices_.load(std::memory_order_acquire); }

  /// The same, made on first use. It is null if the device has none.
  device_backend* devices_for(device_interface& device) {
    if (devices() != nullptr) return devices();
    device_backend* made = nullptr;
    communicators_.kept = devices_owner_ = dispatch(&device_interface::make_backend, device, device_ranks, made);
    devices_.store(made, std::memory_order_release);
    return made;
  }

  /// Throws if a rank of this node has failed or died.
  [[gnu::cold]] void require_no_loss(const call_site& site) const {
    if (const auto [rank, state] = lost_rank(); state != shm::presence::here)
      shm::fail_without(rank, state, "communicator", "its work on the device", site);
  }

  /// `call` is one that has just started, or null if it is over already.
  void note_path(const void* call, path way) {
    latest_path_.store(reinterpret_cast<std::uintptr_t>(call) | static_cast<unsigned>(way), std::memory_order_relaxed);
  }
  [[nodiscard]] bool is_latest(const void* call) const {
    return (latest_path_.load(std::memory_order_relaxed) & ~path_bits) == reinterpret_cast<std::uintptr_t>(call);
  }
  [[nodiscard]] path last_path() const {
    return size() == 1 ? path::local : static_cast<path>(latest_path_.load(std::memory_order_relaxed) & path_bits);
  }

  [[nodiscard]] bool works() const { return works_.load(std::memory_order_acquire) && driver.runs(); }

  void require_working(const call_site& site) const {
    if (!works() || driver.is_in_callback()) refuse(site);
  }

  /// For host memory it costs a system call, so it is one of the full checks.
  void require_reachable(const region& buffer, const call_site& site) const {
    if (buffer.device != nullptr) dispatch(&device_interface::require_reachable, *buffer.device, buffer, site);
    if (chosen.full_checks) require_on_host_as_claimed(buffer, site);
  }

  /// Call it in the handler of an exception that other ranks know nothing of. Returns what they are told.
  [[gnu::cold, gnu::noinline]] shm::presence break_on_current_exception(bool may_abort = true) noexcept {
    try {
      throw;
    } catch (const timeout_error& cause) {
      if (chosen.aborts_on_timeout && may_abort) end_job(cause.what(), 1, team_ == nullptr ? rank() : 0);
      return stop(cause.what(), shm::presence::timed_out);
    } catch (const std::exception& cause) {
      return stop(cause.what(), shm::presence::failed);
    } catch (...) {
      return stop("an exception of unknown type", shm::presence::failed);
    }
  }

  /// For what can be neither finished nor abandoned. Of a node, only the first rank to come takes its `turn`.
  [[gnu::cold]] void end_job(std::string_view cause, int code = 1, int turn = 0) const noexcept {
    abort_job(cause, code, node_ == nullptr || members()->is_first_to_end_job() ? turn_delay(turn) : 5 * grace_period);
  }

  /// For one with messages of coll's that nobody will receive, and that must not reach a later communicator.
  void keep_until_mpi_ends() { communicators_.is_broken = true; }

  /// Whether no timeout has to interrupt a blocking call of MPI's.
  [[nodiscard]] bool may_block_in_mpi() const { return !chosen.has_timeout() || timer != nullptr; }

  /// Moves the program's own pending messages along. Outside MPI, nothing else would.
  void drive_mpi() const {
    int found = 0;
    if (driver.runs()) MPI_Iprobe(MPI_ANY_SOURCE, private_tag::unused, internal, &found, MPI_STATUS_IGNORE);
  }

  void note_destination(int peer) { communicators_.note_destination(peer); }

  /// For coll's own messages, outside any collective of MPI's.
  [[nodiscard]] mpi::route message_route(int tag) const {
    return {MPI_COMM_NULL, internal, tag, mpi::pace::started, chosen.throws_on_timeout()};
  }

  engine& driver;
  settings chosen{.mpi_only = true};
  mpi::group ranks;
  topology places;
  MPI_Comm native;    ///< For the user's messages, and the first step of a non-blocking collective.
  MPI_Comm internal;  ///< For everything else.
  std::string why_not_shared;
  device_group device_ranks;  ///< Without any paths, ranks do not vote.

  /// What a blocking collective tries before MPI, in this order. Null ones are passed over.
  backend* backends[2]{};
  mpi::batch blocking_calls{ranks};  ///< Its memory serves call after call.
  /// Up to here, contiguous data takes one step, or one blocking MPI call on the caller's own memory.
  std::size_t short_bytes = 0;
  call_queue queue{driver};
  watchdog* timer = nullptr;  ///< Set on all ranks or on none.
  /// Whether requests take the paths of blocking calls, since a thread of coll's advances them while a rank is away.
  bool has_team_for_requests = false;
  receive_queue receives;
  std::uint64_t sparse_exchanges = 0;
  std::string subgroup_dispute;  ///< Empty, or two lists of members that have differed.
  std::atomic<std::uintptr_t> calling_thread{0};

  // What higher layers keep for a communicator, once they need it.
  std::shared_ptr<void> shared_buffers;
  std::shared_ptr<void> plans;
  std::shared_ptr<void> migrations;

 private:
  struct across_nodes {
    two_level::pipeline levels;
    two_level::roll_call roll;
  };

  static constexpr std::uintptr_t path_bits = 7;

  [[gnu::cold]] void withdraw(operation& work, operation_list& from) const {
    driver.wait_until([&] { return work.try_claim(); });
    from.remove(work);
  }

  [[nodiscard, gnu::cold]] std::pair<std::size_t, shm::presence> lost_rank() const {
    for (std::size_t place = 0; node_ != nullptr && place != members()->size(); ++place)
      if (const std::size_t rank = members()->rank_at(place); members()->presence_of(rank) > shm::presence::left)
        return {rank, members()->presence_of(rank)};
    return {0, shm::presence::here};
  }

  /// A queue's work may still be under way, or wait for ranks that will never come.
  [[gnu::cold, gnu::noinline]] void finish_on_device() noexcept {
    if (devices() == nullptr) return;
    try {
      const auto is_idle = [this] { return dispatch(&device_backend::is_idle, *devices()); };
      const auto is_over = [&] { return !works_ || is_idle() || lost_rank().second != shm::presence::here; };
      if (driver.wait_until(is_over, chosen.timeout) && works_ && is_idle()) return;
    } catch (const error&) {  // NOLINT(bugprone-empty-catch): nobody is left to take it
    }
    if (node_ != nullptr) members()->depart(shm::presence::failed);
    works_ = false;
    driver.wait_until([this] { return dispatch(&device_backend::abandon, *devices()); }, 5 * grace_period);
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse(const call_site& site) const {
    if (driver.is_forked()) site.fail<error>({"the communicator belongs to the process that this one was forked from"});
    driver.require_outside_callback(site);
    if (works_) site.fail<error>({"MPI has ended"});
    site.fail<error>({"the communicator is broken, since an earlier call failed: ", failure_});
  }

  [[gnu::noinline]] shm::presence stop(const char* cause, shm::presence reason) {
    if (!driver.runs()) return reason;
    std::unique_lock lock{stopping_};
    if (!works_) return reason;
    append(failure_, {cause});
    communicators_.is_broken = true;
    works_.store(false, std::memory_order_release);
    if (node_ != nullptr) members()->depart(reason);
    lock.unlock();
    finish_on_device();
    return reason;
  }

  mpi_communicators& communicators_;  ///< Gone once MPI has ended.
  shared_node* node_ = nullptr;
  shm::team* team_ = nullptr;
  across_nodes* across_ = nullptr;
  std::atomic<device_backend*> devices_{nullptr};
  std::shared_ptr<void> devices_owner_;
  std::atomic<std::uintptr_t> latest_path_{0};  ///< In the low bits of its call's address.
  std::atomic<bool> works_{true};
  std::mutex stopping_;
  std::string failure_;
};

/// As `std::make_shared`, whose control block would make g++ compile the destructor of `T` into every program.
template <class T, class... Arguments>
std::shared_ptr<T> make_handle(Arguments&&... arguments) {
  void (*const destroy)(void*) = [](void* object) { delete static_cast<T*>(object); };
  T* const made = new T(std::forward<Arguments>(arguments)...);
  return {std::shared_ptr<void>{static_cast<void*>(made), destroy}, made};
}

/// Held by the thread that is making a collective call, of which there may be one at a time. That thread may nest it.
class collective_guard {
 public:
  collective_guard(context& comm, const call_site& site) {
    comm.require_working(site);
    if (comm.driver.has_threads()) enter(comm, site);
  }
  collective_guard(const collective_guard&) = delete;
  collective_guard& operator=(const collective_guard&) = delete;
  ~collective_guard() {
    if (held_ != nullptr) held_->store(0, std::memory_order_release);
  }

 private:
  [[gnu::noinline]] void enter(context& comm, const call_site& site) {
    std::uintptr_t holder = 0;
    if (comm.calling_thread.compare_exchange_strong(holder, os::thread_id())) held_ = &comm.calling_thread;
    else if (holder != os::thread_id())
      site.fail<error>({"another thread is in a collective call on this communicator; give each thread its own"});
  }

  std::atomic<std::uintptr_t>* held_ = nullptr;
};

}  // namespace coll::detail
