// Chooses between CUDA and Thrust's CPU systems. The choice is part of every name, so one program may hold both.
#pragma once

#if defined(THRUST_DEVICE_SYSTEM) || defined(__CUDACC__)
#include <thrust/detail/config.h>
#endif

#if defined(THRUST_DEVICE_SYSTEM) && THRUST_DEVICE_SYSTEM != THRUST_DEVICE_SYSTEM_CUDA
#define COLL_DETAIL_IS_CUDA 0
#define COLL_DETAIL_BACKEND cpu_backend
#else
#define COLL_DETAIL_IS_CUDA 1
#define COLL_DETAIL_BACKEND cuda_backend
#endif

#ifdef __CUDACC__
#define COLL_DETAIL_HOST_DEVICE __host__ __device__
#else
#define COLL_DETAIL_HOST_DEVICE
#endif

// CUDA's own declarations, which spare Thrust's CPU systems its headers.
struct CUstream_st;
struct CUevent_st;

namespace coll {

/// `cudaStream_t`. Thrust's CPU systems have no streams, and ignore it.
using device_stream = CUstream_st*;

namespace detail {
using device_event = CUevent_st*;
}  // namespace detail

}  // namespace coll
