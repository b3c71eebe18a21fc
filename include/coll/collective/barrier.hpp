// Waits for all ranks.
#pragma once

#include "coll/collective/launch.hpp"

namespace coll {

/// Returns once every rank has called it.
inline void barrier(const communicator& comm, std::source_location where = std::source_location::current()) {
  std::byte nothing{};
  detail::run<detail::barrier_call>(comm, {{"barrier", where}}, nothing);
}

/// Starts `barrier`.
inline request<> ibarrier(const communicator& comm, std::source_location where = std::source_location::current()) {
  return detail::start<detail::barrier_call>(comm, {{"ibarrier", where}}, std::byte{});
}

}  // namespace coll
