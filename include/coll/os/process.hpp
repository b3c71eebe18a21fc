// What coll asks the system about processes, threads and memory.
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>  // NOLINT(modernize-deprecated-headers): kill is POSIX's
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>  // NOLINT(modernize-deprecated-headers): nanosleep is POSIX's
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>

namespace coll::detail::os {

/// A process number means something only within its namespace, so the two go together. Zeros stand for no process.
struct alignas(8) process_id {
  static process_id current() {
    // Asking takes as long as duplicating a communicator, and a process never changes its namespace.
    static const std::uint32_t known_space = [] {
      struct stat space{};
      return stat("/proc/self/ns/pid", &space) == 0 ? static_cast<std::uint32_t>(space.st_ino) : 0;
    }();
    return {known_space != 0 ? getpid() : 0, known_space};
  }

  [[nodiscard]] bool is_seen_by(process_id observer) const { return number != 0 && name_space == observer.name_space; }

  /// False wherever `observer` cannot tell.
  [[nodiscard]] bool has_died(process_id observer) const {
    return is_seen_by(observer) && kill(number, 0) != 0 && errno == ESRCH;
  }

  std::int32_t number = 0;
  std::uint32_t name_space = 0;
};

/// Never 0, and the same in all modules of a program.
inline std::uintptr_t thread_id() { return (std::uintptr_t)pthread_self(); }  // NOLINT: a number or a pointer

inline void in_forked_child(void (*action)()) { pthread_atfork(nullptr, nullptr, action); }

/// Keeps loaded the shared library that holds `address`. Returns whether there is one.
inline bool pin_library(const void* address) {
  Dl_info found{};
  if (dladdr(address, &found) != 0 && dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) != nullptr)
    return true;
  (void)dlerror();  // NOLINT(concurrency-mt-unsafe): or the program would find this error among its own
  return false;
}

inline void yield() { sched_yield(); }

inline timespec to_timespec(double seconds) {
  const auto whole = static_cast<time_t>(seconds);
  return {whole, static_cast<long>((seconds - static_cast<double>(whole)) * 1e9)};
}

inline void sleep_for(double seconds) {
  const timespec length = to_timespec(seconds);
  nanosleep(&length, nullptr);
}

inline std::size_t page_bytes() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }
inline std::size_t physical_pages() { return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)); }

/// Copies from the memory of a process. Returns an `errno`, or 0.
inline int read_process([[maybe_unused]] std::int32_t number, [[maybe_unused]] const std::byte* from,
                        [[maybe_unused]] std::size_t bytes, [[maybe_unused]] std::byte* to) {
#ifdef __linux__
  // One call copies less than 2 GiB.
  for (std::size_t done = 0; done != bytes;) {
    const iovec local{to + done, bytes - done};
    const iovec remote{const_cast<std::byte*>(from + done), bytes - done};
    const ssize_t copied = process_vm_readv(number, &local, 1, &remote, 1, 0);
    if (copied <= 0) return copied < 0 ? errno : EFAULT;
    done += static_cast<std::size_t>(copied);
  }
  return 0;
#else
  return ENOSYS;
#endif
}

/// The kernel reports what would crash the process. Where it refuses to be asked, the address passes.
inline bool host_can_read(const std::byte* address) {
  std::byte copy{};
  return read_process(getpid(), address, 1, &copy) != EFAULT;
}

}  // namespace coll::detail::os
