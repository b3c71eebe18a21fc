// Borrowed elements with a shape, strides and a memory space.
#pragma once

#include <iterator>
#include <vector>

#include "coll/data/element.hpp"
#include "coll/data/shape.hpp"

namespace coll {

/// The memory space of everything that the CPU can address.
struct host_memory {};

namespace detail {

class device_interface;

/// Zeroed elements with value semantics. Unlike `std::vector`, it holds `bool` and C arrays like any other type.
template <class T>
class host_array {
 public:
  host_array() = default;
  explicit host_array(std::size_t size) : items_(size) {
    if constexpr (needs_zeroing<T>)
      if (size != 0) std::memset(static_cast<void*>(data()), 0, size * sizeof(T));
  }

  [[nodiscard]] T* data() { return items_.empty() ? nullptr : &items_.data()->value; }
  [[nodiscard]] const T* data() const { return items_.empty() ? nullptr : &items_.data()->value; }

 private:
  struct item {
    T value;
  };
  std::vector<item> items_;
};

/// It lasts for good, and takes no room on the stack.
template <class T>
const T* zero_element() {
  static const host_array<T> zero{1};
  return zero.data();
}

/// What coll needs to know about a memory space. An adapter specializes it for its own.
template <class Space>
struct space_traits;

template <>
struct space_traits<host_memory> {
  template <class T>
  using storage = host_array<T>;
  template <class T>
  using vector = std::vector<T>;

  static device_interface* access(host_memory) { return nullptr; }
  static void* stream(host_memory) { return nullptr; }
};

}  // namespace detail

/// `host_memory`, or the `device_memory` of `<coll/device.hpp>`.
template <class T>
concept memory_space = requires(T space) { detail::space_traits<T>::access(space); };

/// Elements that someone else owns, with a shape and strides. Copies see the same elements.
template <element T, any_shape Shape, memory_space Space = host_memory>
class view {
 public:
  using element_type = T;                     ///< With its `const`, if the view is read-only.
  using value_type = std::remove_const_t<T>;  ///< Without it.
  using shape_type = Shape;                   ///< The extents.
  using space_type = Space;                   ///< Where the elements live.
  /// For each axis, the distance from one index to the next, in elements.
  using strides_type = std::array<std::ptrdiff_t, Shape::ndim>;

  /// Visits the elements in row-major order of their indices. It stays valid when the view is gone.
  class iterator;

  /// Sees nothing.
  constexpr view() = default;

  /// Elements in row-major order, without gaps.
  constexpr view(T* data, const Shape& extents) : view(data, extents, detail::row_major_strides(extents.extents())) {}

  /// Any strided layout. `data` points at the element whose indices are all 0.
  constexpr view(T* data, const Shape& extents, const strides_type& strides, Space space = {})
      : data_(data), shape_(extents), strides_(strides), space_(space) {}

  /// Adds `const`, or forgets static extents.
  template <element U, detail::shape_widens_to<Shape> Other>
    requires std::same_as<U, T> || std::same_as<const U, T>
  constexpr view(const view<U, Other, Space>& other)
      : view(other.data(), Shape{other.shape().extents()}, other.strides(), other.space()) {}

  /// The element at the given indices, which are not checked.
  template <integer... Index>
    requires(sizeof...(Index) == Shape::ndim && std::same_as<Space, host_memory>)
  constexpr T& operator()(Index... index) const {
    [[maybe_unused]] std::size_t axis = 0;
    std::ptrdiff_t offset = 0;
    ((offset += static_cast<std::ptrdiff_t>(index) * strides_[axis++]), ...);
    return data_[offset];
  }

  /// The same, for a view with one axis.
  template <integer Index>
    requires(Shape::ndim == 1 && std::same_as<Space, host_memory>)
  constexpr T& operator[](Index index) const {
    return (*this)(index);
  }

  /// In row-major order.
  [[nodiscard]] constexpr iterator begin() const
    requires std::same_as<Space, host_memory>
  {
    return {*this, 0};
  }
  /// Past the last element.
  [[nodiscard]] constexpr iterator end() const
    requires std::same_as<Space, host_memory>
  {
    return {*this, size()};
  }

  /// The element whose indices are all 0. The others follow it without gaps only in a row-major view.
  [[nodiscard]] constexpr T* data() const { return data_; }
  [[nodiscard]] constexpr std::size_t size() const { return shape_.size(); }        ///< The number of elements.
  [[nodiscard]] constexpr bool empty() const { return size() == 0; }                ///< Whether there are none.
  [[nodiscard]] constexpr const Shape& shape() const { return shape_; }             ///< The extents.
  [[nodiscard]] constexpr const strides_type& strides() const { return strides_; }  ///< The strides, in elements.
  [[nodiscard]] constexpr Space space() const { return space_; }                    ///< Where the elements live.

  /// The length of an axis. Negative axes count from the last.
  template <integer Axis>
  [[nodiscard]] constexpr std::size_t extent(Axis axis,
                                             std::source_location where = std::source_location::current()) const {
    return shape_.extent(axis, where);
  }

  /// The same device elements, for calls that are ordered after the work of `stream`.
  template <class Stream>
    requires std::constructible_from<Space, Stream>
  [[nodiscard]] constexpr view on(Stream stream) const {
    return {data_, shape_, strides_, Space(stream)};
  }

 private:
  T* data_ = nullptr;
  Shape shape_;
  strides_type strides_{};
  [[no_unique_address]] Space space_;
};

/// A forward iterator.
template <element T, any_shape Shape, memory_space Space>
class view<T, Shape, Space>::iterator {
 public:
  using iterator_category = std::forward_iterator_tag;  ///< For the standard algorithms.
  using value_type = std::remove_const_t<T>;            ///< The elements.
  using difference_type = std::ptrdiff_t;               ///< For the standard algorithms.

  /// Points at nothing.
  constexpr iterator() = default;

  constexpr T& operator*() const { return whole_.data_[offset_]; }    ///< The element.
  constexpr T* operator->() const { return whole_.data_ + offset_; }  ///< Its address.

  /// Moves on, and the last index varies fastest.
  constexpr iterator& operator++() {
    ++position_;
    for (std::size_t axis = Shape::ndim; axis-- != 0;) {
      offset_ += whole_.strides_[axis];
      if (++index_[axis] != whole_.shape_.extents()[axis]) break;
      offset_ -= whole_.strides_[axis] * detail::to_signed(std::exchange(index_[axis], 0));
    }
    return *this;
  }
  /// The same, and returns where it was.
  constexpr iterator operator++(int) {
    const iterator before = *this;
    ++*this;
    return before;
  }

  /// For two iterators of one view.
  friend constexpr bool operator==(const iterator& a, const iterator& b) { return a.position_ == b.position_; }

 private:
  friend view;

  constexpr iterator(const view& whole, std::size_t position) : whole_(whole), position_(position) {}

  view whole_;
  std::size_t position_ = 0;
  std::ptrdiff_t offset_ = 0;
  std::array<std::size_t, Shape::ndim> index_{};
};

}  // namespace coll
