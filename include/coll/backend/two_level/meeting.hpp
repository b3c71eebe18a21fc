// The meeting of all ranks with which every transfer across nodes begins, and the short calls that ride on it.
//
// The ranks of a node meet, their leaders meet as a butterfly, and each leader tells its node. Who writes to whom
// follows from the nodes alone, and every receive has room for the longest message. So ranks that disagree still make
// matching calls of MPI, and all learn of it before any buffer is written.
#pragma once

#include <bit>

#include "coll/backend/two_level/job.hpp"

namespace coll::detail::two_level {

/// What goes before the payload of a leader's message.
struct message_head {
  std::uint64_t digest;
  std::uint32_t bytes;
  std::uint32_t disagrees;
};

inline message_head& head_of(std::byte* message) { return *reinterpret_cast<message_head*>(message); }
inline std::byte* payload(const job& work) { return work.own_message + sizeof(message_head); }
inline std::size_t longest_message(const job& work) { return sizeof(message_head) + work.bounds.riding_bytes; }

/// Begins this rank's message, and describes its payload as the output of a transfer on the node.
[[gnu::noinline]] inline const region& open_message(job& work, std::size_t bytes) {
  ::new (work.own_message) message_head{work.task->digest, static_cast<std::uint32_t>(bytes), 0};
  return work.describe(1, payload(work), bytes);
}

/// How two leaders' payloads become one. Either way they keep the order of the nodes.
enum class merging : bool { joined, folded };

class leader_butterfly {
 public:
  template <merging How>
  static bool run(job& work, position at) {
    return work.index != 0 || leader_butterfly{work, How}.step(at.step);
  }

 private:
  enum class source : std::uint8_t { lower_nodes, higher_nodes, all_nodes };

  leader_butterfly(job& work, merging how)
      : work_(work), how_(how), players_(std::bit_floor(work.nodes.count())), pairs_(work.nodes.count() - players_) {}

  /// To make a power of two, the first nodes pair up, and the lower one of each pair plays for both.
  [[gnu::noinline]] bool step(std::size_t number) {
    const std::size_t node = work_.node;
    const bool is_paired = node < 2 * pairs_;
    if (is_paired && node % 2 != 0) {
      if (number == 0) return receive(node - 1), send(node - 1), false;
      return merge(source::all_nodes), true;
    }
    if (number == 0 && is_paired) return receive(node + 1), false;
    const std::size_t round = is_paired ? number - 1 : number;
    const std::size_t player = is_paired ? node / 2 : node - pairs_;
    const std::size_t distance = std::size_t{1} << round;
    if (number != 0) merge((player & distance / 2) != 0 ? source::lower_nodes : source::higher_nodes);
    if (distance == players_) {
      if (is_paired) send(node + 1);
      return true;
    }
    const std::size_t partner = (player ^ distance) + smaller(player ^ distance, pairs_);
    return receive(partner), send(partner), false;
  }

  void receive(std::size_t node) {
    work_.receive(work_.peer_message, longest_message(work_), work_.nodes.rank_at(node, 0), false);
  }

  void send(std::size_t node) {
    message_head& mine = head_of(work_.own_message);
    if (work_.disagrees) mine = {0, 0, 1};
    work_.send(work_.own_message, sizeof mine + mine.bytes, work_.nodes.rank_at(node, 0));
  }

  void merge(source from) {
    message_head& mine = head_of(work_.own_message);
    const message_head& theirs = head_of(work_.peer_message);
    work_.disagrees = work_.disagrees || theirs.disagrees != 0 || theirs.digest != mine.digest;
    if (work_.disagrees) return;
    std::byte* const own = payload(work_);
    const std::byte* const other = work_.peer_message + sizeof theirs;
    const bool is_lower = from == source::lower_nodes;
    if (from == source::all_nodes) mine.bytes = 0;
    else if (how_ == merging::folded)
      return work_.fold(own, is_lower ? other : own, is_lower ? own : other, mine.bytes);
    if (is_lower) std::memmove(own + theirs.bytes, own, mine.bytes);
    std::memcpy(is_lower ? own : own + mine.bytes, other, theirs.bytes);
    mine.bytes += theirs.bytes;
  }

  job& work_;
  merging how_;
  std::size_t players_;
  std::size_t pairs_;
};

/// Gives the node the leader's verdict, and `bytes` of its payload. After a disagreement no further step comes.
inline void tell_node(job& work, std::size_t bytes) {
  const region& result = work.describe(0, payload(work), bytes);
  work.run_on_node(on_node::broadcast, result, result, 0);
}

inline bool arrive(job& work, position) { return open_message(work, 0), work.run_on_node(on_node::barrier), true; }
inline bool release(job& work, position) { return work.run_on_node(on_node::barrier), true; }

inline constexpr algorithm empty_meeting{&arrive, &leader_butterfly::run<merging::joined>, &release, true};

inline const algorithm* barrier(job&) { return &empty_meeting; }

}  // namespace coll::detail::two_level
