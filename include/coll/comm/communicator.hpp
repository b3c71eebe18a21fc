// A group of ranks with its own traffic.
#pragma once

#include <climits>
#include <memory>

#include "coll/comm/options.hpp"
#include "coll/transport/agreement.hpp"

namespace coll {

class communicator;

namespace detail {
const std::shared_ptr<context>& state_of(const communicator& comm);
}  // namespace detail

/// Copies share one state and never communicate. One thread at a time may make collective calls on it.
class communicator {
 public:
  /// Collective over `comm`, which it duplicates and leaves as it was.
  /// @throws argument_error on all ranks if an option or a `COLL_` variable is invalid on any.
  explicit communicator(MPI_Comm comm, const communicator_options& choices = {},
                        std::source_location where = std::source_location::current())
      : state_(make_state(comm, choices, {"communicator", where})) {}

  /// There is no move, so that no communicator is ever empty.
  communicator(const communicator&) = default;
  /// Shares the state of the other.
  communicator& operator=(const communicator&) = default;
  /// Waits for no other rank, and may run after MPI has ended.
  ~communicator() = default;

  /// This process's number, from 0.
  [[nodiscard]] int rank() const { return state_->rank(); }
  /// The number of ranks.
  [[nodiscard]] int size() const { return state_->size(); }
  /// This process's number among the ranks of its node.
  [[nodiscard]] int node_rank() const { return state_->node_rank(); }

  /// The duplicate on which `send` and `recv` work; plain MPI sends and receives on it match them. Errors on it are
  /// returned, not fatal. Do not free it.
  [[nodiscard]] MPI_Comm native() const { return state_->native(); }

  /// Whether blocking collectives take the same-node path.
  [[nodiscard]] bool uses_shared_memory() const { return state_->team() != nullptr; }

  /// What the ranks have settled on.
  [[nodiscard]] communicator_options options() const {
    const detail::settings& chosen = state_->chosen();
    return {chosen.full_checks ? checks::full : checks::standard,
            chosen.mpi_only ? transport::mpi : transport::automatic, std::chrono::duration<double>{chosen.timeout},
            chosen.ranks_per_node};
  }

  /// Collective. Ranks of one `color` form a communicator with the same settings, ordered by `key` and then by rank.
  /// @throws argument_error on all ranks if a color is negative, or a color or key does not fit an `int`.
  template <integer Color, integer Key = int>
  [[nodiscard]] communicator split(Color color, Key key = 0,
                                   std::source_location where = std::source_location::current()) const {
    return split_checked(color, key, {"split", where});
  }

  /// Collective. The ranks of this rank's node, numbered by `node_rank`.
  [[nodiscard]] communicator split_by_node(std::source_location where = std::source_location::current()) const {
    return split_checked(state_->node(), 0, {"split_by_node", where});
  }

  /// Whether one is a copy of the other.
  friend bool operator==(const communicator& a, const communicator& b) { return a.state_ == b.state_; }

 private:
  friend const std::shared_ptr<detail::context>& detail::state_of(const communicator& comm);

  [[gnu::noinline]] static std::shared_ptr<detail::context> make_state(MPI_Comm comm,
                                                                       const communicator_options& choices,
                                                                       const detail::call_site& site) {
    detail::require_running_mpi(site);
    if (comm == MPI_COMM_NULL) site.fail({"MPI_COMM_NULL has no ranks"});
    int is_inter = 0;
    detail::check_mpi(MPI_Comm_test_inter(comm, &is_inter), site);
    if (is_inter != 0) site.fail({"an intercommunicator cannot be used; merge it first"});
    detail::settings wanted;
    std::string complaint;
    try {
      wanted = detail::resolve(choices, site);
    } catch (const argument_error& cause) {
      complaint = cause.what();
    }
    return std::make_shared<detail::context>(comm, wanted, complaint, site);
  }

  [[nodiscard]] communicator split_checked(detail::any_integer color, detail::any_integer key,
                                           const detail::call_site& site) const {
    detail::agree(*state_, site, [&](detail::signature&) {
      if (!color.below(std::int64_t{INT_MAX} + 1)) site.fail({"color ", color, " is out of range: 0 to ", INT_MAX});
      if (key.clamped() < INT_MIN || key.clamped() > INT_MAX) site.fail({"key ", key, " does not fit an int"});
    });
    MPI_Comm part = MPI_COMM_NULL;
    detail::check_mpi(MPI_Comm_split(state_->private_comm(), static_cast<int>(color.clamped()),
                                     static_cast<int>(key.clamped()), &part),
                      site);
    const std::unique_ptr<MPI_Comm, int (*)(MPI_Comm*)> owner{&part, MPI_Comm_free};
    return communicator{part, options(), site.where};
  }

  std::shared_ptr<detail::context> state_;
};

namespace detail {
inline const std::shared_ptr<context>& state_of(const communicator& comm) { return comm.state_; }
}  // namespace detail

}  // namespace coll
