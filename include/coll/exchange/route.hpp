// The links of a plan, and the check that each has a matching other end.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "coll/collective/sparse_alltoall.hpp"
#include "coll/core/context.hpp"

namespace coll::detail {

/// One link of a plan, as one of its two ends sees it. Between two ranks, links match in listed order.
struct link_end {
  int peer = no_rank;
  extent_list extents{};
  std::string name{};  ///< For errors. If empty, its place in the list names it.
};

struct route {
  std::vector<link_end> sends;
  std::vector<link_end> receives;
};

/// One end of a link, in a form that can travel.
struct link_offer {
  static link_offer of(const link_end& end, const char* role, std::size_t index, const element_type& element) {
    link_offer offer{element.id, end.extents};
    (end.name.empty() ? text({role, " ", index}) : end.name).copy(offer.name.data(), offer.name.size() - 1);
    element.name.copy(offer.element_name.data(), offer.element_name.size() - 1);
    return offer;
  }

  [[nodiscard, gnu::cold]] std::string words(int rank, const char* preposition, int other) const {
    return text({name.data(), " of rank ", rank, " (", shape_text(extents), " of ", element_name.data(), ", ",
                 preposition, " rank ", other, ")"});
  }

  std::uint64_t element_id = 0;
  extent_list extents{};
  std::array<char, 64> name{};
  std::array<char, 64> element_name{};
};

using offers_by_rank = std::map<int, std::vector<link_offer>>;

inline offers_by_rank offers_of(const std::vector<link_end>& ends, const char* role, const element_type& element) {
  offers_by_rank offers;
  for (std::size_t i = 0; i != ends.size(); ++i)
    if (ends[i].peer != no_rank) offers[ends[i].peer].push_back(link_offer::of(ends[i], role, i, element));
  return offers;
}

/// Matches what `source` sends to this rank with what this rank receives from it.
inline void match_offers(const std::vector<link_offer>& sent, const std::vector<link_offer>& awaited, int source,
                         int me, const call_site& site) {
  for (std::size_t i = 0; i != larger(sent.size(), awaited.size()); ++i) {
    if (i == awaited.size()) site.fail<mismatch_error>({sent[i].words(source, "to", me), " has no matching receive"});
    if (i == sent.size()) site.fail<mismatch_error>({awaited[i].words(me, "from", source), " has no matching send"});
    if (sent[i].element_id != awaited[i].element_id || sent[i].extents != awaited[i].extents)
      site.fail<mismatch_error>(
          {sent[i].words(source, "to", me), " does not match ", awaited[i].words(me, "from", source)});
  }
}

/// Gives each rank's offers to their destinations.
inline offers_by_rank send_offers(context& comm, const offers_by_rank& offers, const call_site& site) {
  struct offer_post final : sparse_messages {
    region make_target(int source, std::size_t bytes) override {
      arrived[source].resize(bytes / sizeof(link_offer));
      return describe_bytes(arrived[source].data(), bytes);
    }
    offers_by_rank arrived;
  } post;
  for (const auto& [destination, sent] : offers)
    post.outgoing.push_back({destination, describe_bytes(sent.data(), sent.size() * sizeof(link_offer))});
  run_sparse(comm, post, site);
  return std::move(post.arrived);
}

/// Collective; every error is thrown on all ranks. It costs one message for each destination, and three small
/// collectives.
inline void require_matching_ends(context& comm, const route& links, const element_type& element,
                                  const call_site& site) {
  const offers_by_rank arrived = send_offers(comm, offers_of(links.sends, "send", element), site);
  agree(comm, site, [&](signature&) {
    offers_by_rank awaited = offers_of(links.receives, "receive", element);
    for (const auto& [source, sent] : arrived) {
      match_offers(sent, awaited[source], source, comm.rank(), site);
      awaited.erase(source);
    }
    for (const auto& [source, unsent] : awaited) match_offers({}, unsent, source, comm.rank(), site);
  });
}

}  // namespace coll::detail
