// A distributed directory, in which the holders of an id meet.
//
// A hash gives each id a home rank, so any pattern of ids spreads evenly. To send them straight there would take a
// message to every rank. Instead they hop, one digit of the distance at a time, and so a rank talks to few others.
// Answers retrace the hops, and fan out on the way: a home sends few copies even of an id that all ranks hold.
#pragma once

#include "coll/collective/sparse_alltoall.hpp"
#include "coll/core/context.hpp"
#include "coll/exchange/graph_exchange.hpp"

namespace coll::detail {

/// Numbers for or from some ranks, in rising order of those.
using lists_by_rank = std::vector<link>;

/// It adds the rank if need be.
inline index_list& list_for(lists_by_rank& lists, std::int64_t rank) {
  auto place = std::partition_point(lists.begin(), lists.end(), [rank](const link& each) { return each.peer < rank; });
  if (place == lists.end() || place->peer != rank) place = lists.insert(place, link{rank});
  return place->indices;
}

/// Collective. Gives each list to its rank, and returns those that arrive.
inline lists_by_rank exchange_lists(context& comm, const lists_by_rank& sent, const call_site& site) {
  struct list_post final : sparse_messages {
    region make_target(int source, std::size_t bytes) override {
      index_list& list = list_for(arrived, source);
      list.resize(bytes / sizeof list[0]);
      return describe_bytes(list.data(), bytes);
    }
    lists_by_rank arrived;
  } post;
  for (const auto& [peer, list] : sent)
    post.outgoing.push_back({std::int64_t{peer}, describe_bytes(list.data(), list.size() * sizeof list[0])});
  run_sparse(comm, post, site);
  return std::move(post.arrived);
}

/// A cell that has an id. It travels as three numbers of a list.
struct id_holder {
  static constexpr std::size_t numbers = 3;

  bool operator<(const id_holder& other) const {
    return id != other.id ? id < other.id : rank != other.rank ? rank < other.rank : index < other.index;
  }

  void append_to(index_list& list) const {
    for (const std::int64_t number : {id, rank, index}) list.push_back(number);
  }

  std::int64_t id;  ///< Its bits.
  std::int64_t rank;
  std::int64_t index;
};

/// In rising order.
class id_holders : public small_list<id_holder> {
 public:
  using group = std::span<const id_holder>;

  /// Those of one id.
  [[nodiscard]] group of(std::int64_t id) const {
    const id_holder* const first = first_of(id);
    return leading({first, end()}, id);
  }

  [[nodiscard]] bool has(std::int64_t id) const {
    const id_holder* const first = first_of(id);
    return first != end() && first->id == id;
  }

  void for_each_id(callback<void(group)> visit) const {
    for (group rest{begin(), end()}; !rest.empty();) {
      const group next = leading(rest, rest[0].id);
      visit(next);
      rest = rest.subspan(next.size());
    }
  }

 private:
  [[nodiscard]] const id_holder* first_of(std::int64_t id) const {
    return begin() + partition_point([id](const id_holder& each) { return each.id < id; });
  }

  static group leading(group all, std::int64_t id) {
    std::size_t count = 0;
    while (count != all.size() && all[count].id == id) ++count;
    return all.first(count);
  }
};

class id_directory {
 public:
  /// Given all holders of one id, at its home, it adds those that each of them is to learn of.
  using selector = callback<void(id_holders::group, id_holders&)>;

  id_directory(context& comm, const call_site& site) : comm_(comm), site_(site) {}

  /// Collective. `own` lists this rank's holders. Returns what was selected for their ids.
  id_holders look_up(index_list own, selector select) {
    std::vector<lists_by_rank> trail(1);
    list_for(trail[0], comm_.rank()) = std::move(own);
    for (std::size_t step = 1, base = radix(); step < comm_.ranks.size; step *= base)
      trail.push_back(exchange_lists(comm_, next_hops(trail.back(), step, base), site_));
    id_holders answers;
    holders_in(trail.back()).for_each_id([&](id_holders::group all) { select(all, answers); });
    for (; trail.size() != 1; trail.pop_back())
      answers = holders_in(exchange_lists(comm_, replies(trail.back(), answers), site_));
    return answers;
  }

  static std::size_t home_of(std::int64_t id, std::size_t ranks) {
    return (mix(mix(mix(1, static_cast<std::uint64_t>(id)), 0), 0) >> 32U) * ranks >> 32U;
  }

 private:
  /// The least that needs no more hops than the largest would.
  [[nodiscard]] std::size_t radix() const {
    const auto hops = [this](std::size_t base) {
      std::size_t count = 0;
      for (std::size_t reach = 1; reach < comm_.ranks.size; reach *= base) ++count;
      return count;
    };
    std::size_t base = 2 * comm_.ranks.bounds.fan;
    while (base != 2 && hops(base - 1) == hops(base)) --base;
    return base;
  }

  [[nodiscard]] lists_by_rank next_hops(const lists_by_rank& held, std::size_t step, std::size_t base) const {
    const std::size_t rank = comm_.ranks.rank;
    const std::size_t ranks = comm_.ranks.size;
    lists_by_rank next;
    for (const auto& [source, list] : held)
      for (std::size_t at = 0; at != list.size(); at += id_holder::numbers) {
        const std::size_t digit = (home_of(list[at], ranks) + ranks - rank) % ranks / step % base;
        holder_at(list, at).append_to(list_for(next, to_signed((rank + digit * step) % ranks)));
      }
    return next;
  }

  /// Each rank gets the answers for the ids that it has passed on, once.
  static lists_by_rank replies(const lists_by_rank& asked, const id_holders& answers) {
    lists_by_rank result;
    for (const auto& [source, list] : asked) {
      small_list<std::int64_t> ids;
      for (std::size_t at = 0; at != list.size(); at += id_holder::numbers)
        if (answers.has(list[at])) ids.push_back(list[at]);
      ids.sort_unique();
      for (const std::int64_t id : ids)
        for (const id_holder& each : answers.of(id)) each.append_to(list_for(result, source));
    }
    return result;
  }

  static id_holder holder_at(const index_list& list, std::size_t at) { return {list[at], list[at + 1], list[at + 2]}; }

  static id_holders holders_in(const lists_by_rank& lists) {
    id_holders all;
    for (const auto& [source, list] : lists)
      for (std::size_t at = 0; at != list.size(); at += id_holder::numbers) all.push_back(holder_at(list, at));
    all.sort();
    return all;
  }

  context& comm_;
  const call_site& site_;
};

}  // namespace coll::detail
