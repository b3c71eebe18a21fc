// Where elements live, and the storage of a tensor on the host.
#pragma once

#include <cstddef>
#include <vector>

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
  explicit host_array(std::size_t size) : items_(size) {}

  [[nodiscard]] T* data() { return items_.empty() ? nullptr : &items_.data()->value; }
  [[nodiscard]] const T* data() const { return items_.empty() ? nullptr : &items_.data()->value; }

 private:
  struct item {
    T value;
  };
  std::vector<item> items_;
};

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

}  // namespace coll
