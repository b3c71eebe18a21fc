// Which device a rank uses, and which way its data takes.
#pragma once

#include "coll/comm/communicator.hpp"
#include "coll/device/access.hpp"

namespace coll::inline COLL_DETAIL_BACKEND {

/// Makes one of the node's devices current in this thread, by rank within the node, and returns its number. Ranks
/// share devices if there are too few. Call it before anything is allocated on a device.
/// @throws device_error if there is none; argument_error if `COLL_DEVICE_STAGING` is invalid.
inline int select_device(const communicator& comm, std::source_location where = std::source_location::current()) {
  const detail::call_site site{"select_device", where};
  detail::require_running_mpi(site);
  try {
    const int count = detail::runtime::device_count();
    if (count == 0) throw device_error("there is no device");
    detail::runtime::use_device(comm.node_rank() % count);
    (void)detail::passes_addresses(site);  // Reports a bad setting here, not in the middle of a collective.
    return comm.node_rank() % count;
  } catch (const device_error&) {
    detail::rethrow_at(site);
  }
}

/// Whether this rank gives MPI the addresses of device buffers, in the calls that go through MPI and where that is
/// safe. If not, all device data is staged through pinned memory.
/// @throws argument_error if `COLL_DEVICE_STAGING` is invalid.
[[nodiscard]] inline bool uses_cuda_aware_mpi(const communicator& comm,
                                              std::source_location where = std::source_location::current()) {
  const detail::call_site site{"uses_cuda_aware_mpi", where};
  detail::require_running_mpi(site);
  return detail::passes_addresses(site) && !detail::throws_on_timeout(comm.options());
}

/// Makes this process stage all device data even if its MPI is CUDA-aware, or lets it choose again. It overrides
/// `COLL_DEVICE_STAGING`. Ranks may differ.
inline void force_staging(bool forced = true) {
  detail::is_staging_forced = forced;
  detail::overrides_environment = true;
}

}  // namespace coll::inline COLL_DETAIL_BACKEND
