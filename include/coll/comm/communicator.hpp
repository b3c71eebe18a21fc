// A group of ranks with its own traffic.
#pragma once

#include <climits>
#include <memory>

#include "coll/comm/options.hpp"
#include "coll/core/interface.hpp"

namespace coll {

class communicator;

namespace detail {
const std::shared_ptr<context>& state_of(const communicator& comm);
std::shared_ptr<context> make_context(MPI_Comm comm, const communicator_options& choices, const call_site& site);
}  // namespace detail

/// Copies share one state and never communicate. One thread at a time may make collective calls on it.
class communicator {
 public:
  /// Collective over `comm`, which it duplicates and leaves as it was.
  /// @throws argument_error on all ranks if an option or a `COLL_` variable is invalid on any.
  explicit communicator(MPI_Comm comm, const communicator_options& choices = {},
                        std::source_location where = std::source_location::current())
      : state_(detail::make_context(comm, choices, {"communicator", where})) {}

  /// There is no move, so that no communicator is ever empty.
  communicator(const communicator&) = default;
  /// Shares the state of the other.
  communicator& operator=(const communicator&) = default;
  /// Waits for no other rank, and may run after MPI has ended.
  ~communicator() = default;

  /// This process's number, from 0.
  [[nodiscard]] int rank() const;
  /// The number of ranks.
  [[nodiscard]] int size() const;
  /// This process's number among the ranks of its node.
  [[nodiscard]] int node_rank() const;

  /// The duplicate on which `send` and `recv` work; plain MPI sends and receives on it match them. Errors on it are
  /// returned, not fatal. Do not free it.
  [[nodiscard]] MPI_Comm native() const;

  /// Whether blocking collectives take the same-node path.
  [[nodiscard]] bool uses_shared_memory() const;

  /// What the ranks have settled on.
  [[nodiscard]] communicator_options options() const;

  /// Text for people: the nodes, the paths in use, and why shared memory is not, if it is not. It sends no message.
  [[nodiscard]] std::string describe() const;

  /// Collective. Ranks of one `color` form a communicator with the same settings, ordered by `key` and then by rank.
  /// @throws argument_error on all ranks if a color is negative, or a color or key does not fit an `int`.
  template <integer Color, integer Key = int>
  [[nodiscard]] communicator split(Color color, Key key = 0,
                                   std::source_location where = std::source_location::current()) const {
    return split_checked(color, key, {"split", where});
  }

  /// Collective. The ranks of this rank's node, numbered by `node_rank`.
  [[nodiscard]] communicator split_by_node(std::source_location where = std::source_location::current()) const;

  /// Whether one is a copy of the other.
  friend bool operator==(const communicator& a, const communicator& b) { return a.state_ == b.state_; }

 private:
  friend const std::shared_ptr<detail::context>& detail::state_of(const communicator& comm);

  [[nodiscard]] communicator split_checked(detail::any_integer color, detail::any_integer key,
                                           const detail::call_site& site) const;

  std::shared_ptr<detail::context> state_;
};

namespace detail {
inline const std::shared_ptr<context>& state_of(const communicator& comm) { return comm.state_; }
}  // namespace detail

}  // namespace coll
