// The cells that a mesh sends, or those that it receives.
#pragma once

#include "coll/exchange/graph_exchange.hpp"
#include "coll/memory/small_list.hpp"

namespace coll::detail {

/// The indices of all sends, or of all receives, one link after another.
struct cell_list {
  using cells = small_list<std::size_t>;

  void add(const link& given, int peer) {
    if (peer != no_rank)
      for (const std::int64_t index : given.indices) indices.push_back(to_size(index));
    const auto is_gap = [](std::size_t a, std::size_t b) { return b != a + 1; };
    auto* const first = indices.begin() + to_signed(starts.back());
    is_block.push_back(first != indices.end() && std::adjacent_find(first, indices.end(), is_gap) == indices.end());
    starts.push_back(indices.size());
  }

  /// Once all links are added.
  void analyze() {
    distinct = indices;
    distinct.sort_unique();
    places.reserve(indices.size());
    cells last_use(distinct.size());
    for (std::size_t& use : last_use) use = dyn;
    for (std::size_t i = 0; i + 1 != starts.size(); ++i)
      for (std::size_t at = starts[i], stretch = at; at != starts[i + 1]; ++at) {
        places.push_back(distinct.partition_point([&](std::size_t index) { return index < indices[at]; }));
        const std::size_t earlier = std::exchange(last_use[places.back()], at);
        if (earlier == dyn) continue;
        overwritten.push_back(earlier);
        if (earlier >= stretch) cuts.push_back(stretch = at);
      }
    overwritten.sort();
  }

  cells indices;
  cells starts{1};            ///< Where each link begins in `indices`, and where the last one ends.
  small_list<bool> is_block;  ///< Whether a link's indices count up by one, as those of appended ghosts do.
  cells cuts;                 ///< Where links are cut into stretches in which no index repeats.
  cells overwritten;          ///< Where an index stands that comes again later.
  cells distinct;             ///< Each index once.
  cells places;               ///< For each of `indices`, its place in `distinct`.
};

}  // namespace coll::detail
