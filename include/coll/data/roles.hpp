// Arguments that say what a number is for, so that no two can be swapped by accident.
#pragma once

#include <array>
#include <climits>
#include <concepts>

#include "coll/data/error.hpp"
#include "coll/data/integer.hpp"

namespace coll {

/// The type of `no_rank`.
struct no_rank_t {
  /// Lets it share an `int` with real ranks. The value is far from any off-by-one mistake.
  constexpr operator int() const { return INT_MIN + 1; }
};

/// In place of a peer: a send to it and a receive from it do nothing.
inline constexpr no_rank_t no_rank{};

/// An integer, or `no_rank`.
template <class T>
concept rank_value = integer<T> || std::same_as<T, no_rank_t>;

namespace detail {

inline constexpr int wildcard = INT_MIN + 2;

/// Holds the bases of public types. Were they in `detail`, a user's unqualified call would search all of that.
namespace no_adl {
struct role {};

// Values are checked by the call that uses them, where all ranks can learn of a bad one.
class number_role : public role {
 public:
  template <integer T>
  constexpr explicit number_role(T value) : value_(value) {}

  [[nodiscard]] constexpr std::int64_t value() const { return value_.clamped(); }

 private:
  // Private, not deleted: inherited, a deleted one takes g++ twice as many lines to report.
  template <std::floating_point T>
  // NOLINTNEXTLINE(modernize-use-equals-delete)
  explicit number_role(T);  // a root, tag or axis is an integer, never a floating-point value

  friend private_access;

  any_integer value_;
};

template <std::size_t N>
class peers_role : public role {
 public:
  template <rank_value... Ranks>
  constexpr explicit peers_role(Ranks... ranks) : value_{any_integer{+ranks}...} {}

 private:
  friend private_access;

  std::array<any_integer, N> value_;
};

}  // namespace no_adl

using no_adl::number_role, no_adl::peers_role, no_adl::role;

}  // namespace detail

/// The rank that a collective's data comes from or goes to. `value()` gives it back.
struct root : detail::number_role {
  using number_role::number_role;
};

/// A label that a receive can select a message by. `value()` gives it back.
struct tag : detail::number_role {
  using number_role::number_role;
};

/// An axis of a view or tensor. Negative ones count from the last. `value()` gives it back.
struct axis : detail::number_role {
  using number_role::number_role;
};

/// The axis that `alltoall` cuts into one block for each rank.
struct split_axis : detail::number_role {
  using number_role::number_role;
};

/// The axis along which `alltoall` joins the blocks that arrive.
struct join_axis : detail::number_role {
  using number_role::number_role;
};

/// The destination of a send, or the `N` destinations of an exchange.
template <std::size_t N>
struct to : detail::peers_role<N> {
  /// Takes one rank for each destination.
  template <rank_value... Ranks>
    requires(sizeof...(Ranks) == N)
  constexpr explicit to(Ranks... ranks) : detail::peers_role<N>(ranks...) {}

 private:
  // Private, because after a deleted constructor g++ goes on to list every overload of the enclosing call.
  template <class... Ranks>
    requires(std::is_floating_point_v<Ranks> || ...)
  // NOLINTNEXTLINE(modernize-use-equals-delete)
  explicit to(Ranks...);  // a rank is an integer, never a floating-point value
};

/// The source of a receive, or the `N` sources of an exchange.
template <std::size_t N>
struct from : detail::peers_role<N> {
  /// Takes one rank for each source.
  template <rank_value... Ranks>
    requires(sizeof...(Ranks) == N)
  constexpr explicit from(Ranks... ranks) : detail::peers_role<N>(ranks...) {}

 private:
  template <class... Ranks>
    requires(std::is_floating_point_v<Ranks> || ...)
  // NOLINTNEXTLINE(modernize-use-equals-delete)
  explicit from(Ranks...);  // a rank is an integer, never a floating-point value
};

/// Counts the ranks.
template <class... Ranks>
to(Ranks...) -> to<sizeof...(Ranks)>;

/// Counts the ranks.
template <class... Ranks>
from(Ranks...) -> from<sizeof...(Ranks)>;

/// Accepts a message from any rank.
inline constexpr from<1> any_source{detail::wildcard};

/// Accepts a message with any tag.
inline constexpr tag any_tag{detail::wildcard};

/// Where a message goes: `to{rank}` or `no_rank`.
template <class T>
concept destination = std::same_as<T, to<1>> || std::same_as<T, no_rank_t>;

/// Where a message comes from: `from{rank}`, `any_source` or `no_rank`.
template <class T>
concept source = std::same_as<T, from<1>> || std::same_as<T, no_rank_t>;

namespace detail {

/// A `destination` or a `source`.
struct any_peer : any_integer {
  constexpr any_peer(const peers_role<1>& peer) : any_integer(value_of(peer)[0]) {}
  constexpr any_peer(no_rank_t peer) : any_integer(int{peer}) {}
};

inline int checked_rank(any_integer rank, int size, const char* role, const call_site& site) {
  if (rank == wildcard) site.fail({"the ", role, " cannot be a wildcard"});
  if (!rank.below(size)) site.fail({role, " ", rank, " is not a rank: the communicator has ranks 0 to ", size - 1});
  return static_cast<int>(rank.magnitude());
}

/// As `checked_rank`, but lets `no_rank` pass.
inline int checked_peer(any_integer rank, int size, const char* role, const call_site& site) {
  return rank == int{no_rank} ? int{no_rank} : checked_rank(rank, size, role, site);
}

/// Whether `index` lies in [-size, size).
constexpr bool wraps_into(any_integer index, std::size_t size) {
  return index.negative() ? index.magnitude() <= size : index.magnitude() < size;
}

constexpr std::size_t wrapped(any_integer index, std::size_t size) {
  return index.negative() ? size - index.magnitude() : index.magnitude();
}

}  // namespace detail

// A variadic function cannot have a last parameter for the caller's location.
/// The first of several integer arguments. Any integer becomes one, and with it the place that errors name.
class located_integer {
 public:
  /// The call that takes it checks the value.
  template <integer T>
  constexpr located_integer(T number, std::source_location caller = std::source_location::current())
      : value_(number), where_(caller) {}

  /// Where the integer was written.
  [[nodiscard]] constexpr std::source_location where() const { return where_; }

 private:
  friend detail::private_access;

  detail::any_integer value_;
  std::source_location where_;
};

}  // namespace coll
