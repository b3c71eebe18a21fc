#pragma once

#include "coll/core/call_sequence.hpp"
#include "coll/data/overlap.hpp"
#include "coll/exchange/id_directory.hpp"
#include "coll/exchange/id_links.hpp"

namespace coll::detail {

/// This rank's ids.
class id_cells {
 public:
  /// Collective.
  id_cells(context& comm, const any_integers& ids, any_integer owned, const call_site& site)
      : comm_(comm), site_(site), ids_(ids), owned_(owned.magnitude()) {
    const auto check = [&](signature& shared) {
      shared.element = ids.cells().element;
      if (!owned.below(ids.size() + 1))
        site.fail({"owned cannot be ", owned, ", as the number of ids is ", ids.size()});
      require_readable(ids.cells(), site);
      comm.require_reachable(ids.cells(), site);
    };
    call_sequence::run(comm, site, check, [&](call_sequence&) { entries_ = ids.fetch(memory_); });
  }

  [[nodiscard]] any_integer id(std::size_t index) const { return ids_.at(entries_, index); }

  [[nodiscard]] std::int64_t bits(std::size_t index) const {
    const any_integer value = id(index);
    return value.negative() ? value.clamped() : static_cast<std::int64_t>(value.magnitude());
  }

  /// Collective. In the directory, a ghost has a negative index. If `use` throws, the other ranks stop waiting.
  void look_up(id_directory::selector select, callback<void(const id_holders&)> use) const {
    call_sequence::run(comm_, site_, {}, [&](call_sequence&) {
      index_list own;
      own.reserve(ids_.size() * id_holder::numbers);
      for (std::size_t i = 0; i != ids_.size(); ++i)
        id_holder{bits(i), comm_.rank(), i < owned_ ? to_signed(i) : -1}.append_to(own);
      use(id_directory{comm_, site_}.look_up(std::move(own), select));
    });
  }

 private:
  context& comm_;
  const call_site& site_;
  const any_integers& ids_;
  std::size_t owned_;
  scratch_pool memory_;
  const std::byte* entries_ = nullptr;
};

COLL_DETAIL_INLINE graph_options link_ghosts(context& comm, const any_integers& ids, any_integer owned,
                                             const call_site& site) {
  const id_cells cells{comm, ids, owned, site};
  graph_options links{.size = ids.size()};
  std::string fault;
  // Two owners are enough for an error.
  const auto select_owners = [](id_holders::group all, id_holders& selected) {
    const std::size_t most = selected.size() + 2;
    for (const id_holder& each : all)
      if (all.size() > 1 && each.index >= 0 && selected.size() != most) selected.push_back(each);
  };
  cells.look_up(select_owners, [&](const id_holders& known) {
    lists_by_rank wanted;
    for (std::size_t i = 0; i != ids.size() && fault.empty(); ++i) {
      const id_holders::group owners = known.of(cells.bits(i));
      if (owners.size() > 1)
        fault = text({"id ", cells.id(i), " has two owners: index ", owners[0].index, " of rank ", owners[0].rank,
                      ", and index ", owners[1].index, " of rank ", owners[1].rank});
      if (i < owned.magnitude()) continue;
      if (owners.empty()) {
        fault = text({"id ", cells.id(i), " has no owner, but is a ghost"});
      } else {
        list_for(wanted, owners[0].rank).push_back(owners[0].index);
        list_for(links.receives, owners[0].rank).push_back(to_signed(i));
      }
    }
    links.sends = exchange_lists(comm, wanted, site);
  });
  agree(comm, site, [&](signature&) {
    if (!fault.empty()) site.fail<mismatch_error>({fault});
  });
  return links;
}

COLL_DETAIL_INLINE graph_options link_holders(context& comm, const any_integers& ids, const call_site& site) {
  graph_options links{.size = ids.size()};
  const auto select_shared = [](id_holders::group all, id_holders& selected) {
    for (const id_holder& each : all)
      if (all.size() > 1) selected.push_back(each);
  };
  // Both ends list pairs by id, then by the sender's index, and then by the receiver's.
  const auto link_pairs = [&](id_holders::group all) {
    small_list<const id_holder*, 8> own;
    for (const id_holder& each : all)
      if (each.rank == comm.rank()) own.push_back(&each);
    for (const id_holder* const from : own)
      for (const id_holder& to : all)
        if (from != &to) list_for(links.sends, to.rank).push_back(from->index);
    for (const id_holder& from : all)
      for (const id_holder* const to : own)
        if (&from != to) list_for(links.receives, from.rank).push_back(to->index);
  };
  id_cells{comm, ids, ids.size(), site}.look_up(select_shared,
                                                [&](const id_holders& known) { known.for_each_id(link_pairs); });
  return links;
}

}  // namespace coll::detail
