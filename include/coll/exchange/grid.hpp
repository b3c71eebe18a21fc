// The ranks of a communicator, laid out along N axes.
#pragma once

#include "coll/data/shape.hpp"
#include "coll/exchange/grid_layout.hpp"

namespace coll {

/// A number of axes that a grid may have.
template <std::size_t N>
concept grid_axes = N >= 1 && N <= max_axes;

namespace detail {

// A constant, because a call in a default member initializer crashes g++ 12 where it is used inside another one.
template <std::size_t N, int Value>
inline constexpr per_axis<N> on_every_axis = [] {
  per_axis<N> result;
  for (std::size_t axis = 0; axis != N; ++axis) result[axis] = Value;
  return result;
}();

}  // namespace detail

/// What a grid is made from.
template <std::size_t N>
  requires grid_axes<N>
struct grid_options {
  /// The ranks along each axis. Zeros are chosen: nearly equal, the largest first.
  per_axis<N> dims = detail::on_every_axis<N, 0>;
  std::array<bool, N> periodic{};  ///< Whether an axis wraps around.
};

/// Ranks lie in row-major order, and keep their numbers. Copies share one state.
template <std::size_t N>
  requires grid_axes<N>
class grid {
 public:
  /// Collective.
  /// @throws argument_error on all ranks if the dims do not multiply to the number of ranks; mismatch_error if ranks
  /// differ in their options.
  explicit grid(const communicator& comm, const grid_options<N>& choices = {},
                std::source_location where = std::source_location::current())
      : state_(
            std::make_shared<state>(comm, choices.dims.values(), choices.periodic, detail::call_site{"grid", where})) {}

  grid(const grid&) = default;             ///< There is no move, so that no grid is ever empty.
  grid& operator=(const grid&) = default;  ///< Shares the state of the other.
  ~grid() = default;                       ///< Waits for no other rank.

  /// The communicator that it was made from.
  [[nodiscard]] const communicator& comm() const { return state_->comm; }
  /// The number of ranks along each axis.
  [[nodiscard]] std::array<int, N> dims() const { return narrowed(state_->dims); }
  /// This rank's place.
  [[nodiscard]] std::array<int, N> coords() const { return narrowed(state_->coords); }
  /// Which axes wrap around.
  [[nodiscard]] std::array<bool, N> periodic() const { return narrowed<bool>(state_->periodic); }

  /// The place of any rank.
  template <integer Rank>
  [[nodiscard]] std::array<int, N> coords(Rank rank,
                                          std::source_location where = std::source_location::current()) const {
    return narrowed(state_->coords_of(detail::checked_rank(rank, comm().size(), "rank", {"coords", where})));
  }

  /// The rank at a place. Periodic axes wrap; beyond an open boundary lies `no_rank`.
  [[nodiscard]] int rank_at(const per_axis<N>& place) const { return state_->rank_at({}, place.values()); }

  /// The rank that lies the given steps away from this one, or `no_rank`.
  [[nodiscard]] int neighbor(const per_axis<N>& steps) const { return state_->rank_at(state_->coords, steps.values()); }

  /// The same, along one axis.
  template <integer Steps>
  [[nodiscard]] int neighbor(axis along, Steps steps,
                             std::source_location where = std::source_location::current()) const {
    per_axis<N> all_steps;
    const std::size_t moved = state_->checked(detail::value_of(along), {"neighbor", where});
    for (std::size_t k = 0; k != N; ++k) all_steps[k] = k == moved ? detail::any_integer{steps}.clamped() : 0;
    return neighbor(all_steps);
  }

  /// The other ranks that lie one step away, diagonal ones too: each once, in rising order.
  [[nodiscard]] std::vector<int> neighbors() const { return state_->neighbors(); }

  /// This rank's part of `global` cells. Of n cells on an axis of p ranks, the first n mod p ranks hold one more.
  [[nodiscard]] index_block<N> block(const per_axis<N>& global,
                                     std::source_location where = std::source_location::current()) const {
    return block(global, comm().rank(), where);
  }

  /// The part of any rank.
  template <integer Rank>
  [[nodiscard]] index_block<N> block(const per_axis<N>& global, Rank rank,
                                     std::source_location where = std::source_location::current()) const {
    const detail::call_site site{"block", where};
    const auto place = state_->coords_of(detail::checked_rank(rank, comm().size(), "rank", site));
    index_block<N> result;
    for (std::size_t axis = 0; axis != N; ++axis) {
      if (global[axis] < 0) site.fail({"axis ", axis, " cannot have extent ", global[axis]});
      const auto start = [&](std::int64_t index) {
        using detail::to_size;
        return detail::block_start(to_size(global[axis]), to_size(state_->dims[axis]), to_size(index));
      };
      result.start[axis] = start(place[axis]);
      result.extents[axis] = start(place[axis] + 1) - result.start[axis];
    }
    return result;
  }

  void rank_at(detail::lone_number<N>) const = delete;   // ({a number for each axis})
  void neighbor(detail::lone_number<N>) const = delete;  // ({a number for each axis}), or (axis{k}, steps)
  void block(detail::lone_number<N>) const = delete;     // ({a number for each axis})
  template <integer Rank>
  void block(detail::lone_number<N>, Rank) const = delete;  // ({a number for each axis}, rank)

  /// The ranks whose places differ from this one's only on the given axis, numbered by their place on it. The first
  /// call for an axis is collective over the whole grid; later ones return the same communicator.
  [[nodiscard]] communicator along(axis line, std::source_location where = std::source_location::current()) const {
    return subgrid(detail::values_of(line), {"along", where});
  }

  /// The same for several axes. The ranks are numbered in row-major order of their places, however the axes are listed.
  template <std::size_t Count>
  [[nodiscard]] communicator along(axes<Count> plane,
                                   std::source_location where = std::source_location::current()) const {
    return subgrid(detail::values_of(plane), {"along", where});
  }

  /// `along(axis{1})`: the ranks that share this one's first coordinate.
  [[nodiscard]] communicator row(std::source_location where = std::source_location::current()) const
    requires(N == 2)
  {
    return along(axis{1}, where);
  }

  /// `along(axis{0})`: the ranks that share this one's second coordinate.
  [[nodiscard]] communicator column(std::source_location where = std::source_location::current()) const
    requires(N == 2)
  {
    return along(axis{0}, where);
  }

 private:
  friend detail::private_access;

  struct state : detail::grid_layout {
    using grid_layout::grid_layout;
    /// Those that `along` has made, by `axis_set`.
    std::array<std::optional<communicator>, std::size_t{1} << N> subgrids;
  };

  [[nodiscard]] communicator subgrid(detail::integer_span given, const detail::call_site& site) const {
    const detail::axis_set chosen = state_->checked(given, site);
    auto& known = state_->subgrids[chosen];
    return known ? *known : known.emplace(state_->subgrid(chosen, site));
  }

  template <class T = int>
  static std::array<T, N> narrowed(const auto& place) {
    std::array<T, N> result{};
    for (std::size_t axis = 0; axis != N; ++axis) result[axis] = static_cast<T>(place[axis]);
    return result;
  }

  std::shared_ptr<state> state_;
};

}  // namespace coll
