// Elements that the ranks of a node reach in each other's memory.
#pragma once

#include "coll/comm/communicator.hpp"

namespace coll {
namespace detail {

/// Collective. Either all ranks of a node get `size` zeroed elements in memory that all of them map, or all get null,
/// as they do unless they `want` it. It may outlive the communicator and MPI.
std::shared_ptr<std::byte> make_shared_part(context& comm, const element_type& element, any_integer size, bool want,
                                            const call_site& site);

}  // namespace detail

/// Owns value-initialized elements in memory that the other ranks of a node map too. Each rank has its own elements.
///
/// Collectives on its communicator read it where it lies, with no copy through coll's slots. For that, a reduction
/// needs the same stretch of it on all ranks. In every other use it is an ordinary buffer. It can be moved but not
/// copied, and may outlive the communicator and MPI. Dropping it waits for no other rank.
/// `<coll/device.hpp>` adds the same for `device_memory`.
template <storable_element T, memory_space Space = host_memory>
class shared_buffer {
 public:
  using value_type = T;  ///< The elements.

  /// No elements.
  shared_buffer() = default;

  /// Collective. Ranks agree on the element type; `size` may differ between them.
  /// @throws argument_error on all ranks if a size is negative or overflows; mismatch_error
  template <integer Size>
  shared_buffer(const communicator& comm, Size size, std::source_location where = std::source_location::current())
      // Shared memory is aligned to a page only.
      : shared_(detail::make_shared_part(*detail::state_of(comm), detail::element_type_of<T>, size, alignof(T) <= 4096,
                                         {"shared_buffer", where})),
        ordinary_(shared_ ? 0 : static_cast<std::size_t>(size)),
        size_(static_cast<std::size_t>(size)),
        is_shared_(shared_ && comm.uses_shared_memory()) {
    if constexpr (!detail::starts_as_zeros<T>)
      for (std::size_t i = 0; shared_ && i != size_; ++i) ::new (static_cast<void*>(data() + i)) T();
  }

  /// Leaves `other` without elements.
  shared_buffer(shared_buffer&& other) noexcept { swap(other); }
  /// Leaves `other` without elements.
  shared_buffer& operator=(shared_buffer&& other) noexcept {
    shared_buffer{std::move(other)}.swap(*this);
    return *this;
  }
  ~shared_buffer() = default;

  /// Whether all ranks reach each other's elements, which is the same on all. Across nodes, only those of a node do.
  /// The memory is ordinary at one rank, under `transport::mpi`, with a timeout that throws, and when shared memory is
  /// short.
  [[nodiscard]] bool is_shared() const { return is_shared_; }

  /// The first element.
  [[nodiscard]] T* data() { return const_cast<T*>(std::as_const(*this).data()); }
  /// The same, to read.
  [[nodiscard]] const T* data() const { return shared_ ? reinterpret_cast<const T*>(shared_.get()) : ordinary_.data(); }
  [[nodiscard]] std::size_t size() const { return size_; }  ///< The number of elements.
  [[nodiscard]] bool empty() const { return size_ == 0; }   ///< Whether there are none.

  [[nodiscard]] T* begin() { return data(); }                    ///< The first element.
  [[nodiscard]] const T* begin() const { return data(); }        ///< The same, to read.
  [[nodiscard]] T* end() { return data() + size_; }              ///< Past the last element.
  [[nodiscard]] const T* end() const { return data() + size_; }  ///< The same, to read.

  /// The element at a position, which is not checked.
  template <integer Index>
  T& operator[](Index position) {
    return data()[position];
  }
  /// The same, to read.
  template <integer Index>
  const T& operator[](Index position) const {
    return data()[position];
  }

 private:
  void swap(shared_buffer& other) noexcept {
    std::swap(shared_, other.shared_);
    std::swap(ordinary_, other.ordinary_);
    std::swap(size_, other.size_);
    std::swap(is_shared_, other.is_shared_);
  }

  std::shared_ptr<std::byte> shared_;
  detail::host_array<T> ordinary_;
  std::size_t size_ = 0;
  bool is_shared_ = false;
};

}  // namespace coll
