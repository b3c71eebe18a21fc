// A message whose receive is posted in advance, and is safe whatever length the sender has in mind.
//
// MPI may write past a receive that is too short. So both ends fix the length of a piece once; no MPI message is
// longer, and every receive has room for a whole piece. Nearly every message is one piece.
#pragma once

#include "coll/backend/mpi/requests.hpp"

namespace coll::detail::mpi {

/// One end of such a message. Its memory serves message after message.
struct pieced_message {
  /// Begins a new message.
  std::byte* allocate(std::size_t bytes) {
    requests.clear();
    return data = requests.scratch(bytes);
  }

  /// Sends what has been put at `data`.
  void send(std::size_t bytes, std::size_t piece, endpoint to, const call_site& site) {
    for (std::size_t at = 0; at < bytes; at += piece)
      requests.send(wire{data + at, piece_length(bytes, at, piece)}, to, site);
  }

  void receive(std::size_t bytes, std::size_t piece, endpoint from, const call_site& site) {
    allocate(round_up(bytes, piece));
    for (std::size_t at = 0; at < bytes; at += piece) requests.receive(wire{data + at, piece}, from, site);
  }

  request_set requests;
  std::byte* data = nullptr;
};

}  // namespace coll::detail::mpi
