// A device, as the core knows it: a queue of work on memory that the host cannot address.
//
// A region names its device and stream, and reaches the back ends as it is. One that works on the host stages the data
// through the functions here. They only queue work; whoever hands control back to the user calls `flush_staging`.
#pragma once

#include "coll/data/dispatch.hpp"
#include "coll/data/region.hpp"

namespace coll::detail {

/// Elements of a region, by their places in row-major order. The region's first element has position 0.
using position_span = std::span<const std::size_t>;

/// Offsets are as in `region`. A read sees all earlier writes. A function that returns false has done nothing.
class device_interface {
 public:
  virtual void read(const region& from, std::size_t offset, std::size_t bytes, std::byte* to) = 0;
  /// `from` may be reused on return.
  virtual void write(const region& to, std::size_t offset, std::size_t bytes, const std::byte* from) = 0;
  /// Reads the elements at `positions` into consecutive places at `to`.
  virtual void gather(const region& from, position_span positions, std::byte* to) = 0;
  /// The reverse. No position may occur twice.
  virtual void scatter(const region& to, position_span positions, const std::byte* from) = 0;
  /// As `write`, but adds to the elements where they are.
  virtual bool add_to(const region& to, std::size_t offset, std::size_t bytes, const std::byte* from) = 0;
  /// As `scatter`, but adds to the elements where they are.
  virtual bool add_at(const region& to, position_span positions, const std::byte* from) = 0;
  /// Copies the same stretch of two streams that are both on this device.
  virtual bool copy_within(const region& from, const region& to, std::size_t offset, std::size_t bytes) = 0;
  /// Finishes all earlier work on a region, so that MPI may be given its `address()`.
  virtual bool expose_to_mpi(const region& buffer) = 0;
  /// Completes this thread's writes, and forgets whatever was read ahead.
  virtual void flush() = 0;

 protected:
  ~device_interface() = default;
};

/// The device on which this thread has work queued. Each module of a program has its own, so a back end, which may be
/// another module's code, flushes what it has staged itself.
inline thread_local device_interface* staging_device = nullptr;

inline void flush_staging() {
  if (staging_device != nullptr) dispatch(&device_interface::flush, *std::exchange(staging_device, nullptr));
}

/// The same, while another error is on its way to the user.
[[gnu::cold]] inline void flush_staging_quietly() noexcept {
  try {
    flush_staging();
  } catch (const error&) {  // NOLINT(bugprone-empty-catch): the first error tells the cause
  }
}

/// The device of a region, to queue work on.
[[gnu::noinline]] inline device_interface& staged(const region& buffer) {
  if (staging_device != buffer.device) flush_staging();
  return *(staging_device = buffer.device);
}

/// For work that is no call of the engine's: runs `work`, and leaves nothing queued however it ends.
template <class Work>
void with_staging(Work work) {
  try {
    work();
  } catch (...) {
    flush_staging_quietly();
    throw;
  }
  flush_staging();
}

/// Whether MPI may be given the address of a device's buffer. If so, the buffer is ready for it.
inline bool expose_to_mpi(const region& buffer) {
  return buffer.device != nullptr && buffer.dense && buffer.bytes != 0 &&
         dispatch(&device_interface::expose_to_mpi, staged(buffer), buffer);
}

}  // namespace coll::detail
