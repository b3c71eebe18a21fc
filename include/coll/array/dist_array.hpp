// An array whose elements lie on many ranks.
#pragma once

#include <tuple>

#include "coll/array/operations.hpp"
#include "coll/data/shape.hpp"
#include "coll/memory/copy.hpp"

namespace coll {
namespace detail {

const array_state& described(const auto& array) { return private_access::state(array); }

template <class Function, class T, std::size_t... Axis>
constexpr bool gives_elements(std::index_sequence<Axis...>) {
  return std::is_invocable_r_v<T, Function&, decltype(Axis)...>;
}

/// Sets the elements of `to`, in order, to what `next()` returns.
template <class T, class Next>
void write_each(const region& to, Next next) {
  const std::size_t chunk = smaller(to.count(), divide_up(32768, sizeof(T)));
  host_array<T> storage{chunk};
  T* const values = storage.data();
  with_staging([&] {
    for (std::size_t done = 0; done != to.count();) {
      const std::size_t count = smaller(chunk, to.count() - done);
      for (std::size_t i = 0; i != count; ++i) values[i] = next();
      write(to, done * sizeof(T), count * sizeof(T), reinterpret_cast<const std::byte*>(values));
      done += count;
    }
  });
}

}  // namespace detail

/// The elements of a `dist_array`: those of a tensor, which may be `const`.
template <class T>
concept array_element = storable_element<std::remove_const_t<T>>;

/// A function that takes `N` global indices, as `std::size_t`, and returns the element there.
template <class Function, class T, std::size_t N>
concept index_function = detail::gives_elements<Function, T>(std::make_index_sequence<N>{});

/// An array with `N` axes, split along one of them into one block for each rank.
///
/// It is a handle: copies and views share the elements and keep them alive. A collective call on it throws on all
/// ranks or on none, whatever the communicator's checks, and changes nothing if it throws.
template <array_element T, std::size_t N, memory_space Space = host_memory>
  requires(N <= max_axes)
class dist_array {
  template <std::size_t M>
  using made = dist_array<std::remove_const_t<T>, M, Space>;

 public:
  using element_type = T;                     ///< With its `const`, if the array is read-only.
  using value_type = std::remove_const_t<T>;  ///< Without it.
  using shape_type = dims<N>;                 ///< The global extents.
  using space_type = Space;                   ///< Where the elements live.
  /// The one element of an array without axes lies on one rank, so a part has an axis even then.
  using local_type = view<T, dims<(N > 1 ? N : 1)>, Space>;

  /// Collective. Value-initialized elements, in blocks along an axis; of n indices, the first n mod p ranks hold one
  /// more than the others.
  /// @throws argument_error, mismatch_error
  dist_array(const communicator& comm, const per_axis<N>& extents, axis split = axis{0},
             std::source_location where = std::source_location::current())
      : dist_array(detail::new_array(comm, detail::integers_of(extents), split, kind, {"dist_array", where})) {
    detail::with_staging([&] { detail::fill(state_->local, detail::zero_element<value_type>()); });
  }

  /// The same, with `element_at(i, j, ...)` at each global index. Each rank calls it on the host, for its own part.
  template <index_function<T, N> Function>
  dist_array(const communicator& comm, const per_axis<N>& extents, Function element_at, axis split = axis{0},
             std::source_location where = std::source_location::current())
      : dist_array(detail::new_array(comm, detail::integers_of(extents), split, kind, {"dist_array", where})) {
    const std::array<std::size_t, N> first = block().start;
    const detail::extent_list lengths = state_->local.extents;
    detail::write_each<value_type>(state_->local, [&, index = first]() mutable {
      const auto value = static_cast<value_type>(std::apply(element_at, std::as_const(index)));
      for (std::size_t k = N; k-- != 0; index[k] = first[k])
        if (++index[k] != first[k] + lengths[k]) break;
      return value;
    });
  }

  dist_array(const communicator&, detail::lone_number<N>,
             axis = axis{0}) = delete;  // (comm, {an extent for each axis})

  /// The same elements, to read.
  template <std::same_as<value_type> U>
    requires std::is_const_v<T>
  dist_array(const dist_array<U, N, Space>& other) : dist_array(detail::described(other), other.local().space()) {}

  /// @cond
  template <std::same_as<detail::array_state> State>
  explicit dist_array(State state, Space space = {})
      : state_(std::make_shared<const detail::array_state>(std::move(state))), space_(space) {}
  /// @endcond

  /// Shares the elements. There is no move, so that no array is ever without a shape.
  dist_array(const dist_array&) = default;
  /// Lets this handle share the other's elements. It is refused on a temporary view, where `assign` is meant.
  dist_array& operator=(const dist_array&) & = default;
  /// Waits for no other rank.
  ~dist_array() = default;

  [[nodiscard]] const communicator& comm() const { return state_->comm; }  ///< The ranks that hold it.
  [[nodiscard]] dims<N> shape() const { return detail::to_shape<dims<N>>(layout().extents); }  ///< The global extents.
  [[nodiscard]] std::size_t size() const { return layout().size(); }      ///< The elements of all ranks.
  [[nodiscard]] bool empty() const { return size() == 0; }                ///< Whether there are none.
  [[nodiscard]] std::size_t split_axis() const { return layout().axis; }  ///< Where the parts differ.

  /// The global length of an axis. Negative axes count from the last.
  template <integer Axis>
  [[nodiscard]] std::size_t extent(Axis which, std::source_location where = std::source_location::current()) const {
    return shape().extent(which, where);
  }

  /// This rank's part, which may be empty. The view does not keep the elements alive.
  [[nodiscard]] local_type local() const {
    const detail::region& part = state_->local;
    typename local_type::strides_type strides{};
    for (std::size_t k = 0; k != strides.size(); ++k) strides[k] = part.strides[k] / detail::to_signed(sizeof(T));
    return {reinterpret_cast<T*>(part.data), detail::to_shape<typename local_type::shape_type>(part.extents), strides,
            space_};
  }

  /// Where `local()` lies in the array: add `start` to its indices to get global ones.
  [[nodiscard]] index_block<N> block() const { return block(comm().rank()); }

  /// The part of any rank.
  template <integer Rank>
  [[nodiscard]] index_block<N> block(Rank rank, std::source_location where = std::source_location::current()) const {
    const std::size_t holder = detail::to_size(detail::checked_rank(rank, comm().size(), "rank", {"block", where}));
    index_block<N> result{{}, detail::to_shape<dims<N>>(layout().part(holder)).extents()};
    if constexpr (N != 0) result.start[split_axis()] = layout().start(holder);
    return result;
  }

  /// Sets all elements of this rank's part. No message is sent.
  void fill(const value_type& value) const
    requires(!std::is_const_v<T>)
  {
    detail::with_staging([&] { detail::fill(state_->local, std::addressof(value)); });
  }

  /// Collective. Overwrites the elements with those of `source`, which has the same shape and communicator. It may be
  /// split in another way, and may overlap this array.
  template <array_element U, memory_space Other>
    requires std::same_as<std::remove_const_t<U>, T>
  void assign(const dist_array<U, N, Other>& source,
              std::source_location where = std::source_location::current()) const {
    detail::assign_elements(*state_, detail::described(source), {"assign", where});
  }

  /// A new array with the same values and the same split. No message is sent.
  [[nodiscard]] dist_array<value_type, N, Space> clone() const { return made<N>(detail::copied(*state_, kind)); }

  /// Collective. A new array with the same values, in blocks along an axis.
  [[nodiscard]] dist_array<value_type, N, Space> redistribute(
      axis along, std::source_location where = std::source_location::current()) const
    requires(N != 0)
  {
    return made<N>(detail::redistributed(*state_, along, {}, kind, {"redistribute", where}));
  }

  /// The same, where rank r gets `counts[r]` indices of that axis. All ranks pass the same counts.
  template <count_list Counts>
    requires(N != 0)
  [[nodiscard]] dist_array<value_type, N, Space> redistribute(
      axis along, const Counts& counts, std::source_location where = std::source_location::current()) const {
    return made<N>(detail::redistributed(*state_, along, counts, kind, {"redistribute", where}));
  }

  /// Collective. A new array, in blocks along axis 0, with the same elements in row-major order. One extent may be -1,
  /// and then takes what the others leave.
  template <integer... Rest>
    requires(sizeof...(Rest) < max_axes)
  [[nodiscard]] dist_array<value_type, 1 + sizeof...(Rest), Space> reshape(located_integer first, Rest... rest) const {
    const std::array<detail::any_integer, 1 + sizeof...(Rest)> extents{detail::value_of(first), rest...};
    return made<1 + sizeof...(Rest)>(detail::reshaped_array(*state_, extents, kind, {"reshape", first.where()}));
  }

  /// The same, given a `shape`.
  template <any_shape Shape>
  [[nodiscard]] dist_array<value_type, Shape::ndim, Space> reshape(
      const Shape& extents, std::source_location where = std::source_location::current()) const {
    return made<Shape::ndim>(
        detail::reshaped_array(*state_, detail::integers_of<Shape::ndim>(extents), kind, {"reshape", where}));
  }

 private:
  friend detail::private_access;

  static constexpr detail::array_kind kind = detail::kind_of<value_type, Space>();

  [[nodiscard]] const detail::array_layout& layout() const { return state_->layout; }

  std::shared_ptr<const detail::array_state> state_;
  [[no_unique_address]] Space space_;
};

namespace detail {

/// As `last_resort`, but a user's own `sum` or `at` of a tensor does not have to compete with it.
struct array_last_resort {
  template <class T, std::size_t N, class Space>
  array_last_resort(const dist_array<T, N, Space>&);
};

}  // namespace detail
}  // namespace coll
