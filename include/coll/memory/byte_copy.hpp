// Copies of contiguous bytes, tuned for chunks that pass between cores.
//
// Such a copy mostly waits for cache lines. The fewer instructions a line takes, the more lines are under way at once.
#pragma once

#include "coll/data/integer.hpp"
#include "coll/data/lanes.hpp"

namespace coll::detail {

inline constexpr std::size_t cache_line = 64;

/// A streaming store goes straight to memory, without first fetching its line from whoever holds it.
enum class stores : bool { cached, streaming };

#ifdef __x86_64__
struct line_registers {
  using half = lanes<char, cache_line / 2>;

  [[gnu::always_inline]] explicit line_registers(const std::byte* from) {
    std::memcpy(&low, from, sizeof low);
    std::memcpy(&high, from + sizeof low, sizeof high);
  }

  [[gnu::always_inline]] void store(std::byte* to) const {
    std::memcpy(to, &low, sizeof low);
    std::memcpy(to + sizeof low, &high, sizeof high);
    __asm__("");  // Keeps a loop from being turned back into a call of memcpy.
  }

  half low;
  half high;
};

[[gnu::target("avx2,f16c,prfchw")]] inline void copy_by_lines(std::byte* to, const std::byte* from, std::size_t bytes,
                                                              stores how) {
  constexpr std::size_t worth_a_fence = 4096;
  const std::size_t last = bytes - cache_line;
  std::size_t at = (0 - reinterpret_cast<std::uintptr_t>(to)) % cache_line;
  if (at != 0) line_registers{from}.store(to);
  if (how == stores::streaming && bytes >= worth_a_fence) {
    for (; at <= last; at += cache_line) {
      const line_registers line{from + at};
      auto* const halves = reinterpret_cast<line_registers::half*>(to + at);
      __asm__("vmovntdq {%2, %0|%0, %2}\n\tvmovntdq {%3, %1|%1, %3}"
              : "=m"(halves[0]), "=m"(halves[1])
              : "x"(line.low), "x"(line.high));
    }
    __asm__ volatile("sfence" ::: "memory");  // A release store does not order streaming stores.
  }
  // The processor's own prefetcher stops at each page. Past the end, this one would take lines from their users.
  for (constexpr std::size_t ahead = 1024; at + ahead <= last; at += cache_line) {
    __builtin_prefetch(from + at + ahead);
    __builtin_prefetch(to + at + ahead, 1);
    line_registers{from + at}.store(to + at);
  }
  for (; at <= last; at += cache_line) line_registers{from + at}.store(to + at);
  if (at != bytes) line_registers{from + last}.store(to + last);
}

/// Returns how many bytes it has copied.
[[gnu::target("avx2,f16c,prfchw")]] inline std::size_t copy_beside_by_lines(std::byte* to, const std::byte* far,
                                                                            std::byte* first, std::byte* second,
                                                                            const std::byte* near, std::size_t bytes) {
  constexpr std::size_t ahead = 2048;
  std::size_t at = 0;
  for (; at + cache_line <= bytes; at += cache_line) {
    __builtin_prefetch(far + smaller(at + ahead, bytes - 1));
    line_registers{far + at}.store(to + at);
    const line_registers line{near + at};
    line.store(first + at);
    line.store(second + at);
  }
  return at;
}
#endif

/// At the sizes of a chunk, memcpy uses `rep movsb`, which on AMD processors is up to five times slower than a loop
/// when the two addresses lie at nearly the same place in their pages. `how` is only a hint.
inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t bytes,
                       [[maybe_unused]] stores how = stores::cached) {
#ifdef __x86_64__
  if (bytes >= 512 && bytes <= std::size_t{1} << 20U && __builtin_cpu_supports("avx2"))
    return copy_by_lines(to, from, bytes, how);
#endif
  std::memcpy(to, from, bytes);
}

/// Asks for the first lines of what another core wrote, so that they travel while the call that reads them sets out.
inline void warm_up(const std::byte* data, std::size_t bytes) {
  for (std::size_t at = 0; at < smaller(bytes, 2048); at += cache_line) __builtin_prefetch(data + at);
}

/// Copies `far`, which another core wrote, to `to`, and while it waits for that, `near` to `first` and `second`.
inline void copy_beside(std::byte* to, const std::byte* far, std::byte* first, std::byte* second, const std::byte* near,
                        std::size_t bytes) {
  std::size_t done = 0;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) done = copy_beside_by_lines(to, far, first, second, near, bytes);
#endif
  std::memcpy(to + done, far + done, bytes - done);
  std::memcpy(first + done, near + done, bytes - done);
  std::memcpy(second + done, near + done, bytes - done);
}

}  // namespace coll::detail
