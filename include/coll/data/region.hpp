// The one description of a buffer that everything below the public templates works with.
#pragma once

#include "coll/data/buffer.hpp"
#include "coll/data/datatype.hpp"
#include "coll/data/shape.hpp"

namespace coll::detail {

class buffer_chain;

/// A buffer as a stream of bytes: those of its elements in row-major order of their indices, or a window on them.
struct region {
  // g++ would clear an aggregate with one string instruction, which takes as long as a small collective.
  region() { extents.ndim = 1; }

  std::byte* data = nullptr;  ///< Of the element whose indices are all 0.
  const element_type* element = &element_type_of<std::byte>;
  std::size_t first = 0;  ///< Where the window begins in the stream.
  std::size_t bytes = 0;
  bool dense = true;                    ///< Whether the stream lies in memory as it is, without gaps.
  bool is_read_only = false;            ///< Set only where the compiler could not refuse a write.
  const buffer_chain* chain = nullptr;  ///< Set if the stream is made of several buffers, on one device or not.
  device_interface* device = nullptr;   ///< Null on the host.
  void* stream = nullptr;               ///< The device's queue whose work comes first.
  extent_list extents;
  std::array<std::ptrdiff_t, max_axes> strides{};  ///< In bytes.

  [[nodiscard]] std::size_t count() const { return exact_quotient(bytes, element->size); }

  /// Whether `data` and the strides are addresses of the host's.
  [[nodiscard]] bool on_host() const { return chain == nullptr && device == nullptr; }
  /// Whether the host can use `address()` as it would an array.
  [[nodiscard]] bool direct() const { return dense && on_host(); }
  [[nodiscard]] std::byte* address(std::size_t offset = 0) const { return data + first + offset; }

  [[nodiscard]] region window(std::size_t offset, std::size_t length) const {
    region result = *this;
    result.first += offset;
    result.bytes = length;
    return result;
  }

  /// Keeps the indices [start, start + length) of one axis. The region must be no window.
  void narrow(std::size_t axis, std::size_t start, std::size_t length) {
    if (bytes != 0 && length != 0) data += to_signed(start) * strides[axis];
    extents[axis] = length;
    measure();
  }

  /// The same for each of the leading axes that `lengths` has.
  [[nodiscard]] region box(const std::size_t* start, extent_span lengths) const {
    region result = *this;
    for (std::size_t axis = 0; axis != lengths.size(); ++axis) {
      if (bytes != 0 && lengths[axis] != 0) result.data += to_signed(start[axis]) * strides[axis];
      result.extents[axis] = lengths[axis];
    }
    result.measure();
    return result;
  }

  /// Derives `bytes` and `dense` from the extents and strides.
  void measure() {
    bytes = element->size;
    dense = true;
    for (std::size_t axis = extents.ndim; axis-- != 0;) {
      dense = dense && (extents[axis] == 1 || strides[axis] == to_signed(bytes));
      bytes *= extents[axis];
    }
    dense = dense || bytes == 0;
  }
};

/// A single element is described as one axis of extent 1.
template <class T, class Shape, class Space>
region describe_view(const view<T, Shape, Space>& source) {
  region result;
  result.data = const_cast<std::byte*>(reinterpret_cast<const std::byte*>(source.data()));
  result.element = &element_type_of<std::remove_const_t<T>>;
  result.device = space_traits<Space>::access(source.space());
  result.stream = space_traits<Space>::stream(source.space());
  result.extents[0] = 1;
  result.extents.ndim = larger(Shape::ndim, 1);
  for (std::size_t axis = 0; axis != Shape::ndim; ++axis) {
    result.extents[axis] = source.shape().extents()[axis];
    result.strides[axis] = source.strides()[axis] * to_signed(sizeof(T));
  }
  result.measure();
  return result;
}

template <buffer B>
region describe(B& elements) {
  if constexpr (run_time_buffer<B>) return value_of(elements).for_call();
  else return detail::describe_view(detail::view_of(elements));
}

/// What the quick ways of short calls need to know of a buffer.
struct plain_elements {
  [[nodiscard]] std::size_t bytes() const { return count * element.size; }

  std::byte* data;  ///< Null unless the elements are one run of host memory, and can be used as the call wants.
  std::size_t count;
  const element_type& element;
  std::size_t ndim;
};

template <buffer B>
[[gnu::always_inline]] inline plain_elements as_plain(B& elements, [[maybe_unused]] bool is_written) {
  if constexpr (run_time_buffer<B>) {
    const region& whole = value_of(elements).elements;
    return {value_of(elements).is_plain(is_written) ? whole.data : nullptr, whole.count(), *whole.element,
            whole.extents.ndim};
  } else {
    const auto whole = detail::view_of(elements);
    bool is_plain = std::same_as<space_of<B>, host_memory>;
    std::size_t count = 1;
    for (std::size_t axis = ndim_of<B>; axis-- != 0; count *= whole.shape().extents()[axis])
      is_plain = is_plain && whole.strides()[axis] == to_signed(count);
    return {is_plain ? const_cast<std::byte*>(reinterpret_cast<const std::byte*>(whole.data())) : nullptr, count,
            element_type_of<element_of<B>>, ndim_of<B>};
  }
}

/// For one of the two buffers of a call.
template <class Other, class B>
region describe_beside(B& elements) {
  if constexpr (one_element_of<B, Other>) return detail::describe_view(view<B, shape<>>{&elements, {}});
  else return detail::describe(elements);
}

/// An `any_view` that was made without a dtype takes that of the call's other buffer.
inline void share_element_type(region& a, region& b) {
  const auto lacks_type = [](const region& one) { return one.element->id == element_type_of<any_element>.id; };
  if (lacks_type(a)) a.element = b.element;
  if (lacks_type(b)) b.element = a.element;
}

/// For coll's own data.
inline region describe_bytes(const void* data, std::size_t bytes) {
  region result;
  result.data = const_cast<std::byte*>(static_cast<const std::byte*>(data));
  result.bytes = result.extents[0] = bytes;
  result.strides[0] = 1;
  return result;
}

/// Makes a result once its shape is known. A vector takes as many elements as the shape has.
struct result_maker {
  void* result = nullptr;
  region (*make)(void* result, const extent_list& extents) = nullptr;
  device_interface* device = nullptr;  ///< On which it is to be made.
  bool is_thrusts = false;
};

inline region describe_dense(std::byte* data, const element_type& element, const extent_list& extents) {
  region result;
  result.data = data;
  result.element = &element;
  result.extents = extents;
  for (std::size_t axis = 0; axis != extents.ndim; ++axis)
    result.strides[axis] = to_signed(extents.product(axis + 1, extents.ndim) * element.size);
  result.measure();
  return result;
}

}  // namespace coll::detail
