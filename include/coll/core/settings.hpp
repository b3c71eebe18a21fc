// A communicator's settings.
#pragma once

#include "coll/core/tuning_text.hpp"
#include "coll/data/path.hpp"

namespace coll::detail {

struct settings {
  [[nodiscard]] bool has_timeout() const { return timeout < no_timeout; }
  /// Then MPI and other ranks must work in memory that coll can abandon.
  [[nodiscard]] bool throws_on_timeout() const { return has_timeout() && !aborts_on_timeout; }
  /// Whether the progress thread times all requests.
  [[nodiscard]] bool guards_requests() const { return has_progress_thread && aborts_on_timeout && has_timeout(); }

  bool full_checks = false;
  bool mpi_only = false;
  double timeout = no_timeout;
  int ranks_per_node = INT_MAX;
  bool traces = false;
  bool has_progress_thread = false;
  device_path named_path = device_path::automatic;
  unsigned device_paths = 0;  ///< Those that it allows, as far as the layout of nodes does.
  tuning_list tuning{};
  bool tunings_differ = false;  ///< Then no rank's holds.
  bool aborts_on_timeout = false;
};

}  // namespace coll::detail
