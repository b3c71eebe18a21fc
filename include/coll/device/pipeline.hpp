// Carries data between a device and the host through pinned blocks, while the host communicates.
//
// Reads run ahead of the transport on one stream, and writes behind it on another. To the transport it is plain memory:
// a write voids what was read ahead of the same bytes, and a read waits for the writes that it meets.
#pragma once

#include "coll/device/packing.hpp"
#include "coll/device/stretch.hpp"

namespace coll::detail::inline COLL_DETAIL_BACKEND {

inline constexpr std::size_t block_capacity = std::size_t{512} << 10U;

/// How much of a block is used, a multiple of 16. Tests shrink it, so that small data takes every path.
inline std::size_t block_bytes = block_capacity;

/// One thread uses it at a time, from its first copy to `flush`. It gets its memory as needed, and keeps it for good.
class pipeline {
 public:
  void read(const region& from, std::size_t offset, std::size_t bytes, std::byte* to) {
    follow(from);
    // The next read is likely to be as long as this one, and to come after it.
    const std::size_t horizon = smaller(from.bytes, offset + bytes + larger(bytes, 2 * block_bytes));
    for (const std::size_t end = offset + bytes; offset != end;) {
      const std::size_t start = round_down(offset, block_bytes);
      const stretch wanted{from, offset, smaller(end, start + block_bytes) - offset};
      read_ahead(from, start, smaller(horizon, start + most_ahead * block_bytes));
      inbound& holder = holder_of(wanted);
      if (std::exchange(holder.is_on_its_way, false)) runtime::wait(holder.arrival);
      copy_bytes(to, holder.memory + holder.content.offset_of(wanted), wanted.window().bytes);
      holder.is_spent = holder.is_spent || holder.content.ends_with(wanted);
      offset += wanted.window().bytes;
      to += wanted.window().bytes;
    }
  }

  void write(motion how, const region& to, std::size_t offset, std::size_t bytes, const std::byte* from) {
    follow(to);
    for (std::size_t done = 0; done < bytes; done += block_bytes) {
      const stretch part{to, offset + done, smaller(block_bytes, bytes - done)};
      const std::size_t length = part.window().bytes;
      std::byte* const pinned = reserve_for(part, length);
      copy_bytes(pinned, from + done, length);
      const bool is_plain = to.dense && how == motion::unpack;
      start_moving(how, part.window(), is_plain ? pinned : upload(up_, pinned, length), up_.stream);
    }
  }

  /// How many elements of a region fit in a block with their positions.
  static std::size_t listed_per_block(const region& buffer) {
    return block_bytes / (sizeof(std::size_t) + buffer.element->size);
  }

  /// At most `listed_per_block` positions. It needs the kernel.
  void gather(const region& from, position_span positions, std::byte* to) {
    follow(from);
    await_writes({from, 0, from.bytes});
    const std::size_t list = positions.size_bytes();
    const std::size_t bytes = positions.size() * from.element->size;
    std::byte* const pinned = spare_.provide();
    std::memcpy(pinned, positions.data(), list);
    down_.is_busy = true;
    std::byte* const scratch = upload(down_, pinned, list);
    launch({motion::pack, from, scratch + list, bytes, reinterpret_cast<const std::size_t*>(scratch)}, down_.stream);
    runtime::start_copy(pinned + list, scratch + list, bytes, down_.stream);
    down_.drain();
    copy_bytes(to, pinned + list, bytes);
  }

  /// As for `gather`.
  void scatter(motion how, const region& to, position_span positions, const std::byte* from) {
    follow(to);
    const std::size_t list = positions.size_bytes();
    const std::size_t bytes = positions.size() * to.element->size;
    std::byte* const pinned = reserve_for({to, 0, to.bytes}, list + bytes);
    std::memcpy(pinned, positions.data(), list);
    copy_bytes(pinned + list, from, bytes);
    std::byte* const scratch = upload(up_, pinned, list + bytes);
    launch({how, to, scratch + list, bytes, reinterpret_cast<const std::size_t*>(scratch)}, up_.stream);
  }

  /// At least one of the two is contiguous.
  void copy(const region& from, const region& to) {
    follow(from);
    follow(to);
    reserve_for({to, 0, to.bytes}, 0);
    if (to.dense) start_moving(motion::pack, from, to.address(), up_.stream);
    else start_moving(motion::unpack, to, from.address(), up_.stream);
  }

  /// Afterwards it knows nothing of any buffer or stream, even if it throws.
  void flush() {
    followed_.clear();
    inbound_used_ = 0;
    forget_writes();
    try {
      up_.drain();
    } catch (const device_error&) {
      down_.drain();
      throw;
    }
    down_.drain();
  }

 private:
  // With the spare one, 28.5 MiB. Each direction holds more than one round of an MPI collective.
  static constexpr std::size_t inbound_blocks = 32;
  static constexpr std::size_t outbound_blocks = 24;
  static constexpr std::size_t most_ahead = 20;
  /// Bounds the search for writes that a read meets.
  static constexpr std::size_t writes_per_block = 32;

  struct lane {
    void drain() {
      if (std::exchange(is_busy, false)) runtime::wait(stream);
    }

    /// Device memory for packed elements. The stream's order lets one block serve all.
    std::byte* scratch() {
      if (memory == nullptr) memory = runtime::allocate(block_capacity);
      return memory;
    }

    device_stream stream = runtime::make_stream();
    std::byte* memory = nullptr;
    bool is_busy = false;
  };

  struct block {
    std::byte* provide() {
      if (arrival == nullptr) arrival = runtime::make_event();
      if (memory == nullptr) memory = runtime::allocate_pinned(block_capacity);
      return memory;
    }

    std::byte* memory = nullptr;
    device_event arrival = nullptr;
  };

  struct inbound : block {
    stretch content;
    std::uint64_t serial = 0;
    bool is_on_its_way = false;
    bool is_spent = false;  ///< Read to its end. It still serves until its memory is needed.
  };

  struct outbound : block {
    std::vector<stretch> writes;
  };

  /// Orders both lanes after what the buffer's stream holds now.
  void follow(const region& buffer) {
    if (std::find(followed_.begin(), followed_.end(), buffer.stream) != followed_.end()) return;
    runtime::record(ready_, static_cast<device_stream>(buffer.stream));
    runtime::order_after(down_.stream, ready_);
    runtime::order_after(up_.stream, ready_);
    followed_.push_back(buffer.stream);
  }

  static std::byte* upload(lane& via, const std::byte* pinned, std::size_t bytes) {
    runtime::start_copy(via.scratch(), pinned, bytes, via.stream);
    return via.scratch();
  }

  std::span<inbound> inbound_in_use() { return {inbound_.data(), inbound_used_}; }

  void read_ahead(const region& from, std::size_t start, std::size_t end) {
    for (; start < end; start += block_bytes) {
      const stretch ahead{from, start, smaller(block_bytes, from.bytes - start)};
      const auto is_fetched = [&](const inbound& held) { return held.content.ends_with(ahead); };
      if (std::any_of(inbound_in_use().begin(), inbound_in_use().end(), is_fetched)) continue;
      inbound* const vacant = vacant_block();
      if (vacant == nullptr) return;
      fetch(*vacant, ahead);
    }
  }

  /// Never one that has yet to be read: many streams at once would push each other's blocks out.
  inbound* vacant_block() {
    if (inbound_used_ != inbound_blocks) return &inbound_[inbound_used_++];
    inbound* oldest = nullptr;
    for (inbound& held : inbound_)
      if (held.is_spent && (oldest == nullptr || held.serial < oldest->serial)) oldest = &held;
    return oldest;
  }

  inbound& holder_of(const stretch& wanted) {
    for (inbound& held : inbound_in_use())
      if (held.content.contains(wanted)) return held;
    fetch(spare_, wanted);
    return spare_;
  }

  void fetch(inbound& into, const stretch& wanted) {
    into.content = {};
    into.is_spent = true;
    await_writes(wanted);
    const region& window = wanted.window();
    std::byte* const pinned = into.provide();
    down_.is_busy = true;
    start_moving(motion::pack, window, window.dense ? pinned : down_.scratch(), down_.stream);
    if (!window.dense) runtime::start_copy(pinned, down_.scratch(), window.bytes, down_.stream);
    runtime::record(into.arrival, down_.stream);
    into.content = wanted;
    into.serial = ++fetches_;
    into.is_on_its_way = true;
    into.is_spent = false;
  }

  void await_writes(const stretch& wanted) {
    const auto meets = [&](const stretch& written) { return written.meets(wanted); };
    const auto holds = [&](const outbound& held) { return std::any_of(held.writes.begin(), held.writes.end(), meets); };
    if (!up_.is_busy || std::none_of(outbound_.begin(), outbound_.end(), holds)) return;
    up_.drain();
    forget_writes();
  }

  /// Notes a write to `target`, and finds pinned memory for its `bytes`.
  std::byte* reserve_for(const stretch& target, std::size_t bytes) {
    for (inbound& held : inbound_in_use()) {
      held.content.remove(target);
      held.is_spent = held.is_spent || held.content.empty();
    }
    if (filled_ + bytes > block_bytes || outbound_[filling_].writes.size() == writes_per_block) open_next_block();
    std::byte* const room = outbound_[filling_].provide() + filled_;
    outbound_[filling_].writes.push_back(target);
    filled_ += round_up(bytes, 16);
    up_.is_busy = true;
    return room;
  }

  void open_next_block() {
    runtime::record(outbound_[filling_].arrival, up_.stream);
    const std::size_t next = (filling_ + 1) % outbound_blocks;
    if (!outbound_[next].writes.empty()) runtime::wait(outbound_[next].arrival);
    outbound_[next].writes.clear();
    filling_ = next;
    filled_ = 0;
  }

  void forget_writes() {
    for (outbound& held : outbound_) held.writes.clear();
    filling_ = filled_ = 0;
  }

  lane down_;
  lane up_;
  device_event ready_ = runtime::make_event();
  std::vector<void*> followed_;

  std::array<inbound, inbound_blocks> inbound_;
  inbound spare_;
  std::size_t inbound_used_ = 0;
  std::uint64_t fetches_ = 0;

  std::array<outbound, outbound_blocks> outbound_;
  std::size_t filling_ = 0;
  std::size_t filled_ = 0;
};

}  // namespace coll::detail::inline COLL_DETAIL_BACKEND
