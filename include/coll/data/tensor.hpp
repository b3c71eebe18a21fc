// Owned elements with a shape.
#pragma once

#include <algorithm>

#include "coll/data/view.hpp"

namespace coll {

/// An element that can be made, and written to.
template <class T>
concept storable_element = element<T> && !std::is_const_v<T> && std::is_default_constructible_v<T>;

/// Owns zeroed elements in row-major order. It describes memory and has no arithmetic. Copies are deep.
template <storable_element T, any_shape Shape, memory_space Space = host_memory>
class tensor {
  static constexpr bool on_host = std::same_as<Space, host_memory>;

 public:
  using value_type = T;      ///< The elements.
  using shape_type = Shape;  ///< The extents.
  using space_type = Space;  ///< Where the elements live.

  /// Every `dyn` extent is 0.
  tensor() : tensor(Shape{}) {}

  /// @throws argument_error if the size in bytes overflows.
  explicit tensor(const Shape& extents, std::source_location where = std::source_location::current())
      : shape_(extents), storage_(detail::checked_size(extents.extents(), sizeof(T), {"tensor", where})) {}

  /// Takes the `dyn` extents, or all of them.
  template <integer... Rest>
    requires std::constructible_from<Shape, int, Rest...>
  explicit tensor(located_integer first, Rest... rest) : tensor(Shape{first, rest...}, first.where()) {}

  /// Takes all extents.
  template <integer Extent>
  explicit tensor(const std::array<Extent, Shape::ndim>& extents,
                  std::source_location where = std::source_location::current())
      : tensor(Shape{extents, where}, where) {}

  /// Takes over the elements of `other`, in the same order, under another shape.
  /// @throws argument_error if the sizes differ.
  template <any_shape Other>
  tensor(tensor<T, Other, Space>&& other, const Shape& extents,
         std::source_location where = std::source_location::current())
      : shape_(extents) {
    if (other.size() != size())
      detail::call_site{"tensor", where}.fail({"shape ", detail::shape_text(other.shape_.extents()), " cannot become ",
                                               detail::shape_text(extents.extents())});
    storage_ = std::move(other.storage_);
    other.shape_ = {};
  }

  /// Copies the elements.
  tensor(const tensor&) = default;
  /// Copies the shape and the elements.
  tensor& operator=(const tensor&) = default;
  /// Leaves `other` without elements.
  tensor(tensor&& other) noexcept : shape_(std::exchange(other.shape_, {})), storage_(std::move(other.storage_)) {}
  /// Leaves `other` with this tensor's former elements.
  tensor& operator=(tensor&& other) noexcept {
    std::swap(shape_, other.shape_);
    std::swap(storage_, other.storage_);
    return *this;
  }
  ~tensor() = default;

  /// The element at the given indices, which are not checked.
  template <integer... Index>
    requires(sizeof...(Index) == Shape::ndim && on_host)
  T& operator()(Index... index) {
    return data()[offset(index...)];
  }
  /// The same, to read.
  template <integer... Index>
    requires(sizeof...(Index) == Shape::ndim && on_host)
  const T& operator()(Index... index) const {
    return data()[offset(index...)];
  }

  /// The element at a position in row-major order, which is not checked.
  template <integer Index>
    requires on_host
  T& operator[](Index position) {
    return data()[position];
  }
  /// The same, to read.
  template <integer Index>
    requires on_host
  const T& operator[](Index position) const {
    return data()[position];
  }

  [[nodiscard]] T* data() { return storage_.data(); }               ///< The first element.
  [[nodiscard]] const T* data() const { return storage_.data(); }   ///< The same, to read.
  [[nodiscard]] std::size_t size() const { return shape_.size(); }  ///< The number of elements.
  [[nodiscard]] bool empty() const { return size() == 0; }          ///< Whether there are none.
  [[nodiscard]] const Shape& shape() const { return shape_; }       ///< The extents.

  // clang-format off
  [[nodiscard]] T* begin() requires on_host { return data(); }                     ///< In row-major order.
  [[nodiscard]] const T* begin() const requires on_host { return data(); }         ///< The same, to read.
  [[nodiscard]] T* end() requires on_host { return data() + size(); }              ///< Past the last element.
  [[nodiscard]] const T* end() const requires on_host { return data() + size(); }  ///< The same, to read.
  // clang-format on

  /// The length of an axis. Negative axes count from the last.
  template <integer Axis>
  [[nodiscard]] std::size_t extent(Axis axis, std::source_location where = std::source_location::current()) const {
    return shape_.extent(axis, where);
  }

  /// Lets a tensor stand where a view is asked for.
  template <any_shape Other>
    requires detail::shape_widens_to<Shape, Other>
  operator view<T, Other, Space>() & {
    return view<T, Shape, Space>{data(), shape_};
  }
  /// The same, to read.
  template <any_shape Other>
    requires detail::shape_widens_to<Shape, Other>
  operator view<const T, Other, Space>() const& {
    return view<const T, Shape, Space>{data(), shape_};
  }

  /// Whether shapes and elements are equal.
  friend bool operator==(const tensor& a, const tensor& b)
    requires on_host && std::equality_comparable<T>
  {
    return a.shape_ == b.shape_ && std::equal(a.begin(), a.end(), b.begin());
  }

 private:
  template <storable_element, any_shape, memory_space>
  friend class tensor;

  template <class... Index>
  [[nodiscard]] std::size_t offset(Index... index) const {
    [[maybe_unused]] std::size_t axis = 0;
    std::size_t position = 0;
    ((position = position * shape_.extents()[axis++] + static_cast<std::size_t>(index)), ...);
    return position;
  }

  Shape shape_;
  typename detail::space_traits<Space>::template storage<T> storage_;
};

}  // namespace coll
