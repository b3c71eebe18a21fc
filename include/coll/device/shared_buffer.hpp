// Elements on a device that the ranks of a node reduce where they lie.
#pragma once

#include "coll/collective/allgather.hpp"
#include "coll/collective/allreduce.hpp"
#include "coll/comm/device_support.hpp"
#include "coll/comm/shared_buffer.hpp"
#include "coll/device/span.hpp"

namespace coll {
namespace detail::inline COLL_DETAIL_BACKEND {

/// Collective. All ranks get zeroed memory that all of them map, or all get null.
inline std::shared_ptr<std::byte> make_shared_device_part([[maybe_unused]] const communicator& comm,
                                                          [[maybe_unused]] std::size_t bytes,
                                                          [[maybe_unused]] std::source_location where) {
#if COLL_DETAIL_IS_CUDA
  const device_group& ranks = device_ranks_of(*state_of(comm));
  // After a timeout nothing may touch the caller's buffers, and a late rank could not be kept from it.
  if ((ranks.paths & device_paths::ipc) == 0 || ranks.size == 1 || throws_on_timeout(comm.options())) return nullptr;
  std::shared_ptr<shared_area> area;
  const auto works_everywhere = [&](callback<void()> step) {
    bool works = true;
    try {
      step();
    } catch (const device_error&) {
      works = false;
    }
    return coll::allreduce_value(comm, works, op::logical_and, where);
  };
  if (!works_everywhere([&] { area = std::make_shared<shared_area>(ranks, runtime::current_device(), bytes); }))
    return nullptr;
  std::vector<mapped_area::offer> offers(ranks.size);
  coll::allgather(comm, std::span{&area->blocks.own, 1}, offers, where);
  if (!works_everywhere([&] { area->blocks.open(offers); })) return nullptr;
  area->blocks.seal();
  return {area, area->data};
#else
  return nullptr;
#endif
}

}  // namespace detail::inline COLL_DETAIL_BACKEND

/// Owns zeroed elements on the current device, which the other ranks of a node map too where they use IPC.
///
/// Where all ranks pass the same stretch of it to `allreduce` or `reduce`, one kernel works on all their elements in
/// place. In every other use it is an ordinary device buffer. It can be moved but not copied, and may outlive the
/// communicator and MPI. Dropping it may wait for the device, as `cudaFree` does.
template <storable_element T>
class shared_buffer<T, device_memory> {
 public:
  using value_type = T;  ///< The elements.

  /// No elements.
  shared_buffer() = default;

  /// Collective. Ranks agree on the element type; `size` may differ between them.
  /// @throws argument_error on all ranks if a size is negative or overflows; mismatch_error; device_error
  template <integer Size>
  shared_buffer(const communicator& comm, Size size, std::source_location where = std::source_location::current()) try {
    (void)detail::make_shared_part(*detail::state_of(comm), detail::element_type_of<T>, size, false,
                                   {"shared_buffer on a device", where});
    size_ = static_cast<std::size_t>(size);
    shared_ = detail::make_shared_device_part(comm, size_ * sizeof(T), where);
    if (!shared_) ordinary_ = detail::device_array<T>{size_};
  } catch (const device_error&) {
    detail::rethrow_at({"shared_buffer", where});
  }

  /// Leaves `other` without elements.
  shared_buffer(shared_buffer&& other) noexcept { swap(other); }
  /// Leaves `other` without elements.
  shared_buffer& operator=(shared_buffer&& other) noexcept {
    shared_buffer{std::move(other)}.swap(*this);
    return *this;
  }
  ~shared_buffer() = default;

  /// Whether all ranks reach each other's elements, which is the same on all. They do not at one rank, with a timeout
  /// that throws, or where the communicator does not use IPC.
  [[nodiscard]] bool is_shared() const { return shared_ != nullptr; }

  /// An address on the device.
  [[nodiscard]] T* data() { return const_cast<T*>(std::as_const(*this).data()); }
  /// The same, to read.
  [[nodiscard]] const T* data() const { return shared_ ? reinterpret_cast<const T*>(shared_.get()) : ordinary_.data(); }
  [[nodiscard]] std::size_t size() const { return size_; }  ///< The number of elements.
  [[nodiscard]] bool empty() const { return size_ == 0; }   ///< Whether there are none.

 private:
  void swap(shared_buffer& other) noexcept {
    std::swap(shared_, other.shared_);
    std::swap(ordinary_, other.ordinary_);
    std::swap(size_, other.size_);
  }

  std::shared_ptr<std::byte> shared_;
  detail::device_array<T> ordinary_;
  std::size_t size_ = 0;
};

/// @cond
template <class T>
struct buffer_traits<shared_buffer<T, device_memory>> {
  template <class Buffer>
  static auto view(Buffer& elements) {
    using item = std::remove_pointer_t<decltype(elements.data())>;
    return coll::view<item, dims<1>, device_memory>{elements.data(), dims<1>{elements.size()}};
  }
};
/// @endcond

}  // namespace coll
