// Finds two among many buffers that overlap, in a time that grows little faster than the runs of their elements.
#pragma once

#include "coll/data/overlap.hpp"
#include "coll/memory/small_list.hpp"

namespace coll::detail {

/// From a buffer's lowest address to beyond its highest.
struct address_span {
  static address_span of(const region& buffer, std::size_t index) {
    const address_runs runs{buffer};
    return {runs.begin(), runs.limit(), index};
  }

  bool operator<(const address_span& other) const { return begin < other.begin; }

  std::uintptr_t begin;
  std::uintptr_t end;
  std::size_t index;
};

/// `spans` are those of the buffers that have elements, and `what` names them. Only where spans meet, as those of the
/// columns of a matrix do, are the buffers' runs merged in order of address.
template <std::size_t Few, class Describe>
void require_apart(small_list<address_span, Few>& spans, Describe buffer, const char* what, const call_site& site) {
  struct walk {
    bool operator<(const walk& other) const { return begin > other.begin; }
    std::uintptr_t begin;
    std::size_t place;
  };
  spans.sort();
  std::vector<address_runs> runs;
  small_list<walk> heap;
  for (std::size_t first = 0, last = 0; first != spans.size(); first = last) {
    for (std::uintptr_t end = spans[first].end; last != spans.size() && spans[last].begin < end; ++last)
      end = std::max(end, spans[last].end);
    if (last == first + 1) continue;
    runs.clear();
    for (std::size_t i = first; i != last; ++i)
      heap.push_back({runs.emplace_back(buffer(spans[i].index)).begin(), i - first});
    for (address_span latest{0, 0, 0}; !heap.empty();) {
      std::pop_heap(heap.begin(), heap.end());
      walk& next = heap[heap.size() - 1];
      address_runs& run = runs[next.place];
      const std::size_t index = spans[first + next.place].index;
      if (run.begin() < latest.end && run.end() > latest.begin && index != latest.index)
        site.fail({what, smaller(index, latest.index), " and ", larger(index, latest.index), " overlap"});
      if (run.end() > latest.end) latest = {run.begin(), run.end(), index};
      if (run.advance()) next.begin = run.begin(), std::push_heap(heap.begin(), heap.end());
      else heap.truncate(heap.size() - 1);
    }
  }
}

}  // namespace coll::detail
