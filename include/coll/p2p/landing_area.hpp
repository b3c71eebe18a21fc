// Where Open MPI may put a message of unknown length.
//
// Into contiguous memory it copies a long message without the sender's help, but whole, however short the receive. So
// such a receive goes to the start of a range of addresses as long as the machine's memory. Pages cost nothing until a
// message reaches them.
#pragma once

#include <atomic>

#include "coll/os/mapping.hpp"

namespace coll::detail {

class landing_area {
 public:
  landing_area() = default;
  landing_area(const landing_area&) = delete;
  landing_area& operator=(const landing_area&) = delete;
  ~landing_area() { give_back(0); }

  /// Null if all areas are in use, or the system refuses.
  std::byte* take() {
    for (std::size_t i = 0; i != most && held_ == nullptr; ++i)
      if (!areas()[i].is_taken.exchange(true, std::memory_order_acquire)) held_ = &areas()[i];
    if (held_ == nullptr) return nullptr;
    if (held_->pages.data() == nullptr) held_->pages = os::mapping::unreserved(capacity());
    std::byte* const start = held_->pages.data();
    if (start == nullptr) give_back(0);
    return start;
  }

  /// `used` bytes may have been written. The first areas keep some pages, which later messages need not fault in.
  void give_back(std::size_t used) {
    if (held_ == nullptr) return;
    const std::size_t kept = held_ - areas() < 4 ? std::size_t{4} << 20U : std::size_t{128} << 10U;
    if (used > kept) held_->pages.discard(kept);
    std::exchange(held_, nullptr)->is_taken.store(false, std::memory_order_release);
  }

  /// For a receive that MPI may still be at.
  void abandon() { held_ = nullptr; }

  static std::size_t capacity() { return os::physical_pages() * os::page_bytes(); }

 private:
  /// With a few terabytes of memory, these take half of a process's addresses.
  static constexpr std::size_t most = 32;

  struct area {
    std::atomic<bool> is_taken{false};
    os::mapping pages;
  };

  /// Never destroyed, since MPI may end after static destructors have run.
  static area* areas() {
    static area* const all = new area[most];
    return all;
  }

  area* held_ = nullptr;
};

}  // namespace coll::detail
