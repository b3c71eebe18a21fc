// How the transports reach memory that is no plain host memory, and when its copies are complete.
#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "coll/data/dispatch.hpp"
#include "coll/data/region.hpp"

namespace coll::detail {

/// Elements of a region, by their places in row-major order. The region's first element has position 0.
using position_span = std::span<const std::size_t>;

/// Calls `visit(offset, bytes)` for each run of consecutive positions.
template <class Visit>
void for_each_run(position_span positions, std::size_t element_size, Visit visit) {
  for (std::size_t start = 0, end = 0; start != positions.size(); start = end) {
    for (end = start + 1; end != positions.size() && positions[end] == positions[end - 1] + 1;) ++end;
    visit(positions[start] * element_size, (end - start) * element_size);
  }
}

/// Memory that a plain copy cannot reach: a device's, or a list of buffers. Offsets are as in `region`.
class indirect_memory {
 public:
  virtual void read(const region& from, std::size_t offset, std::size_t bytes, std::byte* to) = 0;
  /// `from` may be reused on return, but the write itself may be put off until `settle`.
  virtual void write(const region& to, std::size_t offset, std::size_t bytes, const std::byte* from) = 0;
  /// Completes all writes, and forgets whatever was read ahead.
  virtual void settle() = 0;

  /// Reads the elements at `positions` into consecutive places at `to`.
  virtual void gather(const region& from, position_span positions, std::byte* to) {
    for_each_run(positions, from.element->size, [&](std::size_t offset, std::size_t bytes) {
      read(from, offset, bytes, std::exchange(to, to + bytes));
    });
  }
  /// The reverse, and like `write` it ends with `settle`. No position may occur twice.
  virtual void scatter(const region& to, position_span positions, const std::byte* from) {
    for_each_run(positions, to.element->size, [&](std::size_t offset, std::size_t bytes) {
      write(to, offset, bytes, std::exchange(from, from + bytes));
    });
  }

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

inline void settle(const region& buffer) {
  if (buffer.indirect != nullptr) dispatch(&indirect_memory::settle, *buffer.indirect);
}

/// The memory that has reads or writes of this thread in flight. It enters and removes itself.
inline thread_local indirect_memory* unsettled_memory = nullptr;

/// For where control may return to the user, or pass to another thread, before the call that owns the buffers ends.
inline void settle_all() {
  if (unsettled_memory != nullptr) dispatch(&indirect_memory::settle, *unsettled_memory);
}

/// The same, while another error is on its way to the user.
inline void settle_all_quietly() noexcept {
  try {
    settle_all();
  } catch (const error&) {  // NOLINT(bugprone-empty-catch): the first error tells the cause
  }
}

/// Whether MPI may be given the address of a device's buffer. If so, the buffer is ready for it.
inline bool lend_from_device(const region& buffer) {
  return buffer.indirect != nullptr && buffer.dense && buffer.bytes != 0 &&
         dispatch(&indirect_memory::lend, *buffer.indirect, buffer);
}

/// Leaves no copy to or from a device in flight, should a user's callable throw.
struct settle_on_exit {
  settle_on_exit() = default;
  settle_on_exit(const settle_on_exit&) = delete;
  settle_on_exit& operator=(const settle_on_exit&) = delete;
  ~settle_on_exit() { settle_all_quietly(); }
};

}  // namespace coll::detail
