// The links of a plan, and the check that each has a matching other end.
#pragma once

#include "coll/collective/sparse_alltoall.hpp"
#include "coll/core/context.hpp"

namespace coll::detail {

/// One link of a plan, as one of its two ends sees it. Between two ranks, links match in listed order.
struct link_end {
  bool operator<(const link_end& other) const { return peer != other.peer ? peer < other.peer : index < other.index; }

  [[nodiscard, gnu::cold]] std::string words(int rank, const char* preposition, int other) const {
    return text({name.view(), " of rank ", rank, " (", shape_text(extents), " of ", element_name.view(), ", ",
                 preposition, " rank ", other, ")"});
  }

  int peer = no_rank;
  extent_list extents{};
  fixed_text<64> name{};          ///< For errors. If empty, its place in the list names it.
  std::size_t element_bytes = 0;  ///< Set where the links of a plan differ in it.

  // Filled in for the comparison.
  std::size_t index = 0;
  std::uint64_t element_id = 0;
  fixed_text<64> element_name{};
};

struct route {
  small_list<link_end> sends;
  small_list<link_end> receives;
};

/// The ends that have a peer, in the order of their peers, and in a form that can travel.
inline small_list<link_end> comparable(const small_list<link_end>& ends, const char* role,
                                       const element_type& element) {
  small_list<link_end> result;
  for (std::size_t i = 0; i != ends.size(); ++i) {
    if (ends[i].peer == no_rank) continue;
    link_end& end = result.push_back(ends[i]);
    if (end.name.view().empty()) end.name.assign(text({role, " ", i}));
    end.index = i;
    end.element_id = element.id;
    end.element_name.assign(element.name);
  }
  result.sort();
  return result;
}

struct link_post final : sparse_messages {
  void add(int peer, const void* data, std::size_t bytes) { outgoing.push_back({peer, describe_bytes(data, bytes)}); }

  region make_target(int source, std::size_t bytes) override {
    return incoming.push_back({source, describe_bytes(memory.take(bytes), bytes)}).data;
  }
  small_list<addressed> incoming;
  scratch_pool memory;
};

/// Gives each rank's sends to their destinations. Returns those that arrive, with their sources as peers.
template <class End>
small_list<End> exchange_sends(context& comm, const small_list<End>& sends, const call_site& site) {
  link_post post;
  for (std::size_t first = 0, end = 0; first != sends.size(); first = end) {
    while (end != sends.size() && sends[end].peer == sends[first].peer) ++end;
    post.add(sends[first].peer, &sends[first], (end - first) * sizeof(End));
  }
  run_sparse(comm, post, site);
  small_list<End> arrived;
  for (const auto& [source, data] : post.incoming)
    for (std::size_t at = 0; at != data.bytes; at += sizeof(End))
      arrived.push_back(*reinterpret_cast<const End*>(data.address(at))).peer = static_cast<int>(source.magnitude());
  arrived.sort();
  return arrived;
}

/// Collective; every error is thrown on all ranks. It costs one message for each destination, and three small
/// collectives.
inline void require_matching_ends(context& comm, const route& links, const element_type& element,
                                  const call_site& site) {
  const small_list<link_end> sent = exchange_sends(comm, comparable(links.sends, "send", element), site);
  const small_list<link_end> awaited = comparable(links.receives, "receive", element);
  const auto send = [&](std::size_t i) { return sent[i].words(sent[i].peer, "to", comm.rank()); };
  const auto receive = [&](std::size_t i) { return awaited[i].words(comm.rank(), "from", awaited[i].peer); };
  agree(comm, site, [&](signature&) {
    for (std::size_t i = 0; i != larger(sent.size(), awaited.size()); ++i) {
      const int sender = i < sent.size() ? sent[i].peer : INT_MAX;
      const int source = i < awaited.size() ? awaited[i].peer : INT_MAX;
      if (sender < source) site.fail<mismatch_error>({send(i), " has no matching receive"});
      if (source < sender) site.fail<mismatch_error>({receive(i), " has no matching send"});
      if (sent[i].element_id != awaited[i].element_id || sent[i].extents != awaited[i].extents)
        site.fail<mismatch_error>({send(i), " does not match ", receive(i)});
    }
  });
}

}  // namespace coll::detail
