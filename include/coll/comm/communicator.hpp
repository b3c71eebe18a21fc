// A group of ranks with its own traffic.
#pragma once

#include <chrono>
#include <iterator>
#include <optional>

#include "coll/core/interface.hpp"
#include "coll/data/path.hpp"
#include "coll/memory/small_list.hpp"

namespace coll {

/// How much is checked.
enum class checks : std::uint8_t {
  standard,  ///< Agreement in collectives that use shared memory, and everything that costs no message.
  full       ///< Also agreement in collectives through MPI, and the element types of sends.
};

/// How collectives move their data.
enum class transport : std::uint8_t {
  automatic,  ///< Through shared memory within a node, and through MPI between nodes.
  mpi         ///< Through MPI.
};

/// Who advances a request between the program's calls.
enum class progress_mode : std::uint8_t {
  automatic,  ///< On one node, a helper thread while another rank waits; else nobody.
  thread      ///< Also a thread that drives MPI. It needs `threads::multiple`.
};

/// What happens when the timeout passes.
enum class on_timeout : std::uint8_t {
  throw_error,  ///< The call throws `timeout_error`. So that it can be given up, MPI works in copies of the data.
  abort         ///< The error is printed, and the whole job ends. It costs no copy.
};

/// A range of integers.
template <class T>
concept rank_range = requires(T& range) {
  { *std::begin(range) } -> integer;
  std::end(range);
};

/// A timeout that never passes.
inline constexpr std::chrono::duration<double> no_timeout = std::chrono::duration<double>::max();

/// Whatever is left out comes from the environment. Where ranks differ, the most careful choice holds for all.
struct communicator_options {
  std::optional<coll::checks> checks{};        ///< `COLL_CHECKS`
  std::optional<coll::transport> transport{};  ///< `COLL_TRANSPORT`
  /// `COLL_TIMEOUT`: how long a wait may last.
  std::optional<std::chrono::duration<double>> timeout{};
  /// `COLL_RANKS_PER_NODE`: treats each run of that many ranks of a machine as a node of its own.
  std::optional<int> ranks_per_node{};
  std::optional<progress_mode> progress{};         ///< `COLL_PROGRESS`
  std::optional<coll::device_path> device_path{};  ///< `COLL_DEVICE_PATH`
  std::optional<coll::on_timeout> on_timeout{};    ///< `COLL_ON_TIMEOUT`: `abort` holds only if all ranks ask for it.
};

/// Copies share one state and never communicate. One thread at a time may make collective calls on it.
class communicator {
 public:
  /// Collective over `comm`, which it duplicates and leaves as it was.
  /// @throws argument_error on all ranks if an option or a `COLL_` variable is invalid on any.
  explicit communicator(MPI_Comm comm, const communicator_options& choices = {},
                        std::source_location where = std::source_location::current());

  /// There is no move, so that no communicator is ever empty.
  communicator(const communicator&) = default;
  /// Shares the state of the other.
  communicator& operator=(const communicator&) = default;
  /// Waits for no other rank, and may run after MPI has ended.
  ~communicator() = default;

  [[nodiscard]] int rank() const;       ///< This process's number, from 0.
  [[nodiscard]] int size() const;       ///< The number of ranks.
  [[nodiscard]] int node_rank() const;  ///< This process's number among the ranks of its node.

  /// The duplicate on which `send` and `recv` work; plain MPI sends and receives on it match them. Errors on it are
  /// returned, not fatal. Do not free it.
  [[nodiscard]] MPI_Comm native() const;

  /// Whether all ranks are on one node, and collectives use its shared memory.
  [[nodiscard]] bool uses_shared_memory() const;

  /// Of the last collective that this rank has started here or on a `device_queue` of it. That of a request is known
  /// once it has been waited for.
  [[nodiscard]] path last_path() const;

  /// What the ranks have settled on.
  [[nodiscard]] communicator_options options() const;

  /// Text for people: the nodes, the paths in use, and why shared memory is not, if it is not. It sends no message.
  [[nodiscard]] std::string describe() const;

  /// Collective. Ranks of one `color` form a communicator with the same settings, ordered by `key` and then by rank.
  /// @throws argument_error on all ranks if a color is negative, or a color or key does not fit an `int`.
  template <integer Color, integer Key = int>
  [[nodiscard]] communicator split(Color color, Key key = 0,
                                   std::source_location where = std::source_location::current()) const {
    return *split_checked(detail::any_integer{color}, key, {"split", where});
  }

  /// Collective. The ranks that are members form a communicator, in their order. The others get none.
  [[nodiscard]] std::optional<communicator> subset(bool is_member,
                                                   std::source_location where = std::source_location::current()) const;

  /// Collective over the listed `ranks` alone, which form a communicator with the same settings, in that order.
  /// @throws argument_error, on this rank alone, if the list lacks it, repeats a rank, or holds what is no rank;
  /// mismatch_error if a member has listed this rank in another list.
  template <rank_range Ranks>
  [[nodiscard]] communicator subgroup(Ranks&& ranks,
                                      std::source_location where = std::source_location::current()) const {
    return subgroup_of(ranks, {"subgroup", where});
  }

  /// The same, for a list in braces.
  [[nodiscard]] communicator subgroup(std::initializer_list<detail::any_integer> ranks,
                                      std::source_location where = std::source_location::current()) const {
    return subgroup_of(ranks, {"subgroup", where});
  }

  /// Collective. The ranks of this rank's node, numbered by `node_rank`.
  [[nodiscard]] communicator split_by_node(std::source_location where = std::source_location::current()) const;

  /// Ends the whole job, which exits with `code` where the launcher passes that on. One rank calling it is enough.
  [[noreturn]] void abort(int code = 1, std::source_location where = std::source_location::current()) const;

  /// Whether one is a copy of the other.
  friend bool operator==(const communicator& a, const communicator& b) { return a.value_ == b.value_; }

 private:
  friend detail::private_access;

  [[nodiscard]] std::optional<communicator> split_checked(std::optional<detail::any_integer> color,
                                                          detail::any_integer key, const detail::call_site& site) const;

  /// One rank too many is enough to find what is wrong with a list.
  [[nodiscard]] communicator subgroup_of(auto& ranks, const detail::call_site& site) const {
    detail::small_list<detail::any_integer> listed;
    for (auto&& next : ranks)
      if (listed.push_back(next); listed.size() > detail::to_size(size())) break;
    return subgroup_checked({listed.data(), listed.size()}, site);
  }

  [[nodiscard]] communicator subgroup_checked(std::span<const detail::any_integer> ranks,
                                              const detail::call_site& site) const;

  std::shared_ptr<detail::context> value_;
};

/// A peer as plain MPI gives it, as from `MPI_Cart_shift`, for `to{}` and `from{}`. `MPI_PROC_NULL` becomes `no_rank`,
/// and `MPI_ANY_SOURCE` what `any_source` holds.
[[nodiscard]] constexpr int peer_from_mpi(int rank) {
  return rank == MPI_PROC_NULL ? int{no_rank} : rank == MPI_ANY_SOURCE ? detail::wildcard : rank;
}

namespace detail {
inline const std::shared_ptr<context>& state_of(const communicator& comm) { return value_of(comm); }

inline bool throws_on_timeout(const communicator_options& chosen) {
  return chosen.timeout != coll::no_timeout && chosen.on_timeout != on_timeout::abort;
}
}  // namespace detail

}  // namespace coll
