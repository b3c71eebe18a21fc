// The same-node collectives that only move data. No buffer is written before the first step has shown agreement.
#pragma once

#include "coll/transport/copy.hpp"
#include "coll/transport/node/team.hpp"
#include "coll/transport/partition.hpp"

namespace coll::detail::node {

/// Calls `put(offset)`, takes a step and calls `get(offset)`, in strides of `piece`, until every rank has put its
/// `length`. So no rank needs to know what the others have to say to each other.
template <class Put, class Get>
void stream(team& ranks, std::size_t length, std::size_t piece, Put put, Get get) {
  for (std::size_t offset = 0;; offset += piece) {
    put(offset);
    const unsigned notices = ranks.meet(offset + piece < length ? notice::has_more : 0);
    get(offset);
    if ((notices & notice::has_more) == 0) return;
  }
}

/// For a rank that shows one stream to all: the bytes of a step. They stay in the nearest caches.
inline std::size_t shown_piece(const team& ranks) { return smaller(ranks.layout().slot_bytes, 65536); }

/// The same for a stream of `bytes` that flows one way. In a few pieces, its readers start before its writer has ended.
inline std::size_t one_way_piece(const team& ranks, std::size_t bytes) {
  const std::size_t worth_a_step = ranks.layout().levels == 1 ? 8192 : 65536;
  return smaller(smaller(ranks.layout().slot_bytes, 131072), larger(round_up(bytes / 4, 4096), worth_a_step));
}

/// Whether the ranks that read an outbox also fill theirs.
enum class flow : bool { one_way, both_ways };

inline void put(team& ranks, const region& from, std::size_t offset, std::size_t bytes, std::byte* outbox, flow way) {
  if (way == flow::one_way) ranks.one_way().put(from, offset, bytes, outbox);
  else read(from, offset, bytes, outbox);
}

inline constexpr std::size_t beyond_caches = std::size_t{16} << 20U;

/// An output that no cache holds is streamed, which saves reading what is about to be overwritten.
inline stores stores_for(const region& out) { return out.bytes >= beyond_caches ? stores::streaming : stores::cached; }

inline void deliver(const region& to, std::size_t offset, std::size_t bytes, const std::byte* from) {
  write(to, offset, bytes, from, stores_for(to));
}

inline void deliver_own(const region& from, const region& to, std::size_t offset, std::size_t piece) {
  copy(from, to, offset, piece_length(from.bytes, offset, piece), stores_for(to));
}

inline void show(team& ranks, const region& from, std::size_t offset, std::size_t piece, flow way) {
  const std::size_t bytes = piece_length(from.bytes, offset, piece);
  put(ranks, from, offset, bytes, ranks.outbox(bytes), way);
}

inline void take_shown(const team& ranks, std::size_t source, const region& to, std::size_t offset, std::size_t piece) {
  const std::size_t bytes = piece_length(to.bytes, offset, piece);
  deliver(to, offset, bytes, ranks.inbox(source, bytes));
}

/// For a rank that has a part for each other rank: its outbox holds one cell for each.
class cells {
 public:
  /// Cells hold whole units. Those of even parts are no larger than needed, so that tiny ones share the flag's line.
  cells(team& ranks, const partition& parts, std::size_t unit = 1) : ranks_(ranks), bytes_(largest(ranks, unit)) {
    if (parts.is_even()) bytes_ = smaller(bytes_, larger(parts.bytes(0), unit));
  }

  /// 0 if not even one unit fits.
  static std::size_t largest(const team& ranks, std::size_t unit) {
    return round_down(round_down(ranks.layout().slot_bytes / ranks.size(), 64), unit);
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  [[nodiscard]] std::byte* for_rank(std::size_t rank) const {
    return ranks_.outbox(bytes_ * ranks_.size()) + cell(ranks_.rank(), rank) * bytes_;
  }

  [[nodiscard]] const std::byte* from_rank(std::size_t rank) const {
    return ranks_.inbox(rank, bytes_ * ranks_.size()) + cell(rank, ranks_.rank()) * bytes_;
  }

  /// Fills all cells but this rank's own.
  void deal(const partition& parts, std::size_t offset, flow way) const {
    for (std::size_t rank = 0; rank != ranks_.size(); ++rank)
      if (const std::size_t length = piece_length(parts.bytes(rank), offset, bytes_);
          length != 0 && rank != ranks_.rank())
        put(ranks_, parts[rank], offset, length, for_rank(rank), way);
  }

  void take(std::size_t source, const region& to, std::size_t offset) const {
    deliver(to, offset, piece_length(to.bytes, offset, bytes_), from_rank(source));
  }

 private:
  /// Two ranks use the same cell for each other, so that after trading slots each writes where it has just read.
  [[nodiscard]] std::size_t cell(std::size_t sender, std::size_t receiver) const {
    const std::size_t sum = sender + receiver;
    return sum < ranks_.size() ? sum : sum - ranks_.size();
  }

  team& ranks_;
  std::size_t bytes_;
};

/// Whether any rank's parts are so uneven that most of its cells would stay empty for many steps, while MPI would send
/// a few messages. `parts` is null on a rank that sends none. It takes a step of its own, so few ranks do not ask.
inline bool is_skewed(team& ranks, const partition* parts) {
  if (ranks.layout().levels == 1) return false;
  const std::size_t longest = parts != nullptr ? parts->longest() : 0;
  const bool is_mine = longest > 16 * cells::largest(ranks, 1) &&
                       parts->start(ranks.size()) / ranks.size() < longest / ranks.layout().fan;
  return (ranks.meet(is_mine ? notice::is_skewed : 0) & notice::is_skewed) != 0;
}

inline void broadcast(team& ranks, const region& data, std::size_t root) {
  const bool is_root = ranks.rank() == root;
  const std::size_t piece = one_way_piece(ranks, data.bytes);
  stream(
      ranks, data.bytes, piece,
      [&](std::size_t offset) {
        if (is_root) show(ranks, data, offset, piece, flow::one_way);
      },
      [&](std::size_t offset) {
        if (!is_root) take_shown(ranks, root, data, offset, piece);
      });
}

/// Takes a whole piece from `source`, and meanwhile shows and delivers this rank's next one, if the layouts allow it.
inline bool take_and_show_next(const team& ranks, const region& in, const partition& out, std::size_t source,
                               std::size_t offset) {
  const std::size_t piece = shown_piece(ranks);
  if (offset + 2 * piece > in.bytes || offset + piece > out.bytes(source) || in.bytes >= beyond_caches ||
      !in.direct() || !out.direct())
    return false;
  std::byte* const joined = out.whole().address();
  copy_beside(joined + out.start(source) + offset, ranks.inbox(source, piece), ranks.outbox(piece),
              joined + out.start(ranks.rank()) + offset + piece, in.address(offset + piece), piece);
  return true;
}

/// Joins all inputs in `out` on the ranks that pass one: all ranks, or with `flow::one_way` a single one.
inline void gather(team& ranks, const region& in, const partition* out, flow way) {
  const std::size_t me = ranks.rank();
  const std::size_t piece = shown_piece(ranks);
  const bool is_wanted = way == flow::one_way ? out == nullptr : ranks.size() > 1;
  bool is_ahead = false;
  stream(
      ranks, in.bytes, piece,
      [&](std::size_t offset) {
        if (is_wanted && !is_ahead) show(ranks, in, offset, piece, way);
      },
      [&](std::size_t offset) {
        if (out == nullptr) return;
        if (!std::exchange(is_ahead, false)) deliver_own(in, (*out)[me], offset, piece);
        for (std::size_t rank = 0; rank != ranks.size(); ++rank) {
          if (rank == me || offset >= out->bytes(rank)) continue;
          if (is_wanted && !is_ahead && take_and_show_next(ranks, in, *out, rank, offset)) is_ahead = true;
          else take_shown(ranks, rank, (*out)[rank], offset, piece);
        }
      });
}

/// Off the root, `in` only tells whether the parts are even, and then their size.
inline void scatter(team& ranks, const partition& in, const region& out, std::size_t root) {
  const bool is_root = ranks.rank() == root;
  const cells table{ranks, in};
  stream(
      ranks, out.bytes, table.bytes(),
      [&](std::size_t offset) {
        if (is_root) table.deal(in, offset, flow::one_way);
      },
      [&](std::size_t offset) {
        if (is_root) deliver_own(in[root], out, offset, table.bytes());
        else table.take(root, out, offset);
      });
}

/// Takes a whole cell from each rank, and meanwhile fills its next one, if the parts and their layouts allow it.
inline bool take_and_deal_next(const team& ranks, const cells& table, const partition& in, const partition& out,
                               std::size_t offset) {
  const std::size_t cell = table.bytes();
  if (!in.direct() || !out.direct()) return false;
  for (std::size_t rank = 0; rank != ranks.size(); ++rank)
    if (offset + 2 * cell > in.bytes(rank) || offset + cell > out.bytes(rank) || out.bytes(rank) >= beyond_caches)
      return false;
  for (std::size_t rank = 0; rank != ranks.size(); ++rank)
    if (rank != ranks.rank())
      copy_beside(out.whole().address(out.start(rank) + offset), table.from_rank(rank), table.for_rank(rank),
                  table.for_rank(rank), in.whole().address(in.start(rank) + offset + cell), cell);
  return true;
}

inline void alltoall(team& ranks, const partition& in, const partition& out) {
  const std::size_t me = ranks.rank();
  const cells table{ranks, in};
  bool is_ahead = false;
  stream(
      ranks, in.longest(), table.bytes(),
      [&](std::size_t offset) {
        if (!is_ahead) table.deal(in, offset, flow::both_ways);
      },
      [&](std::size_t offset) {
        deliver_own(in[me], out[me], offset, table.bytes());
        is_ahead = take_and_deal_next(ranks, table, in, out, offset);
        for (std::size_t rank = 0; !is_ahead && rank != ranks.size(); ++rank)
          if (rank != me && offset < out.bytes(rank)) table.take(rank, out[rank], offset);
      });
}

}  // namespace coll::detail::node
