// Copies between a region, whatever its layout, and contiguous host memory.
#pragma once

#include "coll/memory/byte_copy.hpp"
#include "coll/memory/device.hpp"

namespace coll::detail {

/// Several buffers as one stream. It is an interface so that only programs that fuse buffers compile their copies.
class buffer_chain {
 public:
  /// The number of elements in each buffer.
  [[nodiscard]] virtual std::span<const std::size_t> lengths() const = 0;
  [[nodiscard]] virtual region buffer(std::size_t index, const element_type& element) const = 0;
  [[nodiscard]] virtual bool reaches_device() const = 0;
  /// Calls `visit` with the window of each buffer that lies in a stretch of the stream.
  virtual void for_each(std::size_t offset, std::size_t bytes, callback<void(const region&)> visit) const = 0;
  virtual void require_writable_and_apart(const element_type& element, const call_site& site) const = 0;
  virtual void read(std::size_t offset, std::size_t bytes, std::byte* to) const = 0;
  virtual void write(std::size_t offset, std::size_t bytes, const std::byte* from) const = 0;

 protected:
  ~buffer_chain() = default;
};

inline bool reaches_device(const region& buffer) {
  return buffer.device != nullptr ||
         (buffer.chain != nullptr && dispatch(&buffer_chain::reaches_device, *buffer.chain));
}

/// For a call that may have been given several buffers as one.
inline void require_parts_apart(const region& joined, const call_site& site) {
  if (joined.chain != nullptr)
    dispatch(&buffer_chain::require_writable_and_apart, *joined.chain, *joined.element, site);
}

/// A strided region with its contiguous axes merged: runs of adjacent bytes, and the axes that lead from run to run.
struct run_layout {
  explicit run_layout(const region& buffer) : run(buffer.element->size) {
    for (std::size_t axis = buffer.extents.ndim; axis-- != 0;) {
      const std::size_t extent = buffer.extents[axis];
      const std::ptrdiff_t stride = buffer.strides[axis];
      if (extent == 1) continue;
      if (ndim == 0 && stride == to_signed(run)) {
        run *= extent;
      } else if (ndim != 0 && stride == strides[ndim - 1] * to_signed(extents[ndim - 1])) {
        extents[ndim - 1] *= extent;
      } else {
        extents[ndim] = extent;
        strides[ndim++] = stride;
      }
    }
    ndim = larger(ndim, 1);
  }

  std::size_t run;
  std::size_t ndim = 0;
  std::array<std::size_t, max_axes> extents{1};  ///< The fastest axis first.
  std::array<std::ptrdiff_t, max_axes> strides{};
};

/// `count` runs of `bytes` each, `to_step` and `from_step` apart.
struct run_copy {
  std::byte* to;
  std::ptrdiff_t to_step;
  const std::byte* from;
  std::ptrdiff_t from_step;
  std::size_t bytes;
  std::size_t count;
  stores how = stores::cached;
};

/// For runs of `Width` to 2 * `Width` bytes. Two overlapping moves of a fixed size cost far less than a call.
template <std::size_t Width>
void copy_short_runs(const run_copy job) {
  const std::size_t tail = job.bytes - Width;
  for (std::ptrdiff_t i = 0; i != to_signed(job.count); ++i) {
    std::memcpy(job.to + i * job.to_step, job.from + i * job.from_step, Width);
    if (tail != 0) std::memcpy(job.to + i * job.to_step + tail, job.from + i * job.from_step + tail, Width);
  }
}

/// For single doubles, as on the last axis of a halo. With few instructions each, many cache lines are under way.
inline void copy_words(run_copy job) {
#ifndef __CUDACC__
#pragma GCC unroll 4
#endif
  for (; job.count != 0; --job.count, job.to += job.to_step, job.from += job.from_step)
    std::memcpy(job.to, job.from, 8);
}

inline void copy_runs(const run_copy& job) {
  if (job.bytes == 8) copy_words(job);
  else if (job.bytes > 64)
    for (std::ptrdiff_t i = 0; i != to_signed(job.count); ++i)
      copy_bytes(job.to + i * job.to_step, job.from + i * job.from_step, job.bytes, job.how);
  else if (job.bytes >= 32) copy_short_runs<32>(job);
  else if (job.bytes >= 16) copy_short_runs<16>(job);
  else if (job.bytes >= 8) copy_short_runs<8>(job);
  else if (job.bytes >= 4) copy_short_runs<4>(job);
  else if (job.bytes >= 2) copy_short_runs<2>(job);
  else copy_short_runs<1>(job);
}

/// Walks the bytes [offset, offset + bytes) of a strided region, calling `visit(address, step, length, count)` for each
/// row of `count` runs.
template <class Visit>
void for_each_row(const region& buffer, std::size_t offset, std::size_t bytes, Visit visit) {
  const run_layout layout{buffer};
  std::array<std::size_t, max_axes> index{};
  // A division takes longer than copying a few elements.
  const std::size_t start = buffer.first + offset;
  const std::size_t runs = start != 0 ? start / layout.run : 0;
  std::size_t skipped = start - runs * layout.run;
  std::ptrdiff_t place = 0;
  for (std::size_t axis = 0, rest = runs; rest != 0; rest /= layout.extents[axis++]) {
    index[axis] = rest % layout.extents[axis];
    place += to_signed(index[axis]) * layout.strides[axis];
  }
  while (bytes != 0) {
    const std::size_t length = smaller(layout.run - skipped, bytes);
    const std::size_t row = layout.extents[0] - index[0];
    const std::size_t count = length != layout.run ? 1 : row * length <= bytes ? row : bytes / length;
    visit(buffer.data + place + to_signed(skipped), layout.strides[0], length, count);
    bytes -= length * count;
    skipped = 0;
    index[0] += count;
    place += to_signed(count) * layout.strides[0];
    for (std::size_t axis = 0; axis + 1 < layout.ndim && index[axis] == layout.extents[axis]; ++axis) {
      place += layout.strides[axis + 1] - to_signed(index[axis]) * layout.strides[axis];
      index[axis] = 0;
      ++index[axis + 1];
    }
  }
}

[[gnu::noinline]] inline void copy_strided(const region& buffer, std::size_t offset, std::size_t bytes,
                                           std::byte* packed, bool packs, stores how) {
  for_each_row(buffer, offset, bytes, [&](std::byte* row, std::ptrdiff_t step, std::size_t length, std::size_t count) {
    copy_runs(packs ? run_copy{packed, to_signed(length), row, step, length, count, how}
                    : run_copy{row, step, packed, to_signed(length), length, count, how});
    packed += length * count;
  });
}

[[gnu::noinline]] inline void read(const region& from, std::size_t offset, std::size_t bytes, std::byte* to,
                                   stores how = stores::cached) {
  if (bytes == 0) return;
  if (from.device != nullptr) dispatch(&device_interface::read, staged(from), from, offset, bytes, to);
  else if (from.chain != nullptr) dispatch(&buffer_chain::read, *from.chain, from.first + offset, bytes, to);
  else if (!from.dense) copy_strided(from, offset, bytes, to, true, how);
  else if (from.address(offset) != to) copy_bytes(to, from.address(offset), bytes, how);
}

[[gnu::noinline]] inline void write(const region& to, std::size_t offset, std::size_t bytes, const std::byte* from,
                                    stores how = stores::cached) {
  if (bytes == 0) return;
  if (to.device != nullptr) dispatch(&device_interface::write, staged(to), to, offset, bytes, from);
  else if (to.chain != nullptr) dispatch(&buffer_chain::write, *to.chain, to.first + offset, bytes, from);
  else if (!to.dense) copy_strided(to, offset, bytes, const_cast<std::byte*>(from), false, how);
  else if (to.address(offset) != from) copy_bytes(to.address(offset), from, bytes, how);
}

/// A stretch of a stream where a kernel can read it: in place, or else in `room`.
inline const std::byte* readable(const region& from, std::size_t offset, std::size_t bytes, std::byte* room) {
  if (from.direct()) return from.address(offset);
  read(from, offset, bytes, room);
  return room;
}

/// Copies the same stretch of two streams. They are the same elements or lie apart.
inline void copy(const region& from, const region& to, std::size_t offset, std::size_t bytes,
                 stores how = stores::cached) {
  if (bytes == 0) return;
  if (from.direct()) return write(to, offset, bytes, from.address(offset), how);
  if (to.direct()) return read(from, offset, bytes, to.address(offset), how);
  std::byte bounce[32768];
  for (std::size_t done = 0; done < bytes; done += sizeof bounce) {
    read(from, offset + done, smaller(sizeof bounce, bytes - done), bounce);
    write(to, offset + done, smaller(sizeof bounce, bytes - done), bounce);
  }
}

/// The same, without a visit to the host where a device holds both.
inline void copy_nearby(const region& from, const region& to, std::size_t offset, std::size_t bytes) {
  if (from.device == nullptr || !dispatch(&device_interface::copy_within, staged(from), from, to, offset, bytes))
    copy(from, to, offset, bytes);
}

/// Sets every element of `to` to the one at `value`.
inline void fill(const region& to, const void* value) {
  const std::size_t size = to.element->size;
  std::byte pattern[16384];
  const bool repeats = size <= sizeof pattern;
  const std::size_t length = repeats ? smaller(to.bytes, round_down(sizeof pattern, size)) : size;
  const auto* const one = static_cast<const std::byte*>(value);
  if (repeats && length != 0) std::memcpy(pattern, one, size);
  for (std::size_t done = size; repeats && done < length; done *= 2)
    std::memcpy(pattern + done, pattern, smaller(done, length - done));
  for (std::size_t done = 0; done < to.bytes; done += length)
    write(to, done, smaller(length, to.bytes - done), repeats ? pattern : one);
}

}  // namespace coll::detail
