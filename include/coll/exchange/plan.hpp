// What every exchange stands on: fixed links, checked against the peers once and then run many times.
//
// All links to one peer share one message. A plan knows where each lies in it, and how each peer is reached.
#pragma once

#include "coll/core/shared_segment.hpp"
#include "coll/exchange/peer.hpp"
#include "coll/exchange/route.hpp"

namespace coll::detail {

/// How much a link carries.
enum class link_depth : std::uint8_t {
  one,  ///< One value for each of its cells.
  any,  ///< As many for each cell as `plan::resize` has said.
  told  ///< What the sender likes. Its extents only say how much can travel at once.
};

/// Where a link lies in its peer's message.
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
  std::size_t bytes = 0;  ///< At depth 1.
  std::size_t alignment = 1;
};

class plan;

/// The plans that live on one communicator.
struct plan_registry {
  static constexpr int tags_of_a_plan = 3;

  struct entry {
    int tag;  ///< The first of those under which this rank receives the plan's messages.
    const plan* owner;
  };

  /// When the tags run out it starts over, and passes over those in use.
  int add(const plan& made, int largest, const call_site& site) {
    const int count = (largest - private_tag::first_plan) / tags_of_a_plan;
    const std::scoped_lock lock{mutex};
    if (plans.size() >= to_size(count)) site.fail<error>({"MPI's tags suffice for ", count, " plans at a time"});
    for (;;) {
      const int tag = private_tag::first_plan + std::exchange(next, (next + 1) % count) * tags_of_a_plan;
      if (const std::size_t at = place_of(tag); at == plans.size() || plans[at].tag != tag) {
        plans.insert(at, {tag, &made});
        return tag;
      }
    }
  }

  void remove(int tag) {
    const std::scoped_lock lock{mutex};
    plans.erase(place_of(tag));
  }

  [[nodiscard]] std::size_t place_of(int tag) const {
    return plans.partition_point([tag](const entry& known) { return known.tag < tag; });
  }

  std::mutex mutex;
  small_list<entry> plans;
  int next = 0;
  std::uint64_t built = 0;
};

class plan {
 public:
  /// From here on, a message of its own costs less than the two copies that it saves.
  static constexpr std::size_t lone_bytes = 4096;

  /// Collective. `list` fills in the links and what ranks must share, or throws. Every error is thrown on all ranks.
  plan(const communicator& comm, const element_type& element, link_depth depth, const call_site& site,
       callback<void(route&, signature&)> list)
      : comm_(comm), state_(*state_of(comm)), site_(site) {
    const collective_guard guard{state_, site};
    route links;
    try {
      agree(state_, site, [&](signature& shared) {
        list(links, shared);
        lay_out(links, element, depth);
        if (!state_.plans) state_.plans = make_handle<plan_registry>();
        tag_ = registry().add(*this, std::min(largest_tag(), state_.ranks.bounds.plan_tag), site);
      });
      require_matching_ends(state_, links, element, site);
      connect(depth);
      number_ = ++registry().built;
    } catch (...) {
      if (tag_ != 0) registry().remove(tag_);
      throw;
    }
  }
  plan(const plan&) = delete;
  plan& operator=(const plan&) = delete;

  ~plan() {
    if (state_.driver.is_forked()) return;
    depart(shm::presence::left);
    registry().remove(tag_);
  }

  [[nodiscard]] const communicator& comm() const { return comm_; }
  [[nodiscard]] const call_site& site() const { return site_; }
  [[nodiscard]] std::vector<peer>& peers() { return peers_; }
  [[nodiscard]] bool has_slots() const { return has_slots_; }
  [[nodiscard]] bool uses_device_boxes() const {
    return (state_.chosen.device_paths & device_paths::ipc) != 0 && !state_.chosen.mpi_only;
  }
  [[nodiscard]] const small_list<placed_link>& sends(bool back = false) const { return links_[back ? 1 : 0]; }
  [[nodiscard]] const small_list<placed_link>& receives(bool back = false) const { return sends(!back); }

  /// Its place among those built on the communicator, which is the same on all ranks.
  [[nodiscard]] std::uint64_t number() const { return number_; }

  /// Between runs: places the links anew. `depth` is given 0 for a send or 1 for a receive, and its index.
  void resize(callback<std::size_t(std::size_t, std::size_t)> depth) {
    for (const std::size_t side : {0U, 1U}) {
      for (peer& other : peers_) other.lengths[side] = 0;
      for (std::size_t i = 0; i != links_[side].size(); ++i)
        if (placed_link& link = links_[side][i]; link.travels == placed_link::way::packed)
          add_to_message(link, side, depth(side, i));
    }
  }

  [[nodiscard]] std::uint64_t runs_started() const { return runs_started_.load(std::memory_order_relaxed); }

  /// Returns the number of the last.
  std::uint64_t start_runs(std::uint64_t count) {
    runs_started_.store(runs_started() + count, std::memory_order_relaxed);
    return runs_started();
  }

  /// Tells the peers of this node that no further run will come.
  void depart(shm::presence reason) {
    for (peer& other : peers_)
      if (other.slots) other.slots->depart(reason);
  }

  /// What `rank` is blocked in until this rank does the same: a collective, or a run of another plan. Empty if there is
  /// no such thing, or shared memory does not show it. It is for a process whose only thread waits.
  [[nodiscard, gnu::cold]] std::string current_call_of(int rank) const {
    if (state_.driver.has_threads()) return {};
    const shm::roster* const members = state_.members();
    if (members != nullptr && members->holds(to_size(rank)) && members->blocked_in(to_size(rank)) > members->calls())
      return members->last_call(to_size(rank));
    const std::scoped_lock lock{registry().mutex};
    for (const auto& [tag, other] : registry().plans)
      for (const peer& known : other->peers_)
        if (known.rank == rank && known.slots && known.slots->other_blocked() > other->runs_started())
          return text({"the plan of ", other->site_.label()});
    return {};
  }

 private:
  [[nodiscard]] plan_registry& registry() const { return *static_cast<plan_registry*>(state_.plans.get()); }
  [[nodiscard]] const limits& bounds() const { return state_.ranks.bounds; }

  void lay_out(const route& links, const element_type& element, link_depth depth) {
    rank_set ranks;
    for (const auto* ends : {&links.sends, &links.receives})
      for (const link_end& end : *ends)
        if (end.peer != no_rank) ranks.push_back(end.peer);
    ranks.sort_unique();
    peers_ = std::vector<peer>(ranks.size());
    for (std::size_t i = 0; i != ranks.size(); ++i) {
      peer& other = peers_[i];
      const int rank = other.rank = ranks[i];
      other.is_self = rank == state_.rank();
      other.tells_length = depth == link_depth::told;
      other.is_near = !other.is_self && !state_.chosen.mpi_only && state_.places.shares_node_with(rank);
    }
    for (const std::size_t side : {0U, 1U})
      for (const link_end& end : side == 0 ? links.sends : links.receives) {
        placed_link& link = links_[side].push_back({end.peer, end.extents});
        const std::size_t size = end.element_bytes != 0 ? end.element_bytes : element.size;
        link.bytes = end.extents.count() * size;
        link.alignment = smaller(size & (~size + 1), alignof(std::max_align_t));
        if (end.peer != no_rank)
          place(link, ranks.partition_point([&](int rank) { return rank < end.peer; }), side, depth);
      }
  }

  void place(placed_link& link, std::size_t index, std::size_t side, link_depth depth) {
    peer& other = peers_[link.peer = index];
    const bool is_long = other.is_near ? other.bytes[side] + link.bytes > bounds().slot_bytes && !uses_device_boxes()
                                       : link.bytes >= lone_bytes;
    const bool is_alone = depth == link_depth::one && !other.is_self && is_long;
    link.travels = is_alone ? placed_link::way::alone : placed_link::way::packed;
    if (!is_alone) other.bytes[side] = add_to_message(link, side, 1);
  }

  /// Puts it at the end of its peer's message, and returns the new length. Kernels of a device need it aligned.
  std::size_t add_to_message(placed_link& link, std::size_t side, std::size_t depth) {
    std::size_t& length = peers_[link.peer].lengths[side];
    link.offset = depth != 0 ? round_up(length, link.alignment) : length;
    return length = link.offset + link.bytes * depth;
  }

  /// Tells each peer this rank's tags, and gives slots to the near ones. If either end cannot have its half, both do
  /// without.
  void connect(link_depth depth) {
    handshake tags{state_, site_};
    std::vector<shared_segment> segments(peers_.size());
    shared_segment* segment = segments.data();
    for (peer& other : peers_) {
      const auto capacity = [&](std::size_t fields, std::size_t most) {
        const std::size_t unit = smaller(larger(other.bytes[0], other.bytes[1]), most);
        return smaller(unit * (depth == link_depth::any ? fields : 1), most);
      };
      other.pieces.longest = smaller(sizeof(run_label) + bounds().chunk_bytes, bounds().mpi_count);
      other.pieces.first = smaller(sizeof(run_label) + capacity(32, bounds().chunk_bytes), other.pieces.longest);
      other.to = other.from = {state_.internal, other.rank, tag_};
      if (other.is_self) continue;
      tags.receive(&other.to.tag, sizeof tag_, other.rank);
      tags.send(&tag_, sizeof tag_, other.rank);
      // Slots are real memory, so the longer a message, the fewer fields they are made for.
      const std::size_t largest = 4 * bounds().slot_bytes;
      const std::size_t block = shared_slots::block_bytes(larger(capacity(32, largest / 8), capacity(4, largest)));
      if (!other.is_near) continue;
      segment->members.push_back(std::min(state_.rank(), other.rank));
      segment->members.push_back(std::max(state_.rank(), other.rank));
      segment->block_bytes = segment->own_bytes = block;
      ++segment;
    }
    tags.complete();
    open_segments(state_, segments.data(), to_size(segment - segments.data()), site_);
    segment = segments.data();
    for (peer& other : peers_) {
      if (other.is_near) other.memory = std::move(segment++->memory);
      if (other.memory.data() == nullptr) continue;
      other.slots.emplace(other.memory.data(), other.memory.handle().bytes / 2, other.rank < state_.rank() ? 1 : 0);
      has_slots_ = true;
    }
  }

  communicator comm_;
  context& state_;
  call_site site_;
  small_list<placed_link> links_[2];
  std::vector<peer> peers_;
  int tag_ = 0;
  std::uint64_t number_ = 0;
  bool has_slots_ = false;
  std::atomic<std::uint64_t> runs_started_{0};
};

template <class Plan, class... Arguments>
std::shared_ptr<Plan> make_plan(const Arguments&... arguments) {
  std::shared_ptr<Plan> made = make_handle<Plan>(arguments...);
  made->self = made;
  return made;
}

}  // namespace coll::detail
