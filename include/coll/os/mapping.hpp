// Pages that coll maps for itself.
#pragma once

#include <sys/mman.h>
#include <sys/resource.h>

#include <utility>

#include "coll/os/process.hpp"

namespace coll::detail::os {

/// A process that has as many mappings as it may have cannot even allocate memory. So coll leaves it room for more.
class mapping {
 public:
  static constexpr int read_write = PROT_READ | PROT_WRITE;

  mapping() = default;

  /// Readable and writable. `data` is null if that cannot be had.
  [[gnu::cold]] mapping(std::size_t bytes, int flags, int file = -1, int access = read_write, bool fits = has_room())
      : bytes_(bytes) {
    void* const address = fits ? mmap(nullptr, bytes, access, flags, file, 0) : MAP_FAILED;
    if (address != MAP_FAILED) data_ = static_cast<std::byte*>(address);
  }

  /// Private zeros that the system counts only once they are written, and that no core dump holds.
  static mapping unreserved(std::size_t bytes) {
    mapping made{bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, PROT_NONE};
    // Under mlockall, pages would be filled as soon as they can be used.
    if (made.data_ == nullptr || munlock(made.data_, bytes) != 0 || mprotect(made.data_, bytes, read_write) != 0)
      return {};
#ifdef __linux__
    madvise(made.data_, bytes, MADV_DONTDUMP);
#endif
    return made;
  }

  mapping(mapping&& other) noexcept : data_(std::exchange(other.data_, nullptr)), bytes_(other.bytes_) {}
  mapping& operator=(mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~mapping() {
    if (data_ != nullptr) munmap(data_, bytes_);
  }

  [[nodiscard]] std::byte* data() const { return data_; }

  /// Returns the pages from `offset` on to the system. They are zeros afterwards.
  void discard(std::size_t offset) const { madvise(data_ + offset, bytes_ - offset, MADV_DONTNEED); }

  /// Whether `ulimit -v` counts addresses, as batch systems make it.
  static bool are_addresses_limited() {
    rlimit limit{};
    return getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
  }

  /// Counting the process's mappings takes longer the more it has, so this tries to make some.
  static bool has_room() {
    constexpr std::size_t spare = 32;
    const std::size_t page = page_bytes();
    void* const trial = mmap(nullptr, spare * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool fits = trial != MAP_FAILED;
    for (std::size_t i = 1; fits && i < spare; i += 2)
      fits = mprotect(static_cast<char*>(trial) + i * page, page, PROT_READ) == 0;
    if (trial != MAP_FAILED) munmap(trial, spare * page);
    return fits;
  }

 private:
  std::byte* data_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace coll::detail::os
