// What can be sent and received: everything that can be seen as a view.
#pragma once

#include "coll/data/tensor.hpp"
#include "coll/data/view.hpp"

namespace coll {

/// Makes a type of your own a buffer: specialize it with a static `view(b)` that returns a `coll::view`.
template <class B>
struct buffer_traits {};

class any_view;

namespace detail {

template <class B>
using bare = std::remove_cvref_t<B>;

template <class B>
concept run_time_buffer = std::same_as<bare<B>, any_view>;

/// An `any_view` is known by `describe` alone. These give it the traits of a buffer, and have no definitions.
struct any_memory {};
template <>
struct space_traits<any_memory> {
  static device_interface* access(any_memory);
};
view<any_element, dims<1>, any_memory> untyped_view();

template <class Pointer>
concept element_pointer = std::is_pointer_v<Pointer> && element<std::remove_pointer_t<Pointer>>;

template <class B>
concept has_traits = requires(B& b) { requires is_a<bare<decltype(buffer_traits<bare<B>>::view(b))>, view>; };

template <class B>
concept mdspan_like = requires(B& b) {
  typename B::extents_type;
  b.data_handle();
  b.mapping();
};

/// Only a plain accessor promises that the handle is a host address and that the elements are what it points to.
template <class B>
concept plain_mdspan =
    mdspan_like<B> && B::is_always_strided() && B::rank() <= max_axes &&
    std::same_as<typename B::data_handle_type, typename B::element_type*> &&
    std::same_as<typename B::reference, typename B::element_type&> && element<typename B::element_type> &&
    !requires { requires !B::accessor_type::is_host_accessible::value; };

template <class B>
concept eigen_like = requires(B& b) {
  B::IsVectorAtCompileTime;
  b.rowStride();
  b.colStride();
  { b.data() } -> element_pointer;
};

template <class B>
concept range_like = requires(B& b) {
  b.data();
  b.size();
};

/// Signs that `data()` and `size()` may not tell the whole layout.
template <class B>
concept may_be_strided = requires(B& b) { b.stride(0); } || requires(B& b) { b.stride(); } ||
                         requires(B& b) { b.strides(); } || requires(B& b) { b.innerStride(); };

template <class B>
concept dense_range = !may_be_strided<B> && requires(B& b) {
  { b.data() } -> element_pointer;
  { b.size() } -> integer;
};

/// A container whose `data()` wraps an address that the host cannot read.
template <class B>
concept device_container = range_like<B> && requires(B& b) { b.data().get(); };

/// One that owns its elements.
template <class B>
concept device_vector = device_container<B> && requires { typename B::allocator_type; };

/// The length of a range, if its type tells it.
template <class B>
inline constexpr std::size_t static_length = dyn;
template <class T, std::size_t N>
inline constexpr std::size_t static_length<std::array<T, N>> = N;
template <class T, std::size_t N>
inline constexpr std::size_t static_length<std::span<T, N>> = N;

template <class B>
constexpr auto range_view(B& b) {
  using extents = shape<static_length<bare<B>>>;
  return view<std::remove_pointer_t<decltype(b.data())>, extents>{
      b.data(), extents{known_extents<1>{{static_cast<std::size_t>(b.size())}}}, {1}};
}

template <class B, std::size_t... Axis>
constexpr auto mdspan_view(B& b, std::index_sequence<Axis...>) {
  using extents = shape<B::static_extent(Axis)...>;
  auto* const first = b.data_handle() + (b.size() == 0 ? 0 : b.mapping()(typename B::index_type{Axis * 0}...));
  return view<typename B::element_type, extents>{
      first,
      extents{std::array<std::size_t, sizeof...(Axis)>{static_cast<std::size_t>(b.extent(Axis))...}},
      {static_cast<std::ptrdiff_t>(b.stride(Axis))...}};
}

template <class B>
constexpr auto eigen_view(B& b) {
  using item = std::remove_pointer_t<decltype(b.data())>;
  if constexpr (B::IsVectorAtCompileTime) return view<item, dims<1>>{b.data(), dims<1>{b.size()}, {b.innerStride()}};
  else return view<item, dims<2>>{b.data(), dims<2>{b.rows(), b.cols()}, {b.rowStride(), b.colStride()}};
}

template <class B, std::size_t... Axis>
constexpr auto c_array_view(B& b, std::index_sequence<Axis...>) {
  using item = std::remove_all_extents_t<B>;
  return view<item, shape<std::extent_v<B, Axis>...>>{reinterpret_cast<item*>(&b), {}};
}

/// The view of any buffer; `void` for anything else. The order decides for types that fit several descriptions.
template <class B>
constexpr auto view_of(B& b) {
  if constexpr (run_time_buffer<B>) return untyped_view();
  else if constexpr (has_traits<B>) return buffer_traits<bare<B>>::view(b);
  else if constexpr (is_a<bare<B>, view>) return b;
  else if constexpr (is_a<bare<B>, tensor>)
    return view<std::remove_pointer_t<decltype(b.data())>, typename B::shape_type, typename B::space_type>{b.data(),
                                                                                                           b.shape()};
  else if constexpr (plain_mdspan<B>) return mdspan_view(b, std::make_index_sequence<B::rank()>{});
  else if constexpr (eigen_like<B>) return eigen_view(b);
  else if constexpr (std::is_array_v<B> && element<B> && std::rank_v<B> <= max_axes)
    return c_array_view(b, std::make_index_sequence<std::rank_v<B>>{});
  else if constexpr (dense_range<B>) return range_view(b);
  else if constexpr (element<B>) return view<B, shape<>>{&b, {}};
}

}  // namespace detail

/// Elements that can be sent: a contiguous range, a C array, one element, a view or tensor, an mdspan, an Eigen
/// matrix, an `any_view`, or a type with `buffer_traits`.
template <class B>
concept buffer = detail::is_a<decltype(detail::view_of(std::declval<B&>())), view>;

/// The `view` that `as_view` gives for a buffer.
template <buffer B>
using view_for = decltype(detail::view_of(std::declval<B&>()));

/// A buffer that can also be received into.
template <class B>
concept writable_buffer = buffer<B> && !std::is_const_v<typename view_for<B>::element_type>;

/// The type of a buffer's elements, without `const`.
template <buffer B>
using element_of = typename view_for<B>::value_type;

/// A buffer of elements of type `T`.
template <class B, class T>
concept buffer_of = buffer<B> && std::same_as<element_of<B>, T>;

/// A buffer's `shape`.
template <buffer B>
using shape_of = typename view_for<B>::shape_type;

/// A buffer's memory space.
template <buffer B>
using space_of = typename view_for<B>::space_type;

/// A buffer's number of axes: 0 for one element, and 1 for a range.
template <buffer B>
inline constexpr std::size_t ndim_of = shape_of<B>::ndim;

namespace detail {

/// A container's elements are `const` when it is, and a view's are not. Eigen's views are the exception.
template <class B>
concept acts_as_container = writable_buffer<B> && !writable_buffer<const B> && !requires { typename B::PlainObject; };

/// A type whose elements are known to die with it.
template <class B>
concept owns_elements = device_vector<B> || acts_as_container<B> || (!has_traits<B> && (element<B> || requires {
                          typename B::allocator_type;
                        } || std::same_as<B, typename B::PlainObject>));

/// An argument, as deduced by a forwarding reference, whose elements die with the call.
template <class B>
concept temporary = !std::is_reference_v<B> && owns_elements<bare<B>>;

}  // namespace detail

/// A writable buffer that outlives the call, so that a result left in it is not lost.
template <class B>
concept in_place_buffer = writable_buffer<B> && !detail::temporary<B>;

/// A typed buffer that outlives a view of it.
template <class B>
concept viewable_buffer = buffer<B> && !detail::temporary<B> && !detail::run_time_buffer<B>;

namespace detail {

/// An array or an Eigen vector that counts as one element, since the call's `Other` buffer holds such.
template <class B, class Other>
concept one_element_of = buffer_of<Other, bare<B>> && !std::same_as<element_of<B>, bare<B>> && !has_traits<bare<B>>;

template <class A, class B>
concept elements_match = buffer<A> && buffer<B> &&
                         (run_time_buffer<A> || run_time_buffer<B> || buffer_of<A, element_of<B>> ||
                          one_element_of<A, B> || one_element_of<B, A>);

}  // namespace detail

/// A buffer that can take the result of a blocking call on the input `In`. The two have one element type, or one is an
/// array and the other holds such arrays. For an `any_view`, the call checks that.
template <class B, class In>
concept output_for = in_place_buffer<B> && detail::elements_match<B, In>;

/// The same for a non-blocking call, which also takes a temporary, and hands it back.
template <class B, class In>
concept request_output_for = writable_buffer<B> && detail::elements_match<B, In>;

/// A buffer whose elements can be made, so that a call can return new ones.
template <class B>
concept returnable_buffer = buffer<B> && storable_element<element_of<B>>;

}  // namespace coll
