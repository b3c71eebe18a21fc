// Saves and loads one array as one file in NumPy's .npy format, at any number of ranks.
#pragma once

#include "coll/array/dist_array.hpp"
#include "coll/data/rules.hpp"
#include "coll/exchange/grid.hpp"
#include "coll/io/file_path.hpp"
#include "coll/io/scalar.hpp"

namespace coll {
namespace detail {

struct file_call {
  const std::string& path;
  scalar_type type;
  std::size_t ndim;  ///< It may be 0, which a `region` cannot tell.
  call_site site;
};

void save_tiles(const grid_layout& grid, const region& tile, const file_call& call);
void load_tiles(const grid_layout& grid, const region& tile, const file_call& call);
void save_array(const array_state& array, const file_call& call);
void load_array(const array_state& array, const file_call& call);
array_state loaded_array(const communicator& comm, axis along, const array_kind& kind, const file_call& call);
extent_list shape_in_file(const communicator& comm, const file_call& call);

namespace rule {
struct elements_of_a_file_must_be_bool_integers_float16_float_double_or_complex;
}

using scalar_rule = rule::elements_of_a_file_must_be_bool_integers_float16_float_double_or_complex;

template <class Tile>
concept holds_no_scalars = buffer<Tile> && !numpy_scalar<element_of<Tile>>;

template <class Tile, class Otherwise>
using broken_tile_rule = std::conditional_t<holds_no_scalars<Tile>, scalar_rule, Otherwise>;

}  // namespace detail

/// A buffer of NumPy's scalars that has the `N` axes of a grid. Further axes are the components of a cell.
template <class B, std::size_t N>
concept numpy_tile = buffer<B> && numpy_scalar<element_of<B>> && ndim_of<B> >= N;

/// Files in NumPy's format. Call these as `coll::save` and so on. Argument-dependent lookup does not find them, so that
/// they never compete with a program's own `save` and `load`.
namespace npy {

/// Collective. Writes the array that the ranks' tiles make up. The file is replaced in one step, or not at all.
/// @throws io_error, argument_error, mismatch_error
template <std::size_t N, numpy_tile<N> Tile>
void save(const grid<N>& ranks, const file_path& path, Tile&& tile,
          std::source_location where = std::source_location::current()) {
  detail::save_tiles(
      detail::private_access::state(ranks), detail::describe(tile),
      {detail::value_of(path), detail::scalar_type_of<element_of<Tile>>, ndim_of<Tile>, {"save", where}});
}

/// The same for a distributed array, or a view of one.
template <numpy_scalar T, std::size_t N, memory_space Space>
void save(const file_path& path, const dist_array<T, N, Space>& array,
          std::source_location where = std::source_location::current()) {
  detail::save_array(detail::described(array), {detail::value_of(path), detail::scalar_type_of<T>, N, {"save", where}});
}

/// Collective. Fills the ranks' tiles, which together have the file's shape and element type.
/// @throws io_error, argument_error, mismatch_error. The tiles are unchanged, unless the message says otherwise.
template <std::size_t N, numpy_tile<N> Tile>
  requires in_place_buffer<Tile>
void load(const grid<N>& ranks, const file_path& path, Tile&& tile,
          std::source_location where = std::source_location::current()) {
  detail::load_tiles(
      detail::private_access::state(ranks), detail::describe(tile),
      {detail::value_of(path), detail::scalar_type_of<element_of<Tile>>, ndim_of<Tile>, {"load", where}});
}

/// The same for a distributed array, or a view of one.
template <numpy_scalar T, std::size_t N, memory_space Space>
  requires(!std::is_const_v<T>)
void load(const file_path& path, const dist_array<T, N, Space>& array,
          std::source_location where = std::source_location::current()) {
  detail::load_array(detail::described(array), {detail::value_of(path), detail::scalar_type_of<T>, N, {"load", where}});
}

/// Collective. A new array with the file's shape and elements, in blocks along an axis.
/// @throws io_error, argument_error, mismatch_error
template <numpy_scalar T, std::size_t N, memory_space Space = host_memory>
  requires storable_element<T> && (N <= max_axes)
[[nodiscard]] dist_array<T, N, Space> load(const communicator& comm, const file_path& path, axis split = axis{0},
                                           std::source_location where = std::source_location::current()) {
  return dist_array<T, N, Space>{
      detail::loaded_array(comm, split, detail::kind_of<T, Space>(),
                           {detail::value_of(path), detail::scalar_type_of<T>, N, {"load", where}})};
}

/// Collective. The shape of a file's array, which has `N` axes. It checks the file as `load` does, but reads no
/// element.
/// @throws io_error, argument_error, mismatch_error
template <std::size_t N>
  requires(N <= max_axes)
[[nodiscard]] dims<N> stored_shape(const communicator& comm, const file_path& path,
                                   std::source_location where = std::source_location::current()) {
  return detail::to_shape<dims<N>>(
      detail::shape_in_file(comm, {detail::value_of(path), {}, N, {"stored_shape", where}}));
}

template <class Tile, class Rule = detail::broken_tile_rule<Tile, detail::broken_rule<Tile>>>
void save(detail::last_resort, detail::last_resort, Tile&&) = delete;  // (grid, path, buffer with the grid's axes)
template <class Tile, class Rule = detail::broken_tile_rule<Tile, detail::broken_in_place_rule<Tile>>>
void load(detail::last_resort, detail::last_resort, Tile&&) = delete;  // (grid, path, buffer with the grid's axes)
template <class T, std::size_t N, class Space, class Rule = detail::scalar_rule>
  requires(!numpy_scalar<T>)
void save(const file_path&, const dist_array<T, N, Space>&) = delete;  // (path, array)
template <class T, std::size_t N, class Space, class Rule = detail::scalar_rule>
  requires(!numpy_scalar<T>)
void load(const file_path&, const dist_array<T, N, Space>&) = delete;  // (path, writable array)
template <class T, std::size_t N, class Space = host_memory, class Rule = detail::scalar_rule>
  requires(!numpy_scalar<T>)
void load(const communicator&, const file_path&, ...) = delete;  // <T, N>(comm, path, [axis])
void save(detail::last_resort, ...) = delete;                    // (grid, path, buffer) or (path, array)
void load(detail::last_resort, ...) = delete;  // (grid, path, buffer), (path, writable array) or <T, N>(comm, path)

}  // namespace npy

using namespace npy;

}  // namespace coll
