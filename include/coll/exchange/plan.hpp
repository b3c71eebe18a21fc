// What every exchange stands on: fixed links, checked against the peers once and then run many times.
//
// All links to one peer share one message. A plan knows where each lies in it, and how each peer is reached.
#pragma once

#include <algorithm>
#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "coll/comm/communicator.hpp"
#include "coll/exchange/route.hpp"
#include "coll/transport/peer.hpp"

namespace coll::detail {

/// Whether a link always carries one value for each of its cells, or as many as a run's fields have.
enum class link_depth : std::uint8_t { one, any };

/// Where a link lies in its peer's message, at depth 1.
struct placed_link {
  enum class way : std::uint8_t {
    nowhere,  ///< Its peer is `no_rank`.
    packed,
    alone  ///< It is long, and has an MPI message of its own, which needs no copy.
  };

  int rank = no_rank;
  extent_list extents{};
  way travels = way::nowhere;
  std::size_t peer = 0;
  std::size_t offset = 0;
  std::size_t bytes = 0;
};

class plan {
 public:
  /// Collective. `list(route&, signature&)` fills in the links and what ranks must share, or throws. Every error is
  /// thrown on all ranks.
  template <class List>
  plan(const communicator& comm, const element_type& element, link_depth depth, const call_site& site, List list)
      : comm_(comm), site_(site) {
    route links;
    agree(*state_of(comm), site, [&](signature& shared) { list(links, shared); });
    connect(*state_of(comm), links, element, depth);
    const std::scoped_lock lock{living().mutex};
    entry_ = living().plans.insert(living().plans.end(), this);
  }

  plan(const plan&) = delete;
  plan& operator=(const plan&) = delete;
  ~plan() {
    const std::scoped_lock lock{living().mutex};
    living().plans.erase(entry_);
  }

  [[nodiscard]] const communicator& comm() const { return comm_; }
  [[nodiscard]] const call_site& site() const { return site_; }
  [[nodiscard]] const std::vector<peer>& peers() const { return peers_; }
  [[nodiscard]] const std::vector<placed_link>& sends(bool back = false) const { return links_[back ? 1 : 0]; }
  [[nodiscard]] const std::vector<placed_link>& receives(bool back = false) const { return sends(!back); }

  /// For links that travel alone. Ends that disagree on the direction must not match each other's.
  [[nodiscard]] int lone_tag(bool back) const { return tag_ + (back ? 2 : 1); }

  /// Numbers a new run. Where there are slots, runs use them in that order.
  std::uint64_t next_run() { return ++runs_started_; }
  [[nodiscard]] bool slots_are_free_for(std::uint64_t run) const {
    return !has_slots_ || runs_ended_.load(std::memory_order_acquire) + 1 == run;
  }
  void end_run(std::uint64_t run) { runs_ended_.store(run, std::memory_order_release); }

  /// Tells the peers of this node that no further run will come.
  void depart(node::presence reason) {
    for (const peer& other : peers_)
      if (other.slots) other.slots->depart(reason);
  }

  /// What `rank` is blocked in until this rank does the same: a collective, or a run of another plan. Empty if there is
  /// no such thing, or shared memory does not show it.
  [[nodiscard, gnu::cold]] std::string other_business_of(int rank) const {
    node::team* const team = state_of(comm_)->team();
    if (team != nullptr && team->members().is_ahead(to_size(rank))) return team->members().last_call(to_size(rank));
    const std::scoped_lock lock{living().mutex};
    for (const plan* other : living().plans) {
      if (other->comm_ != comm_) continue;
      for (const peer& known : other->peers_)
        if (known.rank == rank && known.slots && known.slots->other_blocked() > other->runs_started_)
          return text({"the plan of ", other->site_.label()});
    }
    return {};
  }

 private:
  struct plan_list {
    std::mutex mutex;
    std::list<const plan*> plans;
  };

  /// Never destroyed, since a plan may be static.
  static plan_list& living() {
    static auto* const all_plans = new plan_list;
    return *all_plans;
  }

  /// From here on, a message of its own costs less than the two copies that it saves.
  static constexpr std::size_t lone_bytes = 4096;

  void connect(context& comm, const route& links, const element_type& element, link_depth depth) {
    require_matching_ends(comm, links, element, site_);
    tag_ = comm.next_plan_tags(3);
    list_peers(links, comm.rank());
    find_near_peers(comm, peers_, tag_, site_);

    const limits& bounds = comm.ranks().bounds;
    const std::size_t largest_slot = 4 * bounds.slot_bytes;
    for (const std::size_t side : {0U, 1U})
      for (const link_end& end : side == 0 ? links.sends : links.receives)
        place(end, side, end.extents.product(0, end.extents.ndim) * element.size, depth, bounds);

    for (peer& other : peers_) {
      const std::size_t unit = larger(other.bytes[0], other.bytes[1]);
      const auto room = [&](std::size_t fields, std::size_t most) {
        return smaller(smaller(unit, most) * (depth == link_depth::any ? fields : 1), most);
      };
      // Slots are real memory, so the longer a message, the fewer fields they are made for.
      other.slot_bytes = larger(room(32, largest_slot / 8), room(4, largest_slot));
      other.route = {comm.private_comm(), other.rank, tag_,
                     smaller(sizeof(run_label) + room(32, bounds.chunk_bytes), bounds.mpi_count)};
    }
    share_slots(comm, peers_, tag_, site_);
    for (const peer& other : peers_) has_slots_ = has_slots_ || other.slots;
  }

  void list_peers(const route& links, int me) {
    std::vector<int> ranks;
    for (const std::vector<link_end>* ends : {&links.sends, &links.receives})
      for (const link_end& end : *ends)
        if (end.peer != no_rank) ranks.push_back(end.peer);
    std::sort(ranks.begin(), ranks.end());
    ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
    peers_ = std::vector<peer>(ranks.size());
    for (std::size_t i = 0; i != ranks.size(); ++i) {
      peers_[i].rank = ranks[i];
      peers_[i].is_self = ranks[i] == me;
    }
  }

  void place(const link_end& end, std::size_t side, std::size_t bytes, link_depth depth, const limits& bounds) {
    placed_link& link = links_[side].emplace_back(placed_link{end.peer, end.extents});
    link.bytes = bytes;
    if (end.peer == no_rank) return;
    const auto other = std::lower_bound(peers_.begin(), peers_.end(), end.peer,
                                        [](const peer& known, int rank) { return known.rank < rank; });
    link.peer = to_size(other - peers_.begin());
    link.offset = other->bytes[side];
    const bool is_long = other->is_near ? link.offset + bytes > bounds.slot_bytes : bytes >= lone_bytes;
    const bool is_alone = depth == link_depth::one && !other->is_self && is_long;
    link.travels = is_alone ? placed_link::way::alone : placed_link::way::packed;
    if (!is_alone) other->bytes[side] += bytes;
  }

  communicator comm_;
  call_site site_;
  std::array<std::vector<placed_link>, 2> links_;
  std::vector<peer> peers_;
  int tag_ = 0;
  bool has_slots_ = false;
  std::uint64_t runs_started_ = 0;
  std::atomic<std::uint64_t> runs_ended_{0};
  std::list<const plan*>::iterator entry_;
};

}  // namespace coll::detail
