// The same-node collectives that only move data. No buffer is written before the first step has shown agreement.
#pragma once

#include "coll/backend/in_place.hpp"
#include "coll/backend/shm/team.hpp"

namespace coll::detail::shm {

/// Calls `put(offset)` before a meeting and `get(offset)` after it, in strides of `piece`, until every rank has put its
/// `length`. So no rank needs to know what the others have to say to each other.
template <class Put, class Get>
progress stream(team& ranks, cursor& at, std::size_t length, std::size_t piece, Put put, Get get) {
  if (at.steps != 0) {
    get(at.offset);
    if (!ranks.has_heard(notice::has_more)) return progress::done;
    at.offset += piece;
  }
  put(at.offset);
  return ranks.arrive(notice::stages | (at.offset + piece < length ? notice::has_more : 0));
}

/// For a rank that publishes one stream to all: the bytes of a step.
inline std::size_t published_piece(const team& ranks) { return smaller(ranks.layout().slot_bytes, cached_piece_bytes); }

/// The same for a stream of `bytes` that flows one way. In a few pieces, its readers start before its writer has ended.
inline std::size_t one_way_piece(const team& ranks, std::size_t bytes) {
  constexpr std::size_t pieces = 4;
  constexpr std::size_t worth_one_level = 8192;
  const std::size_t least = ranks.layout().levels == 1 ? worth_one_level : cached_piece_bytes;
  const std::size_t most = smaller(ranks.layout().slot_bytes, 2 * cached_piece_bytes);
  return smaller(most, larger(round_up(bytes / pieces, worth_one_level / 2), least));
}

/// Whether the ranks that read an outbox also fill theirs.
enum class flow : bool { one_way, both_ways };

inline void put(team& ranks, const region& from, std::size_t offset, std::size_t bytes, std::byte* outbox, flow way) {
  if (way == flow::one_way) ranks.one_way().put(from, offset, bytes, outbox);
  else read(from, offset, bytes, outbox);
}

inline stores stores_for(const cursor& at) {
  return at.chosen == algorithm::streamed ? stores::streaming : stores::cached;
}

inline void deliver_own(const region& from, const region& to, const cursor& at, std::size_t piece) {
  if (!same_place(from, to)) copy(from, to, at.offset, piece_length(from.bytes, at.offset, piece), stores_for(at));
}

struct stretch_of {
  const region* buffer;
  std::size_t offset;
  std::size_t bytes;
};

/// Empties a cell that another rank has written, and fills it again.
[[gnu::noinline]] inline void take_and_refill(std::byte* cell, stretch_of to, stretch_of from) {
  const std::size_t both = smaller(to.bytes, from.bytes);
  if (!to.buffer->direct() || !from.buffer->direct()) {
    // Other layouts would pay for each strip.
    claim_lines(cell, larger(to.bytes, from.bytes));
    write(*to.buffer, to.offset, to.bytes, cell);
    return read(*from.buffer, from.offset, from.bytes, cell);
  }
  if (both != 0) copy_beside({to.buffer->address(to.offset), cell, cell, from.buffer->address(from.offset), both});
  if (to.bytes != both) copy_claimed(to.buffer->address(to.offset + both), cell + both, to.bytes - both);
  read(*from.buffer, from.offset + both, from.bytes - both, cell + both);
}

inline void publish(team& ranks, const region& from, std::size_t offset, std::size_t piece, flow way) {
  const std::size_t bytes = piece_length(from.bytes, offset, piece);
  put(ranks, from, offset, bytes, ranks.outbox(bytes), way);
}

/// It `claims` an inbox that only this rank reads, and that it fills next.
[[gnu::noinline]] inline void take(const region& to, const cursor& at, std::size_t bytes, const std::byte* inbox,
                                   bool claims) {
  if (claims && bytes > sizeof(mailbox::small) && to.direct() && stores_for(at) == stores::cached)
    copy_claimed(to.address(at.offset), inbox, bytes);
  else write(to, at.offset, bytes, inbox, stores_for(at));
}

inline void take_published(const team& ranks, std::size_t source, const region& to, const cursor& at, std::size_t piece,
                           flow way) {
  const std::size_t bytes = piece_length(to.bytes, at.offset, piece);
  take(to, at, bytes, ranks.inbox(source, bytes), way == flow::both_ways && ranks.size() == 2);
}

/// For a rank that has a part for each other rank: its outbox holds one cell for each.
class cells {
 public:
  /// Cells hold whole units. Those of even parts are no larger than needed, so that tiny ones share the flag's line.
  cells(team& ranks, const partition& parts, std::size_t unit = 1) : ranks_(ranks), bytes_(largest(ranks, unit)) {
    if (parts.is_even()) bytes_ = smaller(bytes_, larger(parts.bytes(0), unit));
  }

  /// For even parts that fit.
  cells(team& ranks, std::size_t bytes) : ranks_(ranks), bytes_(bytes) {}

  /// 0 if not even one unit fits.
  static std::size_t largest(const team& ranks, std::size_t unit) {
    return exact_quotient(ranks.layout().cell_bytes, unit) * unit;
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  [[nodiscard]] std::byte* for_rank(std::size_t rank) const {
    return ranks_.outbox(bytes_ * ranks_.size()) + cell(ranks_.rank(), rank) * bytes_;
  }

  [[nodiscard]] const std::byte* from_rank(std::size_t rank) const {
    return ranks_.inbox(rank, bytes_ * ranks_.size()) + cell(rank, ranks_.rank()) * bytes_;
  }

  /// Fills all cells but this rank's own.
  void scatter(const partition& parts, std::size_t offset, flow way) const {
    for (std::size_t rank = 0; rank != ranks_.size(); ++rank)
      if (const std::size_t length = piece_length(parts.bytes(rank), offset, bytes_);
          length != 0 && rank != ranks_.rank())
        put(ranks_, parts[rank], offset, length, for_rank(rank), way);
  }

  void take(std::size_t source, const region& to, const cursor& at, flow way) const {
    shm::take(to, at, piece_length(to.bytes, at.offset, bytes_), from_rank(source),
              way == flow::both_ways && source == ranks_.partner());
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

inline progress barrier(team& ranks, const transfer&, cursor& at) {
  return at.steps == 0 ? ranks.arrive() : progress::done;
}

/// Declines parts so uneven that most cells would stay empty for many steps, while MPI would send a few messages.
/// Finding that out takes a step of its own, so few ranks do not ask.
template <progress (*Algorithm)(team&, const transfer&, cursor&)>
progress unless_skewed(team& ranks, const transfer& task, cursor& at) {
  constexpr std::size_t many_steps = 16;
  if (task.in.is_even() || ranks.layout().levels == 1 || at.part != 0 || task.avoids_mpi)
    return Algorithm(ranks, task, at);
  if (at.steps == 0) {
    std::size_t total = 0;
    for (std::size_t rank = 0; task.plays_root(ranks.rank()) && rank != ranks.size(); ++rank)
      total += task.in.bytes(rank);
    const std::size_t longest = total != 0 ? task.in.longest() : 0;
    const bool is_skewed =
        longest > many_steps * ranks.layout().cell_bytes && total / ranks.size() < longest / ranks.layout().fan;
    return ranks.arrive(notice::stages | (is_skewed ? notice::is_skewed : 0));
  }
  if (ranks.has_heard(notice::is_skewed)) return progress::declined;
  at.steps = 0;
  at.part = 1;
  return Algorithm(ranks, task, at);
}

inline progress broadcast(team& ranks, const transfer& task, cursor& at) {
  const region& data = task.in.whole();
  const bool is_root = ranks.rank() == task.root;
  const std::size_t piece = one_way_piece(ranks, data.bytes);
  return stream(
      ranks, at, data.bytes, piece,
      [&](std::size_t offset) {
        if (is_root) publish(ranks, data, offset, piece, flow::one_way);
      },
      [&](std::size_t) {
        if (!is_root) take_published(ranks, task.root, data, at, piece, flow::one_way);
      });
}

/// Takes a whole piece from `source`, and meanwhile publishes and delivers this rank's next one, if the layouts allow.
inline bool take_and_publish_next(const team& ranks, const region& in, const partition& out, std::size_t source,
                                  const cursor& at) {
  const std::size_t piece = published_piece(ranks);
  const std::size_t next = at.offset + piece;
  if (next + piece > in.bytes || next > out.bytes(source) || !in.direct() || !out.direct()) return false;
  std::byte* const own = out.whole().address(out.start(ranks.rank()) + next);
  const bool streams = stores_for(at) == stores::streaming;
  const bool is_there = own == in.address(next);
  copy_beside({out.whole().address(out.start(source) + at.offset), ranks.inbox(source, piece), ranks.outbox(piece),
               in.address(next), piece, stores_for(at), ranks.size() == 2, streams || is_there ? nullptr : own});
  if (streams && !is_there) copy_bytes(own, in.address(next), piece, stores::streaming);
  return true;
}

/// Joins all inputs on the root, or on all ranks.
inline progress gather(team& ranks, const transfer& task, cursor& at) {
  const region& in = task.in.whole();
  const partition& out = task.out;
  const std::size_t me = ranks.rank();
  const std::size_t piece = published_piece(ranks);
  const flow way = task.root == transfer::no_root ? flow::both_ways : flow::one_way;
  const bool is_wanted = ranks.size() > 1 && task.root != me;
  return stream(
      ranks, at, in.bytes, piece,
      [&](std::size_t offset) {
        if (is_wanted && !at.is_ahead) publish(ranks, in, offset, piece, way);
      },
      [&](std::size_t offset) {
        if (!task.plays_root(me)) return;
        if (!std::exchange(at.is_ahead, false)) deliver_own(in, out[me], at, piece);
        for (std::size_t rank = 0; rank != ranks.size(); ++rank) {
          if (rank == me || offset >= out.bytes(rank)) continue;
          if (is_wanted && !at.is_ahead && take_and_publish_next(ranks, in, out, rank, at)) at.is_ahead = true;
          else take_published(ranks, rank, out[rank], at, piece, way);
        }
      });
}

inline progress scatter(team& ranks, const transfer& task, cursor& at) {
  const region& out = task.out.whole();
  const bool is_root = ranks.rank() == task.root;
  const cells table{ranks, task.in};
  return stream(
      ranks, at, out.bytes, table.bytes(),
      [&](std::size_t offset) {
        if (is_root) table.scatter(task.in, offset, flow::one_way);
      },
      [&](std::size_t) {
        if (is_root) deliver_own(task.in[task.root], out, at, table.bytes());
        else table.take(task.root, out, at, flow::one_way);
      });
}

/// Takes a whole cell from each rank, and meanwhile fills its next one, if the parts and their layouts allow it.
inline bool take_and_scatter_next(const team& ranks, const cells& table, const partition& in, const partition& out,
                                  const cursor& at) {
  const std::size_t cell = table.bytes();
  const std::size_t offset = at.offset;
  if (!in.direct() || !out.direct()) return false;
  for (std::size_t rank = 0; rank != ranks.size(); ++rank)
    if (offset + 2 * cell > in.bytes(rank) || offset + cell > out.bytes(rank)) return false;
  for (std::size_t rank = 0; rank != ranks.size(); ++rank)
    if (rank != ranks.rank())
      copy_beside({out.whole().address(out.start(rank) + offset), table.from_rank(rank), table.for_rank(rank),
                   in.whole().address(in.start(rank) + offset + cell), cell, stores_for(at), rank == ranks.partner()});
  return true;
}

inline progress alltoall(team& ranks, const transfer& task, cursor& at) {
  const partition& in = task.in;
  const partition& out = task.out;
  const std::size_t me = ranks.rank();
  const cells table{ranks, in};
  return stream(
      ranks, at, in.longest(), table.bytes(),
      [&](std::size_t offset) {
        if (!at.is_ahead) table.scatter(in, offset, flow::both_ways);
      },
      [&](std::size_t offset) {
        deliver_own(in[me], out[me], at, table.bytes());
        at.is_ahead = take_and_scatter_next(ranks, table, in, out, at);
        for (std::size_t rank = 0; !at.is_ahead && rank != ranks.size(); ++rank)
          if (rank != me && offset < out.bytes(rank)) table.take(rank, out[rank], at, flow::both_ways);
      });
}

}  // namespace coll::detail::shm
