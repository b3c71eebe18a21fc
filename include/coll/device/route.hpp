// What the paths that keep data on the devices have in common.
#pragma once

#include "coll/backend/in_place.hpp"
#include "coll/device/folding.hpp"
#include "coll/device/packing.hpp"

namespace coll::detail::inline COLL_DETAIL_BACKEND {

/// A transfer as one rank sees it: what it has for each peer, and what it gets from each.
struct flows {
  [[nodiscard]] transfer_kind kind() const { return task->kind->id; }
  [[nodiscard]] bool folds() const { return kind() == transfer_kind::fold || kind() == transfer_kind::reduce_scatter; }
  /// Whether all peers that get anything from this rank get the same.
  [[nodiscard]] bool has_one_input() const {
    return kind() == transfer_kind::broadcast || kind() == transfer_kind::gather || kind() == transfer_kind::fold;
  }

  /// For `has_one_input`.
  [[nodiscard]] region input() const {
    if (kind() == transfer_kind::broadcast) return rank == task->root ? task->in.whole() : region{};
    return rank != task->root || !stays(rank) ? task->in.whole() : region{};
  }

  [[nodiscard]] region sent_to(std::size_t peer) const {
    if (kind() == transfer_kind::broadcast) return peer != rank ? input() : region{};
    if (stays(peer)) return {};
    if (has_one_input()) return task->plays_root(peer) ? input() : region{};
    return task->plays_root(rank) ? task->in[peer] : region{};
  }

  /// For a transfer that does not fold.
  [[nodiscard]] region received_from(std::size_t peer) const {
    if (kind() == transfer_kind::broadcast) return peer == task->root && peer != rank ? task->in.whole() : region{};
    if (stays(peer)) return {};
    if (kind() == transfer_kind::scatter) return peer == task->root ? task->out.whole() : region{};
    return task->plays_root(rank) ? task->out[peer] : region{};
  }

  /// For one that does.
  [[nodiscard]] std::size_t contributors() const { return task->contributors(rank, size); }
  [[nodiscard]] region result() const { return contributors() != 0 ? task->out.whole() : region{}; }

  /// Whether it is this rank, and its own part need not move.
  [[nodiscard]] bool stays(std::size_t peer) const { return peer == rank && !folds() && is_in_place(*task, rank); }

  /// Whether what comes from `peer` could overwrite what has not left for it yet.
  [[nodiscard]] bool overwrites_input(std::size_t peer) const {
    return kind() == transfer_kind::alltoall && peer != rank && is_in_place(*task, peer);
  }

  const transfer* task = nullptr;
  std::size_t rank = 0;
  std::size_t size = 0;
};

/// What is left of a region from `offset` on, up to `most` bytes.
inline region piece_of(const region& whole, std::size_t offset, std::size_t most) {
  return whole.window(smaller(offset, whole.bytes), piece_length(whole.bytes, offset, most));
}

/// A transfer, or else two messages, on their way into a stream.
struct route_job {
  flows data{};
  ballot agreed{};
  bool is_queued = false;
  device_stream stream = nullptr;
  device_message sent{};
  device_message received{};
  cursor at{};
};

/// One thread at a time calls it, with its device current.
class route {
 public:
  enum class readiness : std::uint8_t { unknown, ready, unusable };

  route() = default;
  route(const route&) = delete;
  route& operator=(const route&) = delete;
  virtual ~route() = default;

  /// Of this rank alone.
  [[nodiscard]] virtual bool takes(const flows& data) const = 0;
  [[nodiscard]] virtual bool takes_message(const region&, bool /*is_in_place*/) const { return true; }
  /// One round of it. `words` holds the union of what ranks left there in the last. Until `state` is known, it fills
  /// them in for the next.
  virtual void set_up(word_list& words) = 0;
  /// From facts that all ranks share.
  [[nodiscard]] virtual bool beats_staging(const route_job&) const { return true; }
  /// It is done when all work is in the stream.
  virtual progress advance(route_job& job) = 0;
  /// Throws an error of work that is under way.
  virtual void check() {}
  /// It is called again and again, until the streams have run dry.
  virtual void release_streams() = 0;

  void give_up(const char* why = "it could not be set up on another rank") {
    state = readiness::unusable;
    if (obstacle.empty()) obstacle = why;
  }

  readiness state = readiness::unknown;
  std::string obstacle;  ///< Why it is unusable.

 protected:
  /// Runs a step of the setup. Returns 0, or if it fails, a word that tells the other ranks so.
  template <class Step>
  std::size_t attempt(Step step) try {
    return step(), 0;
  } catch (const device_error& cause) {
    obstacle = cause.what();
    return 1;
  }
};

/// The header for NCCL sets it.
inline std::atomic<std::unique_ptr<route> (*)(const device_group&, int)> make_nccl_route{nullptr};

}  // namespace coll::detail::inline COLL_DETAIL_BACKEND
