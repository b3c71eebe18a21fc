// Files that are held open, and the replacement of one by another in a single step.
#pragma once

#include <sys/syscall.h>

#include <atomic>
#include <climits>
#include <string>

#include "coll/data/dispatch.hpp"
#include "coll/data/hash.hpp"
#include "coll/os/segment.hpp"

namespace coll::detail::os {

/// In this header, the functions that can fail return an `errno`, or 0.
inline int error_of(int result) { return result >= 0 ? 0 : errno; }

/// With its slash, so that a name can follow.
inline std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

/// Unlike `realpath`, it follows a link to a file that has yet to be made.
inline int follow_links(std::string& path) {
  for (int links = 0; links != 40; ++links) {
    char next[PATH_MAX]{};
    if (readlink(path.c_str(), next, sizeof next - 1) < 0) return errno == EINVAL || errno == ENOENT ? 0 : errno;
    path = next[0] == '/' ? next : folder_of(path) + next;
  }
  return ELOOP;
}

/// Stands for the `errno` that a device, a pipe or a socket would deserve.
inline constexpr int not_regular = -1;

inline int require_regular(const struct stat& status) {
  return S_ISREG(status.st_mode) ? 0 : S_ISDIR(status.st_mode) ? EISDIR : not_regular;
}

inline const char* file_error_text(int error) {
  return error == not_regular ? "Not a regular file" : std::strerror(error);  // NOLINT(concurrency-mt-unsafe)
}

class open_file {
 public:
  open_file() = default;
  open_file(const open_file&) = delete;
  open_file& operator=(const open_file&) = delete;
  ~open_file() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  /// It does not wait for the other end of a pipe.
  [[nodiscard]] int open(const std::string& path, int flags, mode_t mode = 0) {
    descriptor_ = ::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, mode);
    if (descriptor_ < 0 || fstat(descriptor_, &status_) != 0) return errno;
    return (flags & O_DIRECTORY) != 0 ? 0 : require_regular(status_);
  }

  [[nodiscard]] bool lies_at(const std::string& path) const {
    struct stat now{};
    return stat(path.c_str(), &now) == 0 && now.st_dev == status_.st_dev && now.st_ino == status_.st_ino;
  }

  /// A short path of plain letters that leads to it.
  [[nodiscard]] std::string alias() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

  /// Some file systems have nothing to sync, and say so.
  [[nodiscard]] int sync() const { return fsync(descriptor_) == 0 || errno == EINVAL ? 0 : errno; }

  /// For a folder. It does without <dirent.h>, which would take the name DIR from programs.
  void for_each_name([[maybe_unused]] callback<void(const char*)> visit) const {
#ifdef __linux__
    alignas(8) char entries[8192];
    for (long bytes = 0; (bytes = syscall(SYS_getdents64, descriptor_, entries, sizeof entries)) > 0;)
      for (std::uint16_t at = 0, length = 0; at != bytes; at += length) {
        // An entry is two words, its length, a type and its name.
        std::memcpy(&length, entries + at + 16, sizeof length);
        visit(entries + at + 19);
      }
#endif
  }

  /// As far as this user and the file system allow.
  void take_rights_of([[maybe_unused]] const std::string& path, const struct stat& other) const {
    [[maybe_unused]] const bool has_group = fchown(descriptor_, other.st_uid, other.st_gid) == 0 ||
                                            fchown(descriptor_, static_cast<uid_t>(-1), other.st_gid) == 0;
#ifdef __linux__
    // With an access control list, the group's bits are its mask. The folder may have given this file a list too.
    constexpr const char* name = "system.posix_acl_access";
    std::string list(std::size_t{1} << 16U, '\0');
    const long bytes = syscall(SYS_getxattr, path.c_str(), name, list.data(), list.size());
    bytes > 0 ? syscall(SYS_fsetxattr, descriptor_, name, list.data(), bytes, 0)
              : syscall(SYS_fremovexattr, descriptor_, name);
#endif
    fchmod(descriptor_, other.st_mode & 0777U);
  }

 private:
  int descriptor_ = -1;
  struct stat status_{};
};

/// A new file beside the one that it is to replace. Unless it has done so, it is removed in the end.
///
/// Its name tells who made it, so that what a crash leaves can be told from what another job is writing. A lock on it
/// would tell that too, but on NFS it would stop MPI, which takes its own.
class replacement {
 public:
  replacement() = default;
  replacement(const replacement&) = delete;
  replacement& operator=(const replacement&) = delete;
  ~replacement() {
    if (!path_.empty()) unlink(path_.c_str());
  }

  [[nodiscard]] int create(const std::string& target) {
    int error = follow_links(target_ = target);
    const bool exists = error == 0 && stat(target_.c_str(), &old_) == 0;
    if (exists) error = require_regular(old_);
    // A rename would not ask.
    if (exists && error == 0) error = error_of(faccessat(AT_FDCWD, target_.c_str(), W_OK, AT_EACCESS));
    if (error != 0) return error;
    remove_leftovers();
    static std::atomic<unsigned> made{0};
    std::string path;
    do {
      char name[64];
      (void)std::snprintf(name, sizeof name, "coll-save-%016jx-%d-%u.tmp", host(), int{getpid()}, made++);
      path = folder_of(target_) + name;
      error = file_.open(path, O_RDWR | O_CREAT | O_EXCL, exists ? 0600 : 0666);
    } while (error == EEXIST);
    if (error == 0) path_ = path;
    return error;
  }

  [[nodiscard]] const std::string& path() const { return path_; }

  /// For when all writers have synced and closed the file.
  [[nodiscard]] int commit() {
    if (S_ISREG(old_.st_mode)) file_.take_rights_of(target_, old_);
    int error = file_.sync();
    if (error == 0) error = error_of(std::rename(path_.c_str(), target_.c_str()));
    if (error == 0) path_.clear();
    return error;
  }

  /// Makes the rename last, in a folder that this user may read.
  [[nodiscard]] int sync_folder() const {
    open_file folder;
    return folder.open(folder_of(target_), O_RDONLY | O_DIRECTORY) == 0 ? folder.sync() : 0;
  }

 private:
  /// Where a process number means the same.
  static std::uintmax_t host() {
    char name[256]{};
    gethostname(name, sizeof name - 1);
    return mix(hash_text(name), process_id::current().name_space);
  }

  /// Those of dead processes of this host, and any that nobody has written to for a day.
  void remove_leftovers() const {
    const std::string folder = folder_of(target_);
    open_file listing;
    if (listing.open(folder, O_RDONLY | O_DIRECTORY) != 0) return;
    listing.for_each_name([&](const char* name) {
      std::uintmax_t place = 0;
      process_id maker = process_id::current();
      int end = 0;
      struct stat status{};
      (void)std::sscanf(name, "coll-save-%16jx-%9d-%*10u.tmp%n", &place, &maker.number, &end);
      if (end == 0 || name[end] != '\0' || lstat((folder + name).c_str(), &status) != 0) return;
      if ((place == host() && maker.has_died(process_id::current())) || time(nullptr) - status.st_mtime > 24 * 3600)
        unlink((folder + name).c_str());
    });
  }

  std::string target_;
  std::string path_;
  struct stat old_{};
  open_file file_;
};

}  // namespace coll::detail::os
