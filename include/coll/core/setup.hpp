// Makes the state behind a communicator.
#pragma once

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
    duplicate(parent, bad_setting ? no_timeout : wanted.timeout);
    agree(*made, site, [&](signature&) {
      if (bad_setting) std::rethrow_exception(bad_setting);
    });
    sweep();
    const settings chosen = most_careful(wanted);
    sweep();
    made->places.discover(made->internal, chosen.ranks_per_node, site);
    made->ranks.regroups_reductions =
        made->places.on_one_machine && made->size() > 2 && mpi::may_be(mpi::flavor::mpich);
    sweep();
    form_team(chosen);
    made->chosen = chosen;
    made->short_bytes = short_bytes(chosen);
  }

  std::shared_ptr<context> made;

 private:
  void sweep() { driver_.advance_background(); }

  void duplicate(MPI_Comm parent, double timeout) {
    const int size = mpi_query(MPI_Comm_size, parent);
    // Threads that each want a communicator of their own all start from MPI_COMM_SELF, which takes one at a time.
    if (size == 1) driver_.wait_until([&] { return !driver_.duplicates_self.exchange(true); });
    else if (!await_all_ranks(parent, timeout, site_)) fail_timed_out(site_, timeout, "the other ranks");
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

  [[nodiscard]] settings most_careful(const settings& wanted) const {
    double least[]{wanted.full_checks ? 0.0 : 1.0,
                   wanted.mpi_only ? 0.0 : 1.0,
                   wanted.timeout,
                   static_cast<double>(wanted.ranks_per_node),
                   driver_.has_communicator.exchange(true) ? 0.0 : 1.0,
                   wanted.traces || driver_.traces ? 0.0 : 1.0};
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, least, int{std::size(least)}, MPI_DOUBLE, MPI_MIN, made->internal), site_);
    const bool is_first_of_all = least[4] > 0 && made->size() == mpi_query(MPI_Comm_size, MPI_COMM_WORLD);
    if (is_first_of_all) driver_.ends_in_step = true;
    if (least[5] < 1) driver_.traces = true;
    if (least[5] < 1 && is_first_of_all) check_mpi(MPI_Comm_dup(made->internal, &driver_.trace_ranks), site_);
    return {least[0] < 1, least[1] < 1, least[2], static_cast<int>(least[3]), least[5] < 1};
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
    made->form_team(std::move(segment.memory), layout);
  }

  [[nodiscard]] std::size_t short_bytes(const settings& chosen) const {
    if (chosen.full_checks || chosen.traces) return 0;
    if (made->team() != nullptr) return made->team()->layout().short_bytes;
    const limits& bounds = made->ranks.bounds;
    return chosen.mpi_only && !chosen.has_timeout() ? smaller(bounds.chunk_bytes, bounds.mpi_count) : 0;
  }

  engine& driver_ = engine::instance();
  const call_site& site_;
};

}  // namespace coll::detail
