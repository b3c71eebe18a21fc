// Moves between a region and a packed copy of it, both on the device.
#pragma once

#include <atomic>

#include "coll/device/runtime.hpp"
#include "coll/memory/copy.hpp"

#if !COLL_DETAIL_IS_CUDA || defined(__CUDACC__)
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system_error.h>
#endif

namespace coll::detail::inline COLL_DETAIL_BACKEND {

enum class motion : std::uint8_t { pack, unpack, add_integers, add_floats };

/// How the device adds the elements of a type: as words of `bytes` each, or not at all if that is 0.
struct addition {
  explicit addition(const element_type& element) {
    const auto is = [&]<class... T>(T...) { return ((element.item_id == element_id<T>) || ...); };
    const auto is_complex = [&](std::string_view name, std::size_t size) {
      return element.item_id == mix(hash_text(name), size);
    };
    if (is(std::int8_t{}, std::uint8_t{})) bytes = 1;
    else if (is(std::int16_t{}, std::uint16_t{})) bytes = 2;
    else if (is(std::int32_t{}, std::uint32_t{})) bytes = 4;
    else if (is(std::int64_t{}, std::uint64_t{})) bytes = 8;
    if (bytes != 0) return;
    how = motion::add_floats;
    if (is(float{}) || is_complex("complex<float>", 8)) bytes = 4;
    else if (is(double{}) || is_complex("complex<double>", 16)) bytes = 8;
  }

  motion how = motion::add_integers;
  std::size_t bytes = 0;
};

/// The one kernel. It knows no element type, so that a file compiles it once whatever it sends.
class packing {
 public:
  /// `window` is all of the packed bytes or, with `positions`, what those count in.
  packing(motion how, const region& window, std::byte* packed, std::size_t bytes,
          const std::size_t* positions = nullptr)
      : how_(how),
        data_(window.data),
        packed_(packed),
        positions_(positions),
        first_(window.first),
        element_(window.element->size) {
    const run_layout layout{window};
    run_ = layout.run;
    ndim_ = layout.ndim;
    std::size_t bits = sizeof(std::uint64_t) | reinterpret_cast<std::uintptr_t>(data_) |
                       reinterpret_cast<std::uintptr_t>(packed) | first_ | run_ | bytes;
    for (std::size_t axis = 0; axis != ndim_; ++axis) {
      extents_[axis] = layout.extents[axis];
      strides_[axis] = layout.strides[axis];
      bits |= static_cast<std::size_t>(strides_[axis]);
    }
    if (positions != nullptr) bits |= element_;
    word_ = how == motion::pack || how == motion::unpack ? bits & (~bits + 1) : addition{*window.element}.bytes;
    words_ = bytes / larger(word_, 1);
  }

  [[nodiscard]] std::size_t words() const { return words_; }

  COLL_DETAIL_HOST_DEVICE void operator()(std::size_t word) const {
    const std::size_t at = word * word_;
    std::byte* const home = address(positions_ != nullptr ? positions_[at / element_] * element_ + at % element_ : at);
    std::byte* const to = how_ == motion::pack ? packed_ + at : home;
    const std::byte* const from = how_ == motion::pack ? home : packed_ + at;
    if (how_ == motion::add_floats) word_ == 8 ? move<double>(to, from) : move<float>(to, from);
    else if (word_ == 8) move<std::uint64_t>(to, from);
    else if (word_ == 4) move<std::uint32_t>(to, from);
    else if (word_ == 2) move<std::uint16_t>(to, from);
    else move<std::uint8_t>(to, from);
  }

 private:
  [[nodiscard]] COLL_DETAIL_HOST_DEVICE std::byte* address(std::size_t offset) const {
    std::size_t rest = (first_ + offset) / run_;
    auto place = static_cast<std::ptrdiff_t>((first_ + offset) % run_);
    for (std::size_t axis = 0; axis + 1 < ndim_; rest /= extents_[axis++])
      place += static_cast<std::ptrdiff_t>(rest % extents_[axis]) * strides_[axis];
    return data_ + place + static_cast<std::ptrdiff_t>(rest) * strides_[ndim_ - 1];
  }

  template <class Word>
  COLL_DETAIL_HOST_DEVICE void move(std::byte* to, const std::byte* from) const {
    using alias [[gnu::may_alias]] = Word;
    const Word value = *reinterpret_cast<const alias*>(from);
    const bool adds = how_ != motion::pack && how_ != motion::unpack;
    *reinterpret_cast<alias*>(to) = adds ? static_cast<Word>(*reinterpret_cast<alias*>(to) + value) : value;
  }

  motion how_;
  std::byte* data_;
  std::byte* packed_;
  const std::size_t* positions_;
  std::size_t first_;
  std::size_t element_;
  std::size_t run_;
  std::size_t ndim_;
  std::size_t word_;
  std::size_t words_;
  std::size_t extents_[max_axes]{};
  std::ptrdiff_t strides_[max_axes]{};
};

using kernel_launcher = void (*)(const packing&, device_stream);

/// Only nvcc can compile the kernel for CUDA, so its files leave it here for those of other compilers. In a program
/// without any it stays null.
inline std::atomic<kernel_launcher> launcher{nullptr};

#if !COLL_DETAIL_IS_CUDA || defined(__CUDACC__)

inline void launch_with_thrust(const packing& kernel, [[maybe_unused]] device_stream stream) {
  const thrust::counting_iterator<std::size_t> first{0};
  try {
#if COLL_DETAIL_IS_CUDA
    thrust::for_each_n(thrust::cuda::par_nosync.on(stream), first, kernel.words(), kernel);
#else
    thrust::for_each_n(thrust::device, first, kernel.words(), kernel);
#endif
  } catch (const thrust::system_error& cause) {
    throw device_error(text({"thrust::for_each_n failed: ", cause.what()}));
  }
}

inline const bool has_thrust_launcher = (launcher = &launch_with_thrust, true);

#endif

inline bool has_kernel() { return launcher.load() != nullptr; }
inline void launch(const packing& kernel, device_stream stream) { launcher.load()(kernel, stream); }

/// Without the kernel, the runtime's copies of rows do its work. They know no step that is negative, short or huge.
inline void start_moving_rows(motion how, const region& window, std::byte* packed, device_stream stream) {
  for_each_row(window, 0, window.bytes, [&](std::byte* row, std::ptrdiff_t step, std::size_t bytes, std::size_t count) {
    const bool is_pitch = step >= to_signed(bytes) && step <= INT_MAX;
    const std::size_t pitch = is_pitch ? static_cast<std::size_t>(step) : bytes;
    const std::size_t together = is_pitch ? count : 1;
    for (std::size_t done = 0; done != count; done += together, packed += together * bytes) {
      std::byte* const home = row + to_signed(done) * step;
      if (how == motion::pack) runtime::start_row_copy(packed, bytes, home, pitch, bytes, together, stream);
      else runtime::start_row_copy(home, pitch, packed, bytes, bytes, together, stream);
    }
  });
}

/// Additions need the kernel.
inline void start_moving(motion how, const region& window, std::byte* packed, device_stream stream) {
  if (window.dense && how == motion::pack) runtime::start_copy(packed, window.address(), window.bytes, stream);
  else if (window.dense && how == motion::unpack) runtime::start_copy(window.address(), packed, window.bytes, stream);
  else if (has_kernel()) launch({how, window, packed, window.bytes}, stream);
  else start_moving_rows(how, window, packed, stream);
}

}  // namespace coll::detail::inline COLL_DETAIL_BACKEND
