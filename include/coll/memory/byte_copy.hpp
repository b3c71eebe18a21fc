// Copies of contiguous bytes, tuned for chunks that pass between cores.
//
// Such a copy mostly waits for cache lines. The fewer instructions a line takes, the more lines are under way at once.
#pragma once

#include "coll/data/kernels.hpp"

namespace coll::detail {

/// A streaming store goes straight to memory, without first fetching its line from whoever holds it.
enum class stores : bool { cached, streaming };

/// Past this, the C library's copy is the faster.
inline constexpr std::size_t most_copied_by_lines = std::size_t{1} << 20U;

/// Asks for a line that is to be written. One that another core holds then crosses once, where a read and a later write
/// would each wait for that core.
[[gnu::always_inline]] inline void claim_line(const std::byte* line) {
#ifdef __x86_64__
  __asm__ volatile("prefetchw {(%0)|[%0]}" : : "r"(line));  // The builtin would need a compiler flag.
#else
  __builtin_prefetch(line, 1);
#endif
}

inline void claim_lines(const std::byte* data, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += cache_line) claim_line(data + at);
}

/// Copies `inbox` to `to`, and `from` to `outbox`, which may be the inbox, and to `copy` unless that is null.
struct paired_copy {
  std::byte* to;
  const std::byte* inbox;
  std::byte* outbox;
  const std::byte* from;
  std::size_t bytes;
  stores how = stores::cached;  ///< For `to`.
  bool claims_inbox = false;
  std::byte* copy = nullptr;
};

#ifdef __x86_64__
inline std::size_t bytes_to_line(const std::byte* from) {
  return (0 - reinterpret_cast<std::uintptr_t>(from)) % cache_line;
}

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

  /// `to` is aligned. A fence must follow, since a release store does not order such stores.
  [[gnu::always_inline, gnu::target("avx2")]] void stream(std::byte* to) const {
    auto* const halves = reinterpret_cast<half*>(to);
    __asm__("vmovntdq {%2, %0|%0, %2}\n\tvmovntdq {%3, %1|%1, %3}"
            : "=m"(halves[0]), "=m"(halves[1])
            : "x"(low), "x"(high));
  }

  half low;
  half high;
};

[[gnu::target("avx2,f16c,prfchw")]] inline void copy_by_lines(std::byte* to, const std::byte* from, std::size_t bytes,
                                                              stores how) {
  constexpr std::size_t worth_a_fence = 4096;
  const std::size_t last = bytes - cache_line;
  std::size_t at = bytes_to_line(to);
  if (at != 0) line_registers{from}.store(to);
  if (how == stores::streaming && bytes >= worth_a_fence) {
    for (; at <= last; at += cache_line) {
      __builtin_prefetch(from + smaller(at + 2 * prefetch_bytes, last), 0, 2);
      line_registers{from + at}.stream(to + at);
    }
    __asm__ volatile("sfence" ::: "memory");
  }
  // The processor's own prefetcher stops at each page. Past the end, this one would take lines from their users.
  for (; at + prefetch_bytes <= last; at += cache_line) {
    __builtin_prefetch(from + at + prefetch_bytes);
    claim_line(to + at + prefetch_bytes);
    line_registers{from + at}.store(to + at);
  }
  for (; at <= last; at += cache_line) line_registers{from + at}.store(to + at);
  if (at != bytes) line_registers{from + last}.store(to + last);
}

/// Copies whole lines from `at` on, and returns where it stopped.
[[gnu::target("avx2,f16c,prfchw")]] inline std::size_t copy_beside_by_lines(const paired_copy job, std::size_t at) {
  const std::size_t last = job.bytes - 1;
  for (; at + cache_line <= job.bytes; at += cache_line) {
    claim_line(job.outbox + smaller(at + prefetch_bytes, last));
    const std::byte* const ahead = job.inbox + smaller(at + prefetch_bytes, last);
    job.claims_inbox ? claim_line(ahead) : __builtin_prefetch(ahead);
    __builtin_prefetch(job.from + at + 2 * prefetch_bytes, 0, 2);
    const line_registers taken{job.inbox + at};
    job.how == stores::streaming ? taken.stream(job.to + at) : taken.store(job.to + at);
    const line_registers given{job.from + at};
    given.store(job.outbox + at);
    if (job.copy != nullptr) given.store(job.copy + at);
  }
  if (job.how == stores::streaming) __asm__ volatile("sfence" ::: "memory");
  return at;
}
#endif

/// At the sizes of a chunk, memcpy uses `rep movsb`, which on AMD processors is up to five times slower than a loop
/// when the two addresses lie at nearly the same place in their pages. `how` is only a hint.
inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t bytes,
                       [[maybe_unused]] stores how = stores::cached) {
#ifdef __x86_64__
  if (bytes >= 512 && bytes <= most_copied_by_lines && __builtin_cpu_supports("avx2"))
    return copy_by_lines(to, from, bytes, how);
#endif
  std::memcpy(to, from, bytes);
}

/// For bytes that another core wrote, and that this one writes next.
inline void copy_claimed(std::byte* to, const std::byte* from, std::size_t bytes) {
  claim_lines(from, smaller(prefetch_bytes, bytes));
  for (std::size_t at = 0; at < bytes; at += prefetch_bytes) {
    if (const std::size_t next = at + prefetch_bytes; next < bytes)
      claim_lines(from + next, smaller(prefetch_bytes, bytes - next));
    copy_bytes(to + at, from + at, smaller(prefetch_bytes, bytes - at));
  }
}

/// Asks for the first lines of what another core wrote, so that they travel while the call that reads them sets out.
inline void warm_up(const std::byte* data, std::size_t bytes) {
  for (std::size_t at = 0; at < smaller(bytes, 2 * prefetch_bytes); at += cache_line) __builtin_prefetch(data + at);
}

/// One copy waits for another core while the other proceeds.
[[gnu::noinline]] inline void copy_beside(const paired_copy& job) {
  const auto copy_plainly = [&](std::size_t begin, std::size_t end) {
    if (begin == end) return;
    std::memcpy(job.to + begin, job.inbox + begin, end - begin);
    std::memcpy(job.outbox + begin, job.from + begin, end - begin);
    if (job.copy != nullptr) std::memmove(job.copy + begin, job.from + begin, end - begin);
  };
  std::size_t done = 0;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) {
    claim_lines(job.claims_inbox ? job.inbox : job.outbox, smaller(job.bytes, prefetch_bytes));
    if (job.how == stores::streaming) done = smaller(bytes_to_line(job.to), job.bytes);
    copy_plainly(0, done);
    done = copy_beside_by_lines(job, done);
  }
#endif
  copy_plainly(done, job.bytes);
}

}  // namespace coll::detail
