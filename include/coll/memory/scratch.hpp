// Memory of coll's own to pack data in.
#pragma once

#include <atomic>

#include "coll/memory/small_list.hpp"

namespace coll::detail {

/// For memory that MPI may still write to, in an operation that can be neither finished nor cancelled.
/// It stays reachable, so that leak checkers pass over it.
[[gnu::cold]] inline void keep_forever(const void* memory) {
  struct link {
    const void* memory;
    const link* next;
  };
  static std::atomic<const link*> kept{nullptr};
  auto* const added = new link{memory, nullptr};
  added->next = kept.exchange(added);
}

/// Blocks of uninitialized bytes, which serve call after call.
class scratch_pool {
 public:
  scratch_pool() = default;
  scratch_pool(scratch_pool&&) noexcept = default;
  ~scratch_pool() {
    for (const block& held : blocks_) delete[] held.data;
  }

  /// It lasts until `recycle`.
  [[gnu::noinline]] std::byte* take(std::size_t bytes) {
    if (used_ == blocks_.size()) blocks_.push_back({});
    block& next = blocks_[used_];
    if (bytes > next.capacity || next.data == nullptr) {
      delete[] std::exchange(next.data, nullptr);
      next = {new std::byte[bytes], bytes};
    }
    return blocks_[used_++].data;
  }

  void recycle() { used_ = 0; }

  /// Recycles all blocks, and frees those that do not fit in `most` bytes. Returns what is left of those.
  [[gnu::noinline]] std::size_t trim(std::size_t most) {
    recycle();
    for (block& held : blocks_)
      if (held.capacity <= most) most -= held.capacity;
      else delete[] std::exchange(held, {}).data;
    return most;
  }

  /// For a user of one block at a time.
  std::byte* retake(std::size_t bytes) { return recycle(), take(bytes); }

  [[gnu::cold]] void abandon() {
    while (used_ != 0) keep_forever(std::exchange(blocks_[--used_].data, nullptr));
  }

 private:
  struct block {
    std::byte* data;
    std::size_t capacity;
  };

  small_list<block, 2> blocks_;
  std::size_t used_ = 0;
};

}  // namespace coll::detail
