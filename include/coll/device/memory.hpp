// The memory space of a device, and copies of buffers and arrays from one space to the other.
#pragma once

#include "coll/array/dist_array.hpp"
#include "coll/collective/copy.hpp"
#include "coll/data/any_view.hpp"
#include "coll/device/access.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): CUDA's names; its headers for them are slow to compile
struct __half;
struct __nv_bfloat16;
// NOLINTEND(bugprone-reserved-identifier)

namespace coll {
inline namespace COLL_DETAIL_BACKEND {

/// The memory space of the current device. Its value names the stream whose work a call comes after.
class device_memory {
 public:
  constexpr device_memory() = default;                                         ///< After the default stream's work.
  constexpr explicit device_memory(device_stream stream) : stream_(stream) {}  ///< After the work of `stream`.

  /// Null for the default stream.
  [[nodiscard]] constexpr device_stream stream() const { return stream_; }

 private:
  device_stream stream_ = nullptr;
};

}  // namespace COLL_DETAIL_BACKEND

namespace detail {

template <>
inline constexpr bool is_binary16<__half> = true;
template <>
inline constexpr bool is_bfloat16<__nv_bfloat16> = true;

inline namespace COLL_DETAIL_BACKEND {

/// Zeroed elements with value semantics. They are ready when made, so that any stream may use them.
template <class T>
class device_array {
 public:
  device_array() = default;
  explicit device_array(std::size_t size) : device_array(size * sizeof(T), nullptr) {}
  device_array(const device_array& other) : device_array(other.bytes_, other.data()) {}
  device_array(device_array&& other) noexcept : bytes_(std::exchange(other.bytes_, 0)), data_(std::move(other.data_)) {}
  device_array& operator=(device_array other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(data_, other.data_);
    return *this;
  }
  ~device_array() = default;

  [[nodiscard]] T* data() { return reinterpret_cast<T*>(data_.get()); }
  [[nodiscard]] const T* data() const { return reinterpret_cast<const T*>(data_.get()); }

 private:
  device_array(std::size_t bytes, const void* original) : bytes_(bytes) {
    if (bytes == 0) return;
    data_.reset(runtime::allocate(bytes));
    if (original != nullptr) runtime::start_copy(data_.get(), original, bytes, nullptr);
    else runtime::start_zeroing(data_.get(), bytes, nullptr);
    runtime::wait(device_stream{});
  }

  std::size_t bytes_ = 0;
  runtime::owned<std::byte*> data_;
};

}  // namespace COLL_DETAIL_BACKEND

template <>
struct space_traits<device_memory> {
  template <class T>
  using storage = device_array<T>;
  /// Not Thrust's, which only nvcc can compile: a call must return one type in all files of a program.
  template <class T>
  using vector = tensor<T, dims<1>, device_memory>;

  static device_interface* access(device_memory) { return &device_access::current(); }
  static void* stream(device_memory space) { return runtime::portable(space.stream()); }
};

template <one_of<device_stream, std::nullptr_t> Stream>
struct stream_space<Stream> {
  using type = device_memory;
};

template <class To, class T, std::size_t N, class Space>
dist_array<std::remove_const_t<T>, N, To> copied_array(const dist_array<T, N, Space>& array,
                                                       const call_site& site) try {
  using value = std::remove_const_t<T>;
  return dist_array<value, N, To>{copied(detail::described(array), kind_of<value, To>())};
} catch (const device_error&) {
  rethrow_at(site);
}

}  // namespace detail

inline namespace COLL_DETAIL_BACKEND {

/// A copy of any buffer, as a tensor of its shape on the current device.
/// @throws device_error
template <returnable_buffer B>
[[nodiscard]] tensor<element_of<B>, shape_of<B>, device_memory> to_device(
    B&& elements, std::source_location where = std::source_location::current()) {
  return detail::copied_to<device_memory>(elements, {"to_device", where});
}

/// A copy of any buffer, as a tensor of its shape on the host.
/// @throws device_error
template <returnable_buffer B>
[[nodiscard]] tensor<element_of<B>, shape_of<B>> to_host(B&& elements,
                                                         std::source_location where = std::source_location::current()) {
  return detail::copied_to<host_memory>(elements, {"to_host", where});
}

/// A copy of an array, with the same split, on the current device. No message is sent.
/// @throws device_error
template <array_element T, std::size_t N, memory_space Space>
[[nodiscard]] dist_array<std::remove_const_t<T>, N, device_memory> to_device(
    const dist_array<T, N, Space>& array, std::source_location where = std::source_location::current()) {
  return detail::copied_array<device_memory>(array, {"to_device", where});
}

/// The same, on the host.
template <array_element T, std::size_t N, memory_space Space>
[[nodiscard]] dist_array<std::remove_const_t<T>, N> to_host(
    const dist_array<T, N, Space>& array, std::source_location where = std::source_location::current()) {
  return detail::copied_array<host_memory>(array, {"to_host", where});
}

}  // namespace COLL_DETAIL_BACKEND
}  // namespace coll
