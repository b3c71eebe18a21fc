// A tensor whose element type and number of axes are known at run time only.
#pragma once

#include "coll/data/region.hpp"

namespace coll {
namespace detail {

/// Any pointer, and whether it points to `const`.
struct any_pointer {
  any_pointer(void* pointer) : address(pointer) {}
  any_pointer(const void* pointer) : address(const_cast<void*>(pointer)), is_const(true) {}
  any_pointer(std::nullptr_t) {}

  void* address = nullptr;
  bool is_const = false;
};

template <class... Types>
struct element_table {
  static constexpr const element_type* types[]{&element_type_of<Types>...};
};

/// An adapter specializes it with the memory space of its streams, as `type`.
template <class Stream>
struct stream_space {};

template <class Stream>
concept adapted_stream = memory_space<typename stream_space<Stream>::type>;

/// What braces around integers of any types become.
using listed_integers = std::initializer_list<any_integer>;

template <class T>
concept integer_list = integer_range<T> || std::same_as<T, listed_integers>;

}  // namespace detail

/// Elements that someone else owns, as a framework describes them. It is a buffer in every collective and message that
/// is given its output, and matches a typed buffer on another rank. Copies see the same elements.
class any_view {
 public:
  /// No elements, for a buffer that this rank does not use. It has the type of the call's other buffer.
  any_view() { value_.elements.element = &detail::element_type_of<any_element>; }

  /// Elements in row-major order. `extents` is any range of integers, and is empty for a single element. If `data`
  /// points to `const`, a call that would write throws `argument_error`.
  /// @throws argument_error for a negative extent, a size that overflows, or more than `max_axes` axes.
  template <detail::integer_list Extents = detail::listed_integers>
  any_view(detail::any_pointer data, dtype type, const Extents& extents,
           std::source_location where = std::source_location::current()) {
    const detail::call_site site{"any_view", where};
    if (type >= detail::no_dtype) site.fail({"there is no dtype number ", static_cast<int>(type)});
    detail::extent_list lengths;
    for (const detail::any_integer extent : extents) {
      if (lengths.ndim == max_axes) site.fail({"a tensor can have at most ", max_axes, " axes"});
      if (!extent.below(detail::max_size)) site.fail({"axis ", lengths.ndim, " cannot have extent ", extent});
      lengths[lengths.ndim++] = extent.magnitude();
    }
    const detail::element_type& element = *table<Extents>::types[static_cast<std::size_t>(type)];
    detail::checked_size(lengths, element.size, site);
    ndim_ = lengths.ndim;
    value_.elements = detail::describe_dense(static_cast<std::byte*>(data.address), element,
                                             ndim_ != 0 ? lengths : detail::extent_list{1, {1}});
    value_.elements.is_read_only = data.is_const;
  }

  /// Any strided layout. `strides` count elements, and `data` points at the one whose indices are all 0.
  /// @throws argument_error also unless each axis has a stride.
  template <detail::integer_list Extents = detail::listed_integers,
            detail::integer_list Strides = detail::listed_integers>
  any_view(detail::any_pointer data, dtype type, const Extents& extents, const Strides& strides,
           std::source_location where = std::source_location::current())
      : any_view(data, type, extents, where) {
    const detail::call_site site{"any_view", where};
    detail::region& elements = value_.elements;
    std::size_t axis = 0;
    for (const detail::any_integer stride : strides) {
      if (axis++ >= ndim_) continue;
      std::ptrdiff_t& step = elements.strides[axis - 1];
      std::ptrdiff_t reach = 0;
      if (__builtin_mul_overflow(stride.clamped(), elements.element->size, &step) ||
          __builtin_mul_overflow(step, elements.extents[axis - 1], &reach))
        site.fail({"axis ", axis - 1, " cannot have stride ", stride});
    }
    if (axis != ndim_) site.fail({"the number of strides is ", axis, ", but that of axes ", ndim_});
    elements.measure();
  }

  /// The same elements in the memory of the current device, for calls that are ordered after the work of `stream`. It
  /// needs `<coll/device.hpp>`.
  template <detail::adapted_stream Stream, memory_space Space = typename detail::stream_space<Stream>::type>
  [[nodiscard]] any_view on(Stream stream) const {
    any_view result = *this;
    result.value_.elements.stream = detail::space_traits<Space>::stream(Space{stream});
    result.value_.find_device = [] { return detail::space_traits<Space>::access(Space{}); };
    return result;
  }

  /// The address that it was made from.
  [[nodiscard]] const void* data() const { return value_.elements.data; }
  /// The number of elements.
  [[nodiscard]] std::size_t size() const { return value_.elements.count(); }
  /// The length of each axis.
  [[nodiscard]] std::span<const std::size_t> extents() const { return {value_.elements.extents.values.data(), ndim_}; }

 private:
  friend detail::private_access;

  /// Its parameter keeps a program that makes no view from compiling it.
  template <class, template <class...> class List = detail::element_table>
  struct table : detail::with_dtypes<List> {};

  struct description {
    /// The device is the one that is current at the call.
    [[nodiscard]] detail::region for_call() const {
      detail::region result = elements;
      if (find_device != nullptr) result.device = find_device();
      return result;
    }

    [[nodiscard]] bool is_plain(bool is_written) const {
      return elements.dense && find_device == nullptr && !(is_written && elements.is_read_only);
    }

    detail::region elements;
    detail::device_interface* (*find_device)() = nullptr;
  };

  description value_;
  std::size_t ndim_ = 1;
};

}  // namespace coll
