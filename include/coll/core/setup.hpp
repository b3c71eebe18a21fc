// Makes the state behind a communicator.
#pragma once

#include "coll/core/background.hpp"
#include "coll/core/interface.hpp"
#include "coll/core/shared_segment.hpp"

namespace coll::detail {

/// Returns false if `timeout` passes before all ranks of `comm` have come. MPI's calls that make and end things know no
/// timeout and advance nothing of coll's, so this goes before them.
[[gnu::cold]] inline bool await_all_ranks(MPI_Comm comm, double timeout, const call_site& site) {
  mpi::request_set arrival;
  check_mpi(MPI_Ibarrier(comm, arrival.add_collective()), site);
  return engine::instance().wait_until([&] { return arrival.test(site); }, timeout);
}

/// Each step synchronizes the ranks, so after each one the retirement of dropped communicators can go a step further.
class context_setup {
 public:
  /// Collective over `parent`. `choose` gives this rank's settings; if it throws on any rank, all throw.
  [[gnu::cold]] context_setup(MPI_Comm parent, callback<settings()> choose, const call_site& site) : site_(site) {
    settings wanted;
    std::exception_ptr bad_setting;
    try {
      wanted = choose();
    } catch (const argument_error&) {
      bad_setting = std::current_exception();
    }
    duplicate(parent, bad_setting ? settings{} : wanted);
    purpose_ = purpose_of(wanted);
    if (!bad_setting && !wanted.mpi_only) spare_ = driver_.spare_nodes.take(purpose_);
    if (spare_ != nullptr) spare_->team.members().come_back();
    const auto [chosen, is_valid, reuses] = most_careful(wanted, !bad_setting);
    sweep();
    if (!is_valid)
      agree(*made, site, [&](signature&) {
        if (bad_setting) std::rethrow_exception(bad_setting);
      });
    if (reuses) made->places = spare_->places;
    else made->places.discover(made->internal, chosen.ranks_per_node, site);
    made->ranks.regroups_reductions =
        made->places.on_one_machine && made->size() > 2 && mpi::may_be(mpi::flavor::mpich);
    if (made->places.nodes.count() > 1) made->ranks.crowd = made->places.nodes.largest();
    sweep();
    if (reuses) made->form_team(std::exchange(spare_, nullptr));
    else form_team(chosen);
    made->has_team_for_requests = made->node_team() != nullptr &&
                                  (made->queue.members != nullptr || made->size() == 1 || chosen.has_progress_thread);
    made->chosen = chosen;
    if (chosen.mpi_only && !chosen.full_checks && chosen.has_timeout() && chosen.aborts_on_timeout) start_watchdog();
    if (shm::team* const ranks = made->node_team()) ranks->tuning.reset(ranks->size(), chosen.tuning);
    made->device_ranks = device_ranks(chosen);
    made->short_bytes = short_bytes(chosen);
  }

  std::shared_ptr<context> made;

 private:
  struct agreement {
    settings chosen;
    bool is_valid;  ///< Whether the settings are on all ranks.
    bool reuses;    ///< Whether all ranks have offered the same spare node.
  };

  /// A spare node that not all ranks have offered goes back, since the others may yet drop theirs.
  struct spare_node {
    ~spare_node() {
      if (node == nullptr) return;
      node->team.members().depart(shm::presence::left);
      engine::instance().spare_nodes.put(node);
    }
    shared_node* node = nullptr;
  };

  void sweep() { driver_.advance_background(); }

  [[noreturn]] void time_out(MPI_Comm parent, const settings& wanted) const try {
    fail_timed_out(site_, wanted.timeout, "the other ranks");
  } catch (const timeout_error& cause) {
    if (wanted.aborts_on_timeout) abort_job(cause.what(), 1, turn_delay(mpi_query(MPI_Comm_rank, parent)));
    throw;
  }

  void duplicate(MPI_Comm parent, const settings& wanted) {
    const int size = mpi_query(MPI_Comm_size, parent);
    // Threads that each want a communicator of their own all start from MPI_COMM_SELF, which takes one at a time.
    if (size == 1) driver_.wait_until([&] { return !driver_.duplicates_self.exchange(true); });
    else if (!await_all_ranks(parent, wanted.timeout, site_)) time_out(parent, wanted);
    MPI_Comm copies[]{MPI_COMM_NULL, MPI_COMM_NULL};
    int code = MPI_SUCCESS;
    for (MPI_Comm& copy : copies) {
      sweep();
      if (code == MPI_SUCCESS) code = MPI_Comm_dup(parent, &copy);
      if (code == MPI_SUCCESS) code = MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
    }
    if (size == 1) driver_.duplicates_self = false;
    if (code != MPI_SUCCESS && copies[0] != MPI_COMM_NULL) MPI_Comm_free(&copies[0]);
    check_mpi(code, site_);
    made = make_handle<context>(driver_,
                                *operation::make<mpi_communicators>(copies[0], copies[1], driver_.swaps_error_handler));
    sweep();
  }

  /// It only has to tell apart the communicators that a program makes again and again.
  [[nodiscard]] std::uint64_t purpose_of(const settings& wanted) const {
    auto ranks = mpi_query<MPI_Group>(MPI_Comm_group, made->internal);
    auto world = mpi_query<MPI_Group>(MPI_Comm_group, MPI_COMM_WORLD);
    std::uint64_t key = mix(mix(1, made->ranks.size), made->ranks.rank);
    for (const int rank : {0, made->size() / 2, made->size() - 1})
      key = mix(key, to_size(mpi_query(MPI_Group_translate_ranks, ranks, 1, &rank, world) + 1));
    MPI_Group_free(&ranks);
    MPI_Group_free(&world);
    return mix(mix(mix(key, to_size(wanted.ranks_per_node)), made->ranks.bounds.slot_bytes), made->ranks.bounds.fan);
  }

  [[nodiscard]] agreement most_careful(const settings& wanted, bool is_valid) {
    const std::uint64_t count = driver_.communicators_made++;
    const os::process_id self = os::process_id::current();
    const auto as_double = [](std::uint64_t hash) { return static_cast<double>(mix(hash, 0) >> 12U); };
    // Ranks that have made the same number of calls on one memory have taken the same steps in it.
    const double offer = spare_ != nullptr ? as_double(mix(spare_->origin, spare_->team.members().calls())) : -1;
    struct {
      double standard_checks, shares_memory, timeout, ranks_per_node, is_first, is_untraced, has_progress_thread;
      double is_valid, origin, offer, negated_offer, named_path, negated_path, is_device_aware, tuning, negated_tuning;
      double aborts_on_timeout;
    } least{wanted.full_checks ? 0.0 : 1.0,
            wanted.mpi_only ? 0.0 : 1.0,
            wanted.timeout,
            static_cast<double>(wanted.ranks_per_node),
            count == 0 ? 1.0 : 0.0,
            wanted.traces || driver_.traces ? 0.0 : 1.0,
            wanted.has_progress_thread && driver_.progress_thread.start(&run_progress_thread) ? 1.0 : 0.0,
            is_valid ? 1.0 : 0.0,
            as_double(mix(mix(mix(purpose_, count), to_size(self.number)), self.name_space)),
            offer,
            -offer,
            static_cast<double>(wanted.named_path),
            -static_cast<double>(wanted.named_path),
            is_mpi_device_aware != nullptr && is_mpi_device_aware() ? 1.0 : 0.0,
            as_double(digest_of(wanted.tuning)),
            -as_double(digest_of(wanted.tuning)),
            wanted.aborts_on_timeout ? 1.0 : 0.0};
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, &least, sizeof least / sizeof offer, MPI_DOUBLE, MPI_MIN, made->internal),
              site_);
    const bool is_first_of_all = least.is_first > 0 && made->size() == mpi_query(MPI_Comm_size, MPI_COMM_WORLD);
    const bool traces = least.is_untraced < 1;
    if (is_first_of_all) driver_.ends_in_step = true;
    if (traces) driver_.traces = true;
    if (traces && is_first_of_all) check_mpi(MPI_Comm_dup(made->internal, &driver_.trace_ranks), site_);
    origin_ = static_cast<std::uint64_t>(least.origin);
    const device_path named = least.named_path < -least.negated_path
                                  ? device_path::staged
                                  : static_cast<device_path>(static_cast<int>(least.named_path));
    const unsigned unnamed =
        made->ranks.bounds.automatic_device_paths | (least.is_device_aware > 0 ? device_paths::aware_mpi : 0);
    const unsigned allowed[]{unnamed, device_paths::nccl, device_paths::ipc, 0};
    const bool tunings_differ = least.tuning < -least.negated_tuning;
    const settings chosen{least.standard_checks < 1,
                          least.shares_memory < 1,
                          least.timeout,
                          static_cast<int>(least.ranks_per_node),
                          traces,
                          least.has_progress_thread > 0,
                          named,
                          allowed[static_cast<std::size_t>(named)],
                          tunings_differ ? tuning_list{} : wanted.tuning,
                          tunings_differ,
                          least.aborts_on_timeout > 0};
    const bool is_one_offer = least.offer >= 0 && !(least.offer < -least.negated_offer);
    return {chosen, least.is_valid > 0, is_one_offer && spare_->ranks_per_node == chosen.ranks_per_node};
  }

  void form_team(const settings& chosen) const {
    const auto refuse = [this](text_pieces why) { append(made->why_not_shared, why); };
    const topology& places = made->places;
    if (chosen.mpi_only) return refuse({"the transport is set to mpi"});
    if (places.nodes.largest() > shm::team_layout::most_ranks)
      return refuse({"a node has more than ", shm::team_layout::most_ranks, " ranks"});
    const shm::team_layout layout{places.members.size(), made->ranks.bounds};
    shared_segment segment{places.members, layout.block_bytes, layout.block_bytes};
    open_segments(*made, &segment, 1, site_);
    int worst[]{segment.refusal.error, segment.refusal.rank};
    if (places.nodes.count() > 1)
      check_mpi(MPI_Allreduce(MPI_IN_PLACE, worst, 1, MPI_2INT, MPI_MAXLOC, made->internal), site_);
    if (const auto [error, rank] = worst; error != 0)
      return refuse({"rank ", rank, " could not get it: ", os::segment::explain(error)});
    auto* const node = new shared_node{places, std::move(segment.memory), layout};
    node->origin = origin_;
    node->purpose = purpose_;
    node->ranks_per_node = chosen.ranks_per_node;
    node->has_helpers = places.nodes.count() == 1 && made->size() > 1 && start_helpers(node->team.members());
    made->form_team(node);
  }

  /// Returns whether all ranks have one, and may wake the next rank's.
  bool start_helpers(shm::roster& members) const {
    driver_.helper.start(&run_helper);
    members.note_helper(driver_.helper.number());
    check_mpi(MPI_Barrier(made->internal), site_);
    int may_wake = members.can_wake((made->ranks.rank + 1) % made->ranks.size) ? 1 : 0;
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, &may_wake, 1, MPI_INT, MPI_MIN, made->internal), site_);
    return may_wake != 0;
  }

  /// Without one on every rank, calls are polled.
  void start_watchdog() const {
    int runs = driver_.watchdog_thread.start(&watchdog::run) ? 1 : 0;
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, &runs, 1, MPI_INT, MPI_MIN, made->internal), site_);
    if (runs == 0) return;
    made->timer = operation::make<watchdog>(driver_, made->chosen.timeout, made->rank());
    driver_.watchdogs.add(*made->timer);
    driver_.watchdog_thread.wake();
  }

  [[nodiscard]] device_group device_ranks(const settings& chosen) const {
    const mpi::group& ranks = made->ranks;
    unsigned paths = chosen.device_paths;
    if (made->team() == nullptr || ranks.size > device_group::most_ipc_ranks) paths &= ~device_paths::ipc;
    if (made->node_team() != nullptr || chosen.full_checks || !made->may_block_in_mpi())
      paths &= ~device_paths::aware_mpi;
    return {ranks.rank,
            ranks.size,
            paths,
            chosen.named_path != device_path::automatic,
            chosen.timeout,
            ranks.bounds.device_scratch_bytes,
            ranks.regroups_reductions};
  }

  [[nodiscard]] std::size_t short_bytes(const settings& chosen) const {
    if (chosen.full_checks || chosen.traces || made->device_ranks.paths != 0) return 0;
    if (made->team() != nullptr) return shm::published_piece(*made->team());
    const limits& bounds = made->ranks.bounds;
    return chosen.mpi_only && made->may_block_in_mpi() ? smaller(bounds.chunk_bytes, bounds.mpi_count) : 0;
  }

  engine& driver_ = engine::instance();
  const call_site& site_;
  std::uint64_t purpose_ = 0;
  std::uint64_t origin_ = 0;
  spare_node unused_;
  shared_node*& spare_ = unused_.node;
};

}  // namespace coll::detail
