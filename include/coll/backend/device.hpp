// The back end that keeps data on devices, as the core knows it. A device's adapter implements it.
//
// Where a communicator allows such a path, ranks vote before each transfer. A rank with host memory needs no adapter
// for that: it refuses all paths, and the transfer goes to the host's back ends.
#pragma once

#include <optional>

#include "coll/backend/backend.hpp"
#include "coll/data/path.hpp"
#include "coll/memory/device.hpp"

namespace coll::detail {

/// As bits of a set.
namespace device_paths {
inline constexpr unsigned ipc = 1;
inline constexpr unsigned nccl = 2;
inline constexpr unsigned aware_mpi = 4;  ///< A collective of MPI's on the device's addresses.
inline constexpr unsigned all = 7;
}  // namespace device_paths

/// An adapter sets it, so that new communicators can learn whether MPI may be given a device's addresses.
inline bool (*is_mpi_device_aware)() = nullptr;

/// All but `rank` is the same on all ranks.
struct device_group {
  static constexpr std::size_t most_ipc_ranks = 32;

  std::size_t rank = 0;
  std::size_t size = 0;
  unsigned paths = 0;
  bool is_named = false;  ///< Whether the user has asked for the path.
  double timeout = 0;
  std::size_t scratch_bytes = 0;
  bool regroups_reductions = false;  ///< As in `mpi::group`.
};

/// What a rank says about a transfer. All ranks learn the union of their bits.
struct ballot {
  static constexpr std::size_t words = 5;
  static constexpr std::size_t has_device_memory = 1;
  static constexpr std::size_t has_gaps = 2;  ///< Or an output that would overwrite an input.

  [[nodiscard]] bool has_one_place() const { return place != 0 && (place & negated_place) == 0; }

  std::size_t refusals = device_paths::all;
  std::size_t notes = 0;
  std::size_t longest = 0;  ///< The bytes for one peer. Their union is less than twice the most of any rank.
  std::size_t place = 0;    ///< Of a shared buffer.
  std::size_t negated_place = 0;
};

/// One direction of a message between two queues.
struct device_message {
  const region* data = nullptr;  ///< Null if there is none.
  std::size_t peer = 0;
};

/// One transfer, or one pair of messages. `needs_polling` turns false when all its work is in a stream.
class device_call : public backend {
 public:
  virtual ballot vote(const transfer& task) = 0;
  /// `words` is the union of the ranks' ballots, and then of whatever this leaves there. It returns nothing as long as
  /// it needs another such round, to set a path up. All ranks get the same answer.
  virtual std::optional<path> decide(word_list& words) = 0;

  /// The path that this end of a message can take, or `staged`.
  [[nodiscard]] virtual path path_for(const region& data, bool is_in_place) = 0;
  /// In place of `start`, where both ends have named `way`.
  virtual void start_messages(path way, device_message sent, device_message received) = 0;

  struct closer {
    void operator()(device_call* used) const noexcept { dispatch(&device_call::close, *used); }
  };

 protected:
  ~device_call() = default;

 private:
  virtual void close() noexcept = 0;
};

using device_call_pointer = std::unique_ptr<device_call, device_call::closer>;

/// A communicator's. Its calls run on the device one after another. It must live until all ranks are done with it.
class device_backend {
 public:
  /// The call comes after what the streams of the two regions hold now, or else lies in the `queue`.
  virtual device_call_pointer open(const region& in, const region& out, const queued_on* queue) = 0;
  /// Whether all its work has ended. It throws an error that has come up meanwhile.
  virtual bool is_idle() = 0;
  /// Frees the streams from waiting for other ranks. It is called until it returns true: that all its work has ended.
  virtual bool abandon() noexcept = 0;
  /// Whether the last vote has kept the data on the devices.
  [[nodiscard]] virtual bool has_taken_last_call() const = 0;
  /// Empty, or why a path that the communicator allows is not in use.
  [[nodiscard]] virtual std::string obstacle() = 0;

 protected:
  ~device_backend() = default;
};

}  // namespace coll::detail
