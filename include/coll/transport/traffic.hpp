// An all-to-all whose parts are any regions, where a `partition` cannot describe them.
#pragma once

#include <vector>

#include "coll/transport/channel.hpp"

namespace coll::detail {

/// What this rank sends to one peer and receives from it.
struct traffic {
  region outgoing;
  region incoming;
};

inline void exchange_on_node(node::team& team, const std::vector<traffic>& peers) {
  const traffic& own = peers[team.rank()];
  const node::cells table{team, partition::even(own.outgoing, max_size)};
  std::size_t longest = 0;
  for (const traffic& peer : peers) longest = larger(longest, peer.outgoing.bytes);
  node::stream(
      team, longest, table.bytes(),
      [&](std::size_t offset) {
        for (std::size_t rank = 0; rank != peers.size(); ++rank) {
          const region& from = peers[rank].outgoing;
          if (rank != team.rank())
            read(from, offset, piece_length(from.bytes, offset, table.bytes()), table.for_rank(rank));
        }
      },
      [&](std::size_t offset) {
        copy(own.outgoing, own.incoming, offset, piece_length(own.outgoing.bytes, offset, table.bytes()));
        for (std::size_t rank = 0; rank != peers.size(); ++rank)
          if (rank != team.rank()) table.take(rank, peers[rank].incoming, offset);
      });
}

/// `traffic_with(rank)` gives a `traffic`. What is sent and what is received lie apart.
template <class Traffic>
void exchange_parts(const channel& via, Traffic traffic_with) {
  std::vector<traffic> peers;
  peers.reserve(via.size());
  for (std::size_t rank = 0; rank != via.size(); ++rank) peers.push_back(traffic_with(rank));
  if (via.team != nullptr) exchange_on_node(*via.team, peers);
  else
    mpi::exchange_pairwise(
        via.calls, [&](std::size_t rank) { return peers[rank].outgoing; },
        [&](std::size_t rank) { return peers[rank].incoming; });
  settle_all();
}

}  // namespace coll::detail
