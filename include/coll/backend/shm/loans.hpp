// Moves that copy once: senders lend their inputs, and each receiver reads its parts where they are.
//
// A sender publishes a `loan` in place of its first piece of data. If all senders have, the receivers copy, and a
// second step tells the senders that they are done. If only some have, all that can are asked once more. Where that
// fails, or the system refuses a read, all ranks start over through the slots: no input has changed, since none that
// another rank's data replaces is ever lent.
#pragma once

#include "coll/backend/shm/move.hpp"

namespace coll::detail::shm {

struct loan {
  const std::byte* address;  ///< In the sender's process.
  std::uint64_t area;        ///< The number of the shared buffer that holds it, or 0.
  std::size_t offset;        ///< From the start of that one's first part.
};

/// The shared buffers, as far as loans need them.
class mapped_areas {
 public:
  [[nodiscard]] virtual loan locate(const region& part) = 0;
  /// Calls `read` with the loan's address in this process. Returns false if this rank has dropped that buffer.
  virtual bool visit(const loan& lent, callback<void(const std::byte*)> read) = 0;

 protected:
  ~mapped_areas() = default;
};

enum class loan_round : std::uint8_t { first, second, returning, none };

class loans {
 public:
  /// Runs `Buffered` unless the senders lend.
  template <progress (*Buffered)(team&, const transfer&, cursor&)>
  static progress or_else(team& ranks, const transfer& task, cursor& at) {
    if (at.steps == 0 && at.round == loan_round::first) {
      const std::size_t bytes = task.in.longest();
      at.chosen = ranks.tuning.choose(operation_of(task), bytes, ranks.may_read_peers());
      if (at.chosen == algorithm::direct || (ranks.areas != nullptr && bytes > ranks.layout().short_bytes))
        if (loans{ranks, task, at}.begin()) return progress::moved;
    } else if (at.round != loan_round::none) {
      if (at.round == loan_round::first && !ranks.has_heard(notice::lends | notice::shares))
        at.round = loan_round::none;
      else if (const progress state = loans{ranks, task, at}.go_on(); state != progress::declined) return state;
    }
    return Buffered(ranks, task, at);
  }

 private:
  loans(team& ranks, const transfer& task, cursor& at) : ranks_(ranks), task_(task), at_(at), kind_(task.kind->id) {}

  [[nodiscard]] bool has_one_sender() const {
    return kind_ == transfer_kind::broadcast || kind_ == transfer_kind::scatter;
  }
  [[nodiscard]] bool sends(std::size_t rank) const { return !has_one_sender() || rank == task_.root; }
  [[nodiscard]] bool has_cells() const { return kind_ == transfer_kind::scatter || kind_ == transfer_kind::alltoall; }

  [[nodiscard, gnu::noinline]] bool begin() const {
    // The system copies quickly only between contiguous places.
    const bool is_direct = at_.chosen == algorithm::direct && task_.out[0].direct();
    const unsigned offered = sends(ranks_.rank()) ? lend(is_direct) : 0;
    if (offered == 0) return choose_buffered(), false;
    return ranks_.arrive(offered), true;
  }

  /// Returns `declined` if the transfer is to start over.
  [[nodiscard, gnu::noinline]] progress go_on() const {
    if (at_.round == loan_round::returning) {
      if (!ranks_.has_heard(notice::stages)) return progress::done;
      ranks_.stop_reading_peers();
    } else if (has_one_sender() || !ranks_.has_heard(notice::stages)) {
      at_.round = loan_round::returning;
      const unsigned shares = ranks_.has_heard(notice::shares) ? notice::shares : 0;
      return ranks_.arrive(borrow() ? shares : notice::stages);
    } else if (at_.round == loan_round::first) {
      at_.round = loan_round::second;
      const bool is_direct = ranks_.may_read_peers() && ranks_.tuning.chooses(operation_of(task_), algorithm::direct);
      const unsigned offered = lend(is_direct);
      return ranks_.arrive(offered != 0 ? offered : notice::stages);
    }
    at_ = {.round = loan_round::none};
    return choose_buffered(), progress::declined;
  }

  void choose_buffered() const { at_.chosen = ranks_.tuning.choose(operation_of(task_), task_.in.longest(), false); }

  /// Publishes this rank's loans, and returns the notice for them, or 0 if it cannot. Unless `is_direct`, it lends only
  /// what is in shared buffers.
  [[nodiscard]] unsigned lend(bool is_direct) const {
    const partition& in = task_.in;
    if (in.is_listed()) return 0;
    const std::size_t count = has_cells() ? ranks_.size() : 1;
    auto* const published = ranks_.outbox(count * sizeof(loan));
    unsigned offered = 0;
    for (std::size_t rank = 0; rank != count; ++rank) {
      const region part = in[rank];
      if (part.bytes == 0) continue;
      if (kind_ == transfer_kind::alltoall && rank != ranks_.rank() && is_in_place(task_, rank)) return 0;
      const loan lent =
          ranks_.areas != nullptr ? dispatch(&mapped_areas::locate, *ranks_.areas, part) : loan{part.address(), 0, 0};
      if (!part.direct() || (lent.area == 0 && !is_direct)) return 0;
      offered |= lent.area != 0 ? notice::shares : notice::lends;
      std::memcpy(published + rank * sizeof lent, &lent, sizeof lent);
    }
    return offered != 0 || at_.round == loan_round::first ? offered : notice::lends;
  }

  /// Returns false if the system refuses.
  [[nodiscard]] bool borrow() const {
    const std::size_t me = ranks_.rank();
    if (kind_ == transfer_kind::gather && !task_.plays_root(me)) return true;
    bool has_all = true;
    // Each rank begins elsewhere, so that not all read from one at a time.
    for (std::size_t turn = 1; turn <= ranks_.size() && has_all; ++turn) {
      const std::size_t sender = (me + turn) % ranks_.size();
      const region to = task_.out[has_one_sender() ? 0 : sender];
      if (!sends(sender) || to.bytes == 0) continue;
      if (sender != me) has_all = take(sender, to);
      else if (!is_in_place(task_, me)) deliver(to, task_.in[has_cells() ? me : 0].address());
    }
    ranks_.members().require_lenders_waiting(*task_.site);
    return has_all;
  }

  [[nodiscard]] bool take(std::size_t sender, const region& to) const {
    const std::byte* const published = ranks_.inbox(sender, (has_cells() ? ranks_.size() : 1) * sizeof(loan));
    const auto lent = load_unaligned<loan>(published + (has_cells() ? ranks_.rank() : 0) * sizeof(loan));
    const auto read = [&](const std::byte* from) { deliver(to, from); };
    if (lent.area != 0 && ranks_.areas != nullptr && dispatch(&mapped_areas::visit, *ranks_.areas, lent, read))
      return true;
    const std::size_t piece = to.direct() ? to.bytes : published_piece(ranks_);
    for (std::size_t at = 0; at < to.bytes; at += piece) {
      const std::size_t bytes = smaller(piece, to.bytes - at);
      std::byte* const room = ranks_.target(to, at);
      if (!ranks_.may_read_peers() || !ranks_.members().read_from(sender, lent.address + at, bytes, room)) return false;
      write(to, at, bytes, room);
    }
    return true;
  }

  /// `direct` leaves a long copy to the C library, which knows the caches' sizes.
  void deliver(const region& to, const std::byte* from) const {
    const std::size_t piece = at_.chosen == algorithm::direct ? to.bytes : most_copied_by_lines;
    for (std::size_t at = 0; at < to.bytes; at += piece)
      write(to, at, smaller(piece, to.bytes - at), from + at, stores_for(at_));
  }

  team& ranks_;
  const transfer& task_;
  cursor& at_;
  transfer_kind kind_;
};

}  // namespace coll::detail::shm
