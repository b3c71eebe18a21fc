// The one description of a buffer that everything below the public templates works with.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <utility>

#include "coll/data/buffer.hpp"
#include "coll/data/datatype.hpp"

namespace coll::detail {

/// A shape whose number of axes is known at run time only.
struct extent_list {
  std::size_t ndim = 0;
  std::array<std::size_t, max_axes> values{};

  static extent_list of(extent_span extents) {
    extent_list result{extents.size()};
    for (std::size_t axis = 0; axis != extents.size(); ++axis) result.values[axis] = extents[axis];
    return result;
  }

  std::size_t& operator[](std::size_t axis) { return values[axis]; }
  std::size_t operator[](std::size_t axis) const { return values[axis]; }
  operator extent_span() const { return {values.data(), ndim}; }

  [[nodiscard]] extent_list with(std::size_t axis, std::size_t extent) const {
    extent_list result = *this;
    result[axis] = extent;
    return result;
  }

  /// The product of the extents of the axes [first, last).
  [[nodiscard]] std::size_t product(std::size_t first, std::size_t last) const {
    std::size_t result = 1;
    for (std::size_t axis = first; axis < last; ++axis) result *= values[axis];
    return result;
  }

  friend bool operator==(const extent_list&, const extent_list&) = default;
};

struct region;

/// Elements of a region, by their places in row-major order. The region's first element has position 0.
using position_span = std::span<const std::size_t>;

/// Memory that a plain copy cannot reach: a device's, or a list of buffers. Offsets are as in `region`.
class indirect_memory {
 public:
  virtual void read(const region& from, std::size_t offset, std::size_t bytes, std::byte* to) = 0;
  /// `from` may be reused on return, but the write itself may be put off until `settle`.
  virtual void write(const region& to, std::size_t offset, std::size_t bytes, const std::byte* from) = 0;
  /// Completes all writes, and forgets whatever was read ahead.
  virtual void settle() = 0;

  /// Reads the elements at `positions` into consecutive places at `to`.
  virtual void gather(const region& from, position_span positions, std::byte* to);
  /// The reverse, and like `write` it ends with `settle`. No position may occur twice.
  virtual void scatter(const region& to, position_span positions, const std::byte* from);

  // Short cuts. One that returns false has done nothing, and the caller goes by way of the host.

  /// As `write`, but adds to the elements where they are.
  virtual bool add_to(const region& /*to*/, std::size_t /*offset*/, std::size_t /*bytes*/, const std::byte* /*from*/) {
    return false;
  }
  /// As `scatter`, but adds to the elements where they are.
  virtual bool add_at(const region& /*to*/, position_span /*positions*/, const std::byte* /*from*/) { return false; }
  /// Copies the same stretch of two streams that are both in this memory. It ends with `settle`.
  virtual bool copy_within(const region& /*from*/, const region& /*to*/, std::size_t /*offset*/,
                           std::size_t /*bytes*/) {
    return false;
  }
  /// Finishes all earlier work on a region, so that MPI may be given its `address()`.
  virtual bool lend(const region& /*buffer*/) { return false; }

 protected:
  ~indirect_memory() = default;
};

/// A buffer as a stream of bytes: those of its elements in row-major order of their indices, or a window on them.
struct region {
  // g++ would clear an aggregate with one string instruction, which takes as long as a small collective.
  region() { extents.ndim = 1; }

  std::byte* data = nullptr;  ///< Of the element whose indices are all 0.
  const element_type* element = &element_type_of<std::byte>;
  std::size_t first = 0;  ///< Where the window begins in the stream.
  std::size_t bytes = 0;
  bool dense = true;  ///< Whether the stream lies in memory as it is, without gaps.
  indirect_memory* indirect = nullptr;
  void* stream = nullptr;  ///< The device's queue whose work comes first.
  extent_list extents;
  std::array<std::ptrdiff_t, max_axes> strides{};  ///< In bytes.

  [[nodiscard]] std::size_t count() const { return exact_quotient(bytes, element->size); }

  /// Whether the host can use `address()` as it would an array.
  [[nodiscard]] bool direct() const { return dense && indirect == nullptr; }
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

/// Calls `visit(offset, bytes)` for each run of consecutive positions.
template <class Visit>
void for_each_run(position_span positions, std::size_t element_size, Visit visit) {
  for (std::size_t start = 0, end = 0; start != positions.size(); start = end) {
    for (end = start + 1; end != positions.size() && positions[end] == positions[end - 1] + 1;) ++end;
    visit(positions[start] * element_size, (end - start) * element_size);
  }
}

inline void indirect_memory::gather(const region& from, position_span positions, std::byte* to) {
  for_each_run(positions, from.element->size, [&](std::size_t offset, std::size_t bytes) {
    read(from, offset, bytes, std::exchange(to, to + bytes));
  });
}

inline void indirect_memory::scatter(const region& to, position_span positions, const std::byte* from) {
  for_each_run(positions, to.element->size, [&](std::size_t offset, std::size_t bytes) {
    write(to, offset, bytes, std::exchange(from, from + bytes));
  });
}

/// A single element is described as one axis of extent 1.
template <class T, class Shape, class Space>
region describe_view(const view<T, Shape, Space>& source) {
  region result;
  result.data = const_cast<std::byte*>(reinterpret_cast<const std::byte*>(source.data()));
  result.element = &element_type_of<std::remove_const_t<T>>;
  result.indirect = space_traits<Space>::access(source.space());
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
  return detail::describe_view(detail::view_of(elements));
}

/// For coll's own data.
inline region describe_bytes(const void* data, std::size_t bytes) {
  region result;
  result.data = const_cast<std::byte*>(static_cast<const std::byte*>(data));
  result.bytes = result.extents[0] = bytes;
  result.strides[0] = 1;
  return result;
}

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

inline void settle(const region& buffer) {
  if (buffer.indirect != nullptr) buffer.indirect->settle();
}

/// The memory that has reads or writes of this thread in flight. It enters and removes itself.
inline thread_local indirect_memory* unsettled_memory = nullptr;

/// For where control may return to the user, or pass to another thread, before the call that owns the buffers ends.
inline void settle_all() {
  if (unsettled_memory != nullptr) unsettled_memory->settle();
}

/// The same, while another error is on its way to the user.
inline void settle_all_quietly() noexcept {
  try {
    settle_all();
  } catch (const error&) {  // NOLINT(bugprone-empty-catch): the first error tells the cause
  }
}

/// Call it in a handler. A device's errors arise where the call is not known, so they get its name and place here.
[[noreturn, gnu::cold]] inline void rethrow_at(const call_site& site) {
  try {
    throw;
  } catch (const device_error& cause) {
    site.fail<device_error>({cause.what()});
  }
}

/// Whether MPI may be given the address of a device's buffer. If so, the buffer is ready for it.
inline bool lend_from_device(const region& buffer) {
  return buffer.indirect != nullptr && buffer.dense && buffer.bytes != 0 && buffer.indirect->lend(buffer);
}

}  // namespace coll::detail
