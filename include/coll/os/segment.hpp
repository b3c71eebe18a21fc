// Memory that the processes of a node map together.
//
// It is a file without a name, which peers open through its maker's descriptor, so no crash can leave it behind.
#pragma once

#include <fcntl.h>
#include <sys/resource.h>

#include <cstdio>
#include <cstring>
#include <utility>

#include "coll/os/mapping.hpp"

namespace coll::detail::os {

#ifdef __linux__
inline int make_unnamed_file() { return memfd_create("coll", MFD_CLOEXEC); }
inline int allocate_pages(int file, off_t offset, off_t bytes) { return posix_fallocate(file, offset, bytes); }
#else
inline int make_unnamed_file() { return errno = ENOSYS, -1; }
inline int allocate_pages(int, off_t, off_t) { return ENOSYS; }
#endif

/// What a peer needs to open a segment. It is valid until the maker calls `seal`.
struct segment_handle {
  std::int64_t process = -1;
  std::int64_t descriptor = -1;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::size_t bytes = 0;
};

/// The functions that can fail return an `errno`, or 0.
class segment {
 public:
  segment() = default;
  segment(segment&& other) noexcept { *this = std::move(other); }
  segment& operator=(segment&& other) noexcept {
    std::swap(pages_, other.pages_);
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~segment() { seal(); }

  [[nodiscard]] int create(std::size_t bytes) {
    if (!may_write_up_to(bytes)) return EFBIG;
    handle_.descriptor = make_unnamed_file();
    struct stat status{};
    if (file() < 0 || fchmod(file(), S_IRUSR | S_IWUSR) != 0 || ftruncate(file(), static_cast<off_t>(bytes)) != 0 ||
        fstat(file(), &status) != 0)
      return errno;
    handle_ = {getpid(), file(), status.st_dev, status.st_ino, bytes};
    return map(mapping::has_room());
  }

  /// `has_room` takes a while, and so is found while the maker is at work.
  [[nodiscard]] int open(const segment_handle& handle, bool has_room) {
    char path[64];
    (void)std::snprintf(path, sizeof path, "/proc/%jd/fd/%jd", std::intmax_t{handle.process},
                        std::intmax_t{handle.descriptor});
    // In another process namespace the same numbers name some other file, which must not even be opened.
    struct stat status{};
    if (stat(path, &status) != 0) return errno == ENOENT ? ESRCH : errno;
    if (!std::cmp_equal(status.st_dev, handle.device) || status.st_ino != handle.inode) return ESRCH;
    handle_ = handle;
    handle_.descriptor = ::open(path, O_RDWR | O_CLOEXEC);
    return file() < 0 ? errno : map(has_room);
  }

  /// Allocates pages now, near the calling process, so that a shortage is an answer here and not a signal later.
  [[nodiscard]] int reserve(std::size_t offset, std::size_t bytes) const {
    if (!may_write_up_to(offset + bytes)) return EFBIG;
    return allocate_pages(file(), static_cast<off_t>(offset), static_cast<off_t>(bytes));
  }

  /// Closes the descriptor. The mapping stays.
  void seal() {
    if (file() >= 0) close(file());
    handle_.descriptor = -1;
  }

  [[nodiscard]] std::byte* data() const { return pages_.data(); }
  [[nodiscard]] const segment_handle& handle() const { return handle_; }

  static const char* explain(int error) {
    if (error == ENOSYS) return "it needs Linux";
    if (error == ENOMEM) return "it is short of memory, or of mappings (vm.max_map_count)";
    if (error == ESRCH) return "it cannot see the process that made it, as from another process namespace";
    return std::strerror(error);  // NOLINT(concurrency-mt-unsafe): it is safe for the system's own numbers
  }

  /// Past its limit on the size of files, a process gets a signal instead of an error.
  static bool may_write_up_to(std::size_t bytes) {
    rlimit limit{};
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes <= limit.rlim_cur;
  }

 private:
  [[nodiscard]] int file() const { return static_cast<int>(handle_.descriptor); }

  int map(bool has_room) {
    pages_ = {handle_.bytes, MAP_SHARED, file(), mapping::read_write, has_room};
    return pages_.data() != nullptr ? 0 : ENOMEM;
  }

  mapping pages_;
  segment_handle handle_;
};

}  // namespace coll::detail::os
