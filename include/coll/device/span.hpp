// The buffers of a device: a span, Thrust's vectors, and mdspans that the host cannot read.
#pragma once

#include "coll/data/as_view.hpp"
#include "coll/device/memory.hpp"

namespace coll {
namespace detail {

// Known by their interfaces, so that a file needs Thrust's headers only if it uses Thrust.
template <class Pointer>
concept thrust_pointer = requires(Pointer& pointer) {
  typename Pointer::raw_pointer;
  { pointer.get() } -> element_pointer;
};

template <class V>
concept thrust_vector = device_vector<V> && requires(V& vector) {
  { vector.data() } -> thrust_pointer;
};

template <class M>
concept device_mdspan =
    mdspan_like<M> && M::is_always_strided() && M::rank() <= max_axes &&
    std::same_as<typename M::data_handle_type, typename M::element_type*> && element<typename M::element_type> &&
    M::accessor_type::is_device_accessible::value && !M::accessor_type::is_host_accessible::value;

}  // namespace detail

inline namespace COLL_DETAIL_BACKEND {

/// A buffer on the device.
template <class B>
concept device_buffer = buffer<B> && std::same_as<space_of<B>, device_memory>;

/// Contiguous elements on the device that someone else owns. Copies see the same elements.
template <element T>
class device_span {
 public:
  using element_type = T;                     ///< With its `const`, if the span is read-only.
  using value_type = std::remove_const_t<T>;  ///< Without it.

  /// Sees nothing.
  constexpr device_span() = default;

  /// @throws argument_error if `size` is negative, or the size in bytes overflows.
  device_span(T* data, located_integer size) : data_(data), size_(checked(size)) {}

  /// The same, from one of Thrust's pointers.
  template <detail::thrust_pointer Pointer>
    requires detail::one_of<typename Pointer::raw_pointer, T*, value_type*>
  device_span(Pointer data, located_integer size) : device_span(data.get(), size) {}

  /// All of a Thrust vector, a device tensor, or another span; a device view without gaps too.
  /// @throws argument_error for a view with gaps.
  template <viewable_buffer B>
    requires device_buffer<B> && detail::one_of<typename view_for<B>::element_type, T, value_type>
  device_span(B&& elements,  // NOLINT(bugprone-forwarding-reference-overload): it copies a span just as well
              std::source_location where = std::source_location::current()) {
    const auto seen = detail::view_of(elements);
    if (!detail::is_row_major(seen))
      detail::call_site{"device_span", where}.fail({"a span cannot see a view with gaps, or in another order"});
    data_ = seen.data();
    size_ = seen.size();
    space_ = seen.space();
  }

  /// The same elements, for calls that are ordered after the work of `stream`.
  [[nodiscard]] constexpr device_span on(device_stream stream) const {
    device_span result = *this;
    result.space_ = device_memory{stream};
    return result;
  }

  [[nodiscard]] constexpr T* data() const { return data_; }                         ///< An address on the device.
  [[nodiscard]] constexpr std::size_t size() const { return size_; }                ///< The number of elements.
  [[nodiscard]] constexpr bool empty() const { return size_ == 0; }                 ///< Whether there are none.
  [[nodiscard]] constexpr device_stream stream() const { return space_.stream(); }  ///< Null for the default one.

 private:
  static std::size_t checked(located_integer size) {
    const detail::call_site site{"device_span", size.where()};
    const detail::any_integer count = detail::value_of(size);
    if (count.negative()) site.fail({"the size is ", count, ", but cannot be negative"});
    return detail::checked_size(detail::extent_list{1, {count.magnitude()}}, sizeof(T), site);
  }

  T* data_ = nullptr;
  std::size_t size_ = 0;
  device_memory space_;
};

/// Takes the pointer's elements.
template <class T, integer Size>
device_span(T*, Size) -> device_span<T>;

/// Takes the pointer's elements.
template <detail::thrust_pointer Pointer, integer Size>
device_span(Pointer, Size) -> device_span<std::remove_pointer_t<typename Pointer::raw_pointer>>;

/// Takes the buffer's elements.
template <device_buffer B>
device_span(B&&) -> device_span<typename view_for<B>::element_type>;

}  // namespace COLL_DETAIL_BACKEND

/// @cond
template <class T>
struct buffer_traits<device_span<T>> {
  static coll::view<T, dims<1>, device_memory> view(const device_span<T>& span) {
    return {span.data(), dims<1>{span.size()}, {1}, device_memory{span.stream()}};
  }
};

template <detail::thrust_vector V>
struct buffer_traits<V> {
  template <class Vector>
  static auto view(Vector& vector) {
    using item = std::remove_pointer_t<decltype(vector.data().get())>;
    return coll::view<item, dims<1>, device_memory>{vector.data().get(), dims<1>{vector.size()}};
  }
};

template <detail::device_mdspan M>
struct buffer_traits<M> {
  static auto view(const M& span) {
    const auto seen = detail::mdspan_view(span, std::make_index_sequence<M::rank()>{});
    return coll::view<typename M::element_type, typename decltype(seen)::shape_type, device_memory>{
        seen.data(), seen.shape(), seen.strides()};
  }
};
/// @endcond

}  // namespace coll
