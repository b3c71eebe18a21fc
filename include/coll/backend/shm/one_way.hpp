// Fills a slot for a reader that sends nothing back, so that the slot's cache lines are with the reader.
//
// Where the two cores share a cache, taking the lines back is cheap. Where they do not, streaming stores are three
// times as fast. Ranks can move, and no virtual machine tells its caches, so each rank times both ways as it goes.
// Readers cannot tell the difference, so ranks need not agree.
#pragma once

#include "coll/memory/copy.hpp"

namespace coll::detail::shm {

class one_way_writer {
 public:
  void put(const region& from, std::size_t offset, std::size_t bytes, std::byte* slot) {
    if (bytes < least_timed || !from.on_host()) read(from, offset, bytes, slot);
    else put_timed(from, offset, bytes, slot);
  }

 private:
  static constexpr std::size_t least_timed = 8192;
  /// Of so many copies, the first few try the way that lost. It takes some before each slot has been through it.
  static constexpr unsigned period = 512;
  static constexpr unsigned trials = 8;
  /// What streaming costs the reader, who must then go to memory, in ticks for a byte.
  static constexpr double readers_cost = 0.12;

  static std::uint64_t ticks() {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;  // Nothing streams there.
#endif
  }

  /// A rise counts less than a fall, since one interrupt or page fault must not decide.
  static double updated(double cost, double measured) {
    if (cost <= 0) return measured;
    if (measured <= cost) return (cost + measured) / 2;
    return (3 * cost + (measured < 2 * cost ? measured : 2 * cost)) / 4;
  }

  [[gnu::noinline]] void put_timed(const region& from, std::size_t offset, std::size_t bytes, std::byte* slot) {
    const unsigned phase = copies_++ % period;
    if (phase == 0 || phase >= trials) prefers_streaming_ = streaming_cost_ + readers_cost < cached_cost_;
    const bool streams = prefers_streaming_ != (phase < trials);
    const std::uint64_t start = ticks();
    read(from, offset, bytes, slot, streams ? stores::streaming : stores::cached);
    const double measured = static_cast<double>(ticks() - start) / static_cast<double>(bytes);
    double& cost = streams ? streaming_cost_ : cached_cost_;
    cost = updated(cost, measured);
  }

  double cached_cost_ = 0;  ///< In ticks for a byte.
  double streaming_cost_ = 0;
  unsigned copies_ = 0;
  bool prefers_streaming_ = false;
};

}  // namespace coll::detail::shm
