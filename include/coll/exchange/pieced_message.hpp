// A message of a plan through MPI. Its receive is posted in advance, and is safe whatever length the sender has in
// mind.
//
// MPI may write past a receive that is too short. So both ends fix the lengths of pieces once; no MPI message is longer
// than its piece, and every receive has room for a whole one. Nearly every message is one piece.
#pragma once

#include "coll/backend/mpi/requests.hpp"

namespace coll::detail {

/// They grow, so that a message which is far longer than the plan foresaw still has few.
struct piece_sizes {
  /// Calls `visit(offset, room)` for each piece of a message.
  template <class Visit>
  void for_each(std::size_t bytes, Visit visit) const {
    for (std::size_t offset = 0, room = first; offset < bytes; offset += room, room = smaller(4 * room, longest))
      visit(offset, room);
  }

  [[nodiscard]] std::size_t room_for(std::size_t bytes) const {
    std::size_t total = 0;
    for_each(bytes, [&](std::size_t, std::size_t room) { total += room; });
    return total;
  }

  std::size_t first = 0;
  std::size_t longest = 0;
};

/// One end of it.
struct pieced_message {
  /// Begins a new message.
  std::byte* allocate(std::size_t bytes) {
    requests.clear();
    return data = requests.scratch(bytes);
  }

  /// Sends what has been put at `data`.
  void send(std::size_t bytes, const piece_sizes& pieces, mpi::endpoint to, const call_site& site) {
    pieces.for_each(bytes, [&](std::size_t at, std::size_t room) {
      requests.send(mpi::wire{data + at, piece_length(bytes, at, room)}, to, site);
    });
  }

  void receive(std::size_t bytes, const piece_sizes& pieces, mpi::endpoint from, const call_site& site) {
    allocate(pieces.room_for(bytes));
    pieces.for_each(
        bytes, [&](std::size_t at, std::size_t room) { requests.receive(mpi::wire{data + at, room}, from, site); });
  }

  /// Once its first piece has come, and has told that the whole has `bytes`.
  void receive_rest(std::size_t bytes, const piece_sizes& pieces, mpi::endpoint from, const call_site& site) {
    if (bytes <= pieces.first) return;
    const std::byte* const begun = std::exchange(data, requests.scratch(pieces.room_for(bytes)));
    std::memcpy(data, begun, pieces.first);
    pieces.for_each(bytes, [&](std::size_t at, std::size_t room) {
      if (at != 0) requests.receive(mpi::wire{data + at, room}, from, site);
    });
  }

  mpi::request_set requests;
  std::byte* data = nullptr;
};

}  // namespace coll::detail
