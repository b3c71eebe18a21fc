// Joins the tiles of a grid into the whole array, and cuts that into tiles.
#pragma once

#include "coll/collective/launch.hpp"
#include "coll/exchange/grid.hpp"

namespace coll {
namespace detail {

/// Without a root, all ranks get the whole.
void gather_tiles(const grid_layout& ranks, operands& buffers, std::optional<root> at, const call_site& site);
void scatter_tiles(const grid_layout& ranks, operands& buffers, std::optional<root> at, const call_site& site);

template <std::size_t N, class In, class Out>
auto move_tiles(decltype(gather_tiles)* move, const grid<N>& ranks, In& in, Out&& out, std::optional<root> at,
                const call_site& site) {
  no_reduction none;
  operands buffers{in, out, none};
  move(private_access::state(ranks), buffers, at, site);
  if constexpr (is_a<Out, returned>) return std::move(out.value);
}

template <class In, std::size_t N>
concept lacks_grid_axes = buffer<In> && !run_time_buffer<In> && ndim_of<In> < N;

template <class... Arguments>
concept any_is_untyped = (run_time_buffer<Arguments> || ...);

}  // namespace detail

/// Collective. The array that the ranks' tiles make up, on every rank. Ranks with the same place on an axis have the
/// same extent there, which may be 0. Axes after the grid's are components, and are the same on all ranks.
/// @throws argument_error, mismatch_error on all ranks.
template <std::size_t N, returnable_buffer In>
  requires(ndim_of<In> >= N)
[[nodiscard]] tensor_for<In> allgather(const grid<N>& ranks, In&& tile,
                                       std::source_location where = std::source_location::current()) {
  return detail::move_tiles(detail::gather_tiles, ranks, tile, detail::new_tensor<In>{}, {}, {"allgather", where});
}

/// The same, into `whole`, which has exactly the joined shape. The tile may be this rank's own part of it.
template <std::size_t N, buffer In, output_for<In> Out>
  requires(ndim_of<In> >= N && !detail::any_is_untyped<In, Out>)
void allgather(const grid<N>& ranks, In&& tile, Out&& whole,
               std::source_location where = std::source_location::current()) {
  detail::move_tiles(detail::gather_tiles, ranks, tile, whole, {}, {"allgather", where});
}

/// As `allgather` on a grid, for the root alone. Elsewhere the result is empty.
template <std::size_t N, returnable_buffer In>
  requires(ndim_of<In> >= N)
[[nodiscard]] tensor_for<In> gather(const grid<N>& ranks, In&& tile, root at,
                                    std::source_location where = std::source_location::current()) {
  return detail::move_tiles(detail::gather_tiles, ranks, tile, detail::new_tensor<In>{}, at, {"gather", where});
}

/// The same, into the root's `whole`. Elsewhere that is ignored and may be empty.
template <std::size_t N, buffer In, output_for<In> Out>
  requires(ndim_of<In> >= N && !detail::any_is_untyped<In, Out>)
void gather(const grid<N>& ranks, In&& tile, Out&& whole, root at,
            std::source_location where = std::source_location::current()) {
  detail::move_tiles(detail::gather_tiles, ranks, tile, whole, at, {"gather", where});
}

/// Collective. This rank's `block` of the root's array. Off the root, `whole` is ignored and may be empty.
/// @throws argument_error, mismatch_error on all ranks.
template <std::size_t N, returnable_buffer In>
  requires(ndim_of<In> >= N)
[[nodiscard]] tensor_for<In> scatter(const grid<N>& ranks, In&& whole, root at,
                                     std::source_location where = std::source_location::current()) {
  return detail::move_tiles(detail::scatter_tiles, ranks, whole, detail::new_tensor<In>{}, at, {"scatter", where});
}

/// The same, cut by the extents of the ranks' tiles, which must make up exactly the root's shape.
template <std::size_t N, buffer In, output_for<In> Out>
  requires(ndim_of<In> >= N && !detail::any_is_untyped<In, Out>)
void scatter(const grid<N>& ranks, In&& whole, Out&& tile, root at,
             std::source_location where = std::source_location::current()) {
  detail::move_tiles(detail::scatter_tiles, ranks, whole, tile, at, {"scatter", where});
}

template <std::size_t N, detail::lacks_grid_axes<N> In, class... Rest>
void allgather(const grid<N>&, In&&, Rest&&...) = delete;  // a tile needs an axis for each of the grid's: use as_view
template <std::size_t N, detail::lacks_grid_axes<N> In, class... Rest>
void gather(const grid<N>&, In&&, Rest&&...) = delete;  // a tile needs an axis for each of the grid's: use as_view
template <std::size_t N, detail::lacks_grid_axes<N> In, class... Rest>
void scatter(const grid<N>&, In&&, Rest&&...) = delete;  // the whole needs an axis for each of the grid's: use as_view

template <std::size_t N, class In, class... Rest>
  requires detail::any_is_untyped<In, Rest...>
void allgather(const grid<N>&, In&&, Rest&&...) = delete;  // a call on a grid takes no any_view
template <std::size_t N, class In, class... Rest>
  requires detail::any_is_untyped<In, Rest...>
void gather(const grid<N>&, In&&, Rest&&...) = delete;  // a call on a grid takes no any_view
template <std::size_t N, class In, class... Rest>
  requires detail::any_is_untyped<In, Rest...>
void scatter(const grid<N>&, In&&, Rest&&...) = delete;  // a call on a grid takes no any_view

}  // namespace coll
