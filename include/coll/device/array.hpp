// Copies of distributed arrays from one memory space to the other.
#pragma once

#include "coll/array/dist_array.hpp"
#include "coll/device/memory.hpp"

namespace coll {
namespace detail {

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
