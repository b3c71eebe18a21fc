#pragma once

#include "coll/comm/communicator.hpp"
#include "coll/core/rendezvous.hpp"
#include "coll/core/setup.hpp"

namespace coll {
namespace detail {

[[gnu::cold]] inline settings resolve(const communicator_options& given, const call_site& site) {
  if (given.timeout && (is_nan(given.timeout->count()) || given.timeout->count() <= 0))
    site.fail({"the timeout must be positive"});
  if (given.ranks_per_node.value_or(1) < 1)
    site.fail({"ranks_per_node is ", *given.ranks_per_node, ", but must be positive"});
  const bool wants_thread = given.progress ? given.progress == progress_mode::thread
                                           : variable{"COLL_PROGRESS", site}.chooses("auto", "thread");
  if (wants_thread && !engine::instance().has_threads())
    site.fail({given.progress ? "progress" : "COLL_PROGRESS",
               " is thread, which needs MPI to be started with threads::multiple (MPI_THREAD_MULTIPLE)"});
  const device_path named =
      given.device_path
          ? *given.device_path
          : static_cast<device_path>(variable{"COLL_DEVICE_PATH", site}.choice({"auto", "nccl", "ipc", "staged"}));
  settings wanted{
      given.checks ? given.checks == checks::full : variable{"COLL_CHECKS", site}.chooses("standard", "full"),
      given.transport ? given.transport == transport::mpi : variable{"COLL_TRANSPORT", site}.chooses("auto", "mpi"),
      given.timeout ? given.timeout->count() : variable{"COLL_TIMEOUT", site}.seconds(),
      given.ranks_per_node ? *given.ranks_per_node : variable{"COLL_RANKS_PER_NODE", site}.count(),
      variable{"COLL_TRACE", site}.chooses("none", "summary"),
      wants_thread,
      named};
  wanted.aborts_on_timeout = given.on_timeout ? given.on_timeout == on_timeout::abort
                                              : variable{"COLL_ON_TIMEOUT", site}.chooses("throw", "abort");
  read_tuning({"", current_limits.tuning, site}, wanted.tuning, site);
  read_tuning({"COLL_TUNING", site}, wanted.tuning, site);
  return wanted;
}

[[gnu::cold]] inline std::shared_ptr<context> make_context(MPI_Comm comm, const communicator_options& choices,
                                                           const call_site& site) {
  require_running_mpi(site);
  if (engine::instance().is_forked()) site.fail<error>({"MPI belongs to the process that this one was forked from"});
  engine::instance().require_outside_callback(site);
  if (comm == MPI_COMM_NULL) site.fail({"MPI_COMM_NULL has no ranks"});
  if (mpi_query(MPI_Comm_test_inter, comm) != 0) site.fail({"an intercommunicator cannot be used; merge it first"});
  return context_setup{comm, [&] { return resolve(choices, site); }, site}.made;
}

/// With the settings of `parent`. It frees `part`.
[[gnu::cold]] inline communicator duplicate_part(MPI_Comm part, const communicator& parent, const call_site& site) {
  const struct owner {
    ~owner() { MPI_Comm_free(&comm); }
    MPI_Comm& comm;
  } until_duplicated{part};
  return communicator{part, parent.options(), site.where};
}

[[gnu::cold]] inline std::string describe_tuning(const context& comm) {
  const shm::team* const ranks = comm.node_team();
  if (ranks == nullptr || ranks->size() == 1) return {};
  return text(
      {"\nThe algorithms on this node are ", tuning_text(ranks->tuning), ".",
       comm.chosen.tunings_differ ? " COLL_TUNING is ignored, since it differs between ranks." : "",
       ranks->may_read_peers() ? "" : " But direct is passed over, since the system has refused process_vm_readv."});
}

[[gnu::cold]] inline std::string describe_devices(const context& comm) {
  const unsigned paths = comm.device_ranks.paths;
  if (comm.chosen.named_path == device_path::ipc && (paths & device_paths::ipc) == 0)
    return text({"\nCollectives stage device memory, since IPC needs one node with shared memory, and at most ",
                 device_group::most_ipc_ranks, " ranks."});
  if ((paths & ~device_paths::aware_mpi) == 0) return {};
  const std::string obstacle = comm.devices() != nullptr ? comm.devices()->obstacle() : std::string{};
  if (!obstacle.empty()) return text({"\nCollectives on device memory ", obstacle, "."});
  return text({"\nCollectives on device memory use ", (paths & device_paths::nccl) != 0 ? "NCCL" : "IPC",
               " where it can take them."});
}

}  // namespace detail

COLL_DETAIL_INLINE communicator::communicator(MPI_Comm comm, const communicator_options& choices,
                                              std::source_location where)
    : value_(detail::make_context(comm, choices, {"communicator", where})) {}

COLL_DETAIL_INLINE int communicator::rank() const { return value_->rank(); }
COLL_DETAIL_INLINE int communicator::size() const { return value_->size(); }
COLL_DETAIL_INLINE int communicator::node_rank() const { return value_->places.node_rank; }
COLL_DETAIL_INLINE MPI_Comm communicator::native() const {
  return value_->driver.runs() ? value_->native : MPI_COMM_NULL;
}
COLL_DETAIL_INLINE bool communicator::uses_shared_memory() const { return value_->team() != nullptr; }

COLL_DETAIL_INLINE communicator_options communicator::options() const {
  const detail::settings& chosen = value_->chosen;
  return {chosen.full_checks ? checks::full : checks::standard,
          chosen.mpi_only ? transport::mpi : transport::automatic,
          std::chrono::duration<double>{chosen.timeout},
          chosen.ranks_per_node,
          chosen.has_progress_thread ? progress_mode::thread : progress_mode::automatic,
          chosen.named_path,
          chosen.aborts_on_timeout ? on_timeout::abort : on_timeout::throw_error};
}

COLL_DETAIL_INLINE path communicator::last_path() const { return value_->last_path(); }

COLL_DETAIL_INLINE std::string communicator::describe() const {
  const detail::topology& places = value_->places;
  detail::rank_list near;
  for (const int member : places.members) near.add(member);
  const std::size_t nodes = places.nodes.count();
  const bool is_asked = nodes > 1 && places.on_one_machine;
  const bool are_alike = value_->has_team_for_requests || value_->node_team() == nullptr;
  return detail::text(
      {size(),
       size() == 1 ? " rank on " : " ranks on ",
       nodes,
       nodes == 1 ? " node" : " nodes",
       is_asked ? ", as ranks_per_node asks" : "",
       "; this is rank ",
       rank(),
       ", whose node has ",
       near.finish(),
       ".\n",
       are_alike ? "Collectives use " : "Blocking collectives use ",
       uses_shared_memory()          ? "shared memory"
       : value_->levels() != nullptr ? "shared memory within each node and MPI between nodes"
                                     : "MPI and not shared memory, since ",
       value_->why_not_shared,
       are_alike              ? ""
       : uses_shared_memory() ? ", and non-blocking ones use MPI, since a rank could not start or wake a helper thread"
                              : ", and non-blocking ones use MPI, since there is no progress thread",
       value_->chosen.has_progress_thread ? ". A progress thread advances requests" : "",
       ".\nPlans use ",
       value_->chosen.mpi_only ? "MPI" : "shared memory within a node where both ends can get it, and else MPI",
       ". Messages use MPI.",
       detail::describe_tuning(*value_),
       detail::describe_devices(*value_)});
}

COLL_DETAIL_INLINE communicator communicator::split_by_node(std::source_location where) const {
  return *split_checked(detail::any_integer{value_->places.leader()}, 0, {"split_by_node", where});
}

COLL_DETAIL_INLINE std::optional<communicator> communicator::subset(bool is_member, std::source_location where) const {
  return split_checked(is_member ? std::optional{detail::any_integer{0}} : std::nullopt, 0, {"subset", where});
}

COLL_DETAIL_INLINE void communicator::abort(int code, std::source_location where) const {
  (void)std::fflush(nullptr);
  if (value_->driver.runs())
    value_->end_job(detail::call_site{"abort", where}.message({"rank ", rank(), " gives code ", code}), code);
  std::_Exit(code);
}

COLL_DETAIL_INLINE std::optional<communicator> communicator::split_checked(std::optional<detail::any_integer> color,
                                                                           detail::any_integer key,
                                                                           const detail::call_site& site) const {
  const detail::collective_guard guard{*value_, site};
  detail::agree(*value_, site, [&](detail::signature&) {
    if (color && !color->below(std::int64_t{INT_MAX} + 1))
      site.fail({"color ", *color, " is out of range: 0 to ", INT_MAX});
    if (key.clamped() < INT_MIN || key.clamped() > INT_MAX) site.fail({"key ", key, " does not fit an int"});
  });
  MPI_Comm part = MPI_COMM_NULL;
  int group = MPI_UNDEFINED;
  if (color) group = static_cast<int>(color->clamped());
  detail::check_mpi(MPI_Comm_split(value_->internal, group, static_cast<int>(key.clamped()), &part), site);
  if (!color) return std::nullopt;
  return detail::duplicate_part(part, *this, site);
}

[[gnu::cold]] COLL_DETAIL_INLINE communicator communicator::subgroup_checked(std::span<const detail::any_integer> ranks,
                                                                             const detail::call_site& site) const {
  const detail::collective_guard guard{*value_, site};
  detail::rank_set listed;
  for (const detail::any_integer next : ranks) {
    if (!next.below(size()))
      site.fail({"member ", next, " is not a rank: the communicator has ranks 0 to ", size() - 1});
    listed.push_back(static_cast<int>(next.magnitude()));
  }
  detail::rank_set sorted = listed;
  sorted.sort();
  if (const int* const twice = std::adjacent_find(sorted.begin(), sorted.end()); twice != sorted.end())
    site.fail({"rank ", *twice, " is listed twice"});
  if (!std::binary_search(sorted.begin(), sorted.end(), rank()))
    site.fail({"the list lacks this rank, which is ", rank(), "; only the members of a subgroup call it"});
  detail::rendezvous{*value_, site, listed, sorted}.wait();
  auto everyone = detail::mpi_query<MPI_Group>(MPI_Comm_group, value_->internal);
  auto members = detail::mpi_query<MPI_Group>(MPI_Group_incl, everyone, static_cast<int>(listed.size()), listed.data());
  MPI_Comm part = MPI_COMM_NULL;
  const int code = MPI_Comm_create_group(value_->internal, members, detail::private_tag::subgroup, &part);
  MPI_Group_free(&members);
  MPI_Group_free(&everyone);
  detail::check_mpi(code, site);
  return detail::duplicate_part(part, *this, site);
}

}  // namespace coll
