// Everything that coll asks of a device's runtime.
#pragma once

#include <cstdlib>

#include "coll/data/mpi.hpp"
#include "coll/device/backend.hpp"

#if COLL_DETAIL_IS_CUDA
#include <cuda_runtime_api.h>

// Weak, since not every MPI has it, and under the standard ABI no header tells.
extern "C" [[gnu::weak]] int MPIX_Query_cuda_support();  // NOLINT(readability-redundant-declaration)
#endif

namespace coll::detail::inline COLL_DETAIL_BACKEND::runtime {

#if COLL_DETAIL_IS_CUDA

inline void check(cudaError_t code, const char* call) {
  if (code == cudaSuccess) return;
  (void)cudaGetLastError();  // Or the user's next check of a kernel launch would report it again.
  throw device_error(text({call, " failed: ", cudaGetErrorString(code), " (", cudaGetErrorName(code), ")"}));
}

/// The legacy default stream follows the per-thread ones too, so it is right however a file was compiled.
inline device_stream named(device_stream stream) { return stream != nullptr ? stream : cudaStreamLegacy; }

/// What a call leaves in its first parameter.
template <class T, class... Rest>
T obtain(const char* name, std::type_identity_t<cudaError_t (*)(T*, Rest...)> call, Rest... rest) {
  T result{};
  check(call(&result, rest...), name);
  return result;
}

inline int device_count() { return obtain<int>("cudaGetDeviceCount", cudaGetDeviceCount); }
inline int current_device() { return obtain<int>("cudaGetDevice", cudaGetDevice); }
inline void use_device(int device) { check(cudaSetDevice(device), "cudaSetDevice"); }

inline std::byte* allocate(std::size_t bytes) {
  return static_cast<std::byte*>(obtain<void*>("cudaMalloc", cudaMalloc, bytes));
}
/// It fails only once the runtime has ended, or after an error that has been reported.
inline void deallocate(void* memory) noexcept { (void)cudaFree(memory); }
inline std::byte* allocate_pinned(std::size_t bytes) {
  return static_cast<std::byte*>(obtain<void*>("cudaHostAlloc", cudaHostAlloc, bytes, unsigned{cudaHostAllocDefault}));
}

/// It neither waits for the default stream nor holds it up.
inline device_stream make_stream() {
  return obtain<device_stream>("cudaStreamCreateWithFlags", cudaStreamCreateWithFlags, unsigned{cudaStreamNonBlocking});
}
inline device_event make_event() {
  return obtain<device_event>("cudaEventCreateWithFlags", cudaEventCreateWithFlags, unsigned{cudaEventDisableTiming});
}
inline void record(device_event event, device_stream stream) {
  check(cudaEventRecord(event, named(stream)), "cudaEventRecord");
}
inline void order_after(device_stream stream, device_event event) {
  check(cudaStreamWaitEvent(stream, event, 0), "cudaStreamWaitEvent");
}
inline void wait(device_event event) { check(cudaEventSynchronize(event), "cudaEventSynchronize"); }
inline void wait(device_stream stream) { check(cudaStreamSynchronize(named(stream)), "cudaStreamSynchronize"); }

inline void start_copy(void* to, const void* from, std::size_t bytes, device_stream stream) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, named(stream)), "cudaMemcpyAsync");
}

/// `count` rows of `bytes` each, whose starts lie `to_pitch` and `from_pitch` apart.
inline void start_row_copy(std::byte* to, std::size_t to_pitch, const std::byte* from, std::size_t from_pitch,
                           std::size_t bytes, std::size_t count, device_stream stream) {
  check(cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, bytes, count, cudaMemcpyDefault, named(stream)),
        "cudaMemcpy2DAsync");
}

inline void start_zeroing(void* memory, std::size_t bytes, device_stream stream) {
  check(cudaMemsetAsync(memory, 0, bytes, named(stream)), "cudaMemsetAsync");
}

/// An MPI may have been built for CUDA and still run without it, so only its answer at run time counts.
inline bool mpi_takes_device_addresses() {
  if (&MPIX_Query_cuda_support == nullptr || MPIX_Query_cuda_support() != 1) return false;
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess) (void)cudaGetLastError();
  return count > 0;
}

#else

// On Thrust's CPU systems the device is the host, and all work has ended when the call that starts it returns.

inline int device_count() { return 1; }
inline int current_device() { return 0; }
inline void use_device(int) {}

inline std::byte* allocate(std::size_t bytes) {
  void* memory = nullptr;
  if (posix_memalign(&memory, 256, bytes) != 0) throw device_error(text({"cannot allocate ", bytes, " bytes"}));
  return static_cast<std::byte*>(memory);
}
inline void deallocate(void* memory) noexcept { std::free(memory); }
inline std::byte* allocate_pinned(std::size_t bytes) { return allocate(bytes); }

inline device_stream make_stream() { return nullptr; }
inline device_event make_event() { return nullptr; }
inline void record(device_event, device_stream) {}
inline void order_after(device_stream, device_event) {}
inline void wait(device_event) {}
inline void wait(device_stream) {}

inline void start_copy(void* to, const void* from, std::size_t bytes, device_stream) { std::memcpy(to, from, bytes); }

inline void start_row_copy(std::byte* to, std::size_t to_pitch, const std::byte* from, std::size_t from_pitch,
                           std::size_t bytes, std::size_t count, device_stream) {
  for (std::size_t row = 0; row != count; ++row) std::memcpy(to + row * to_pitch, from + row * from_pitch, bytes);
}

inline void start_zeroing(void* memory, std::size_t bytes, device_stream) { std::memset(memory, 0, bytes); }
inline bool mpi_takes_device_addresses() { return false; }

#endif

}  // namespace coll::detail::inline COLL_DETAIL_BACKEND::runtime
