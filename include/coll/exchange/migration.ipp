// The two ways in which rows travel: by a plan between neighbors, and by a collective between any ranks.
#pragma once

#include "coll/collective/counts.hpp"
#include "coll/core/call_sequence.hpp"
#include "coll/exchange/migration.hpp"
#include "coll/exchange/plan_run.hpp"
#include "coll/exchange/row_mover.hpp"

namespace coll::detail {

/// Its links are in the order of the mover's partners.
class migration_run final : public plan_run {
 public:
  migration_run(plan& links, row_mover& rows) : plan_run(links), rows_(rows) {}

  /// Once the mover is open.
  void complete(std::size_t columns) {
    // Peers must not wait for a rank that fails before it has posted.
    try {
      if (rows_.fault().empty()) with_staging([this] { rows_.sort_rows(*comm_, false); });
    } catch (...) {
      comm_->break_on_current_exception();
      rethrow_at(site());
    }
    for (std::size_t i = 0; i != sends().size(); ++i) set_length(sends()[i], rows_.bytes_for(rows_.partners()[i]));
    prepare({rows_.layout(), columns, static_cast<std::uint32_t>(columns), run_kind::migrate});
    wait();
    std::size_t bytes = 0;
    for (const placed_link& link : receives()) bytes += arrived_bytes(link);
    for (const row_mover::partner& each : rows_.partners()) bytes += rows_.bytes_for(each);
    if (const std::size_t most = rows_.trim(*comm_, bytes); most != max_size) trim_messages(most);
    rows_.require_no_fault(site());
  }

 private:
  void pack() override {
    for (std::size_t i = 0; i != sends().size(); ++i) rows_.pack(rows_.partners()[i], outbox(sends()[i]));
  }

  void unpack() override {
    arrivals_.clear();
    for (const placed_link& link : receives()) arrivals_.push_back({inbox(link), arrived_bytes(link)});
    rows_.settle(arrivals_);
  }

  [[nodiscard]] device_interface* device_to(motion) const override { return nullptr; }

  row_mover& rows_;
  small_list<row_mover::arrival> arrivals_;
};

class migration_plan {
 public:
  migration_plan(const communicator& comm, const any_integers& neighbors, const call_site& site)
      : links_(comm, element_type_of<std::byte>, link_depth::told, site,
               [&](route& ends, signature&) { list(*state_of(comm), neighbors, ends, site); }) {}

  void run(const destination_list& destinations, std::span<column> columns) {
    const context& comm = *state_of(links_.comm());
    comm.require_working(links_.site());
    rows_.open(comm, destinations, columns, links_.site());
    run_.complete(columns.size());
  }

 private:
  void list(const context& comm, const any_integers& neighbors, route& ends, const call_site& site) {
    require_readable(neighbors.cells(), site);
    scratch_pool memory;
    with_staging([&] {
      const std::byte* const entries = neighbors.fetch(memory);
      for (std::size_t i = 0; i != neighbors.size(); ++i)
        if (const int rank = checked_peer(neighbors.at(entries, i), comm.size(), "neighbor", site); rank != comm.rank())
          rows_.add_partner(rank);
    });
    // Slots are real memory, so the more neighbors a rank of this node may have, the smaller they are. A cube has 26.
    const std::size_t slot = comm.ranks.bounds.slot_bytes;
    const std::size_t near = 16 * slot / std::clamp<std::size_t>(comm.places.members.size(), 4, 27);
    for (const row_mover::partner& each : rows_.partners())
      ends.sends.push_back({each.rank, {1, {comm.places.shares_node_with(each.rank) ? near : slot}}})
          .name.assign(text({"neighbor ", each.rank}));
    ends.receives = ends.sends;
  }

  row_mover rows_;
  plan links_;
  migration_run run_{links_, rows_};
};

COLL_DETAIL_INLINE std::shared_ptr<migration_plan> make_migration_plan(const communicator& comm,
                                                                       const any_integers& neighbors,
                                                                       const call_site& site) try {
  return make_handle<migration_plan>(comm, neighbors, site);
} catch (const mismatch_error& cause) {
  if (std::strstr(cause.what(), "has no matching") == nullptr) throw;
  throw mismatch_error{text({cause.what(), "; neighbors must list each other"})};
}

COLL_DETAIL_INLINE void run_migration(migration_plan& plan, const destination_list& destinations,
                                      std::span<column> columns) {
  plan.run(destinations, columns);
}

/// What a communicator keeps for `migrate`.
class row_post final : sparse_messages {
 public:
  void migrate(context& comm, const destination_list& destinations, std::span<column> columns, const call_site& site) {
    const auto check = [&](signature& shared) {
      rows_.forget_partners();
      rows_.open(comm, destinations, columns, site);
      if (!rows_.fault().empty()) site.fail({rows_.fault()});
      // Ranks compare the types of their rows as that of one element.
      if (row_type_.id != rows_.layout()) row_type_.name = row_name_ = rows_.layout_text();
      row_type_.id = rows_.layout();
      shared.element = element = &row_type_;
    };
    arrivals_.clear();
    if (comm.team() != nullptr) call_sequence::run(comm, site, check, [&](call_sequence& via) { on_node(comm, via); });
    else across_nodes(comm, check, site);
    rows_.trim(comm);
    rows_.require_no_fault(site);
  }

 private:
  struct arrived_from {
    bool operator<(const arrived_from& other) const { return source < other.source; }
    int source;
    row_mover::arrival message;
  };

  /// Returns the messages, one after another behind `head` bytes.
  region pack(const context& comm, std::size_t head) {
    rows_.sort_rows(comm, true);
    std::size_t bytes = head;
    for (const row_mover::partner& each : rows_.partners()) bytes += rows_.bytes_for(each);
    const region packed = describe_bytes(rows_.take<std::byte>(bytes), bytes);
    for (const row_mover::partner& each : rows_.partners())
      rows_.pack(each, packed.address(std::exchange(head, head + rows_.bytes_for(each))));
    return packed;
  }

  /// Each rank publishes where its message for each other begins. The messages ride along if they fit, and if all do,
  /// that one step is enough.
  void on_node(const context& comm, call_sequence& via) {
    const shm::team& ranks = *comm.team();
    const std::size_t size = ranks.size();
    constexpr std::size_t word = sizeof(std::size_t);
    // What is shorter would lie elsewhere.
    const std::size_t head = larger((size + 1) * word, sizeof(shm::mailbox::small) + word);
    const region packed = pack(comm, head);
    sent_.reset(size + 1);
    sent_[0] = head;
    for (const row_mover::partner& each : rows_.partners()) sent_[to_size(each.rank) + 1] = rows_.bytes_for(each);
    for (std::size_t rank = 0; rank != size; ++rank) sent_[rank + 1] += sent_[rank];
    std::memcpy(packed.data, sent_.data(), sent_.bytes());
    const region published = packed.window(0, packed.bytes <= ranks.layout().slot_bytes ? packed.bytes : head);
    riders passengers{.is_offered = true, .input = &published};
    via({.kind = &patterns::barrier, .passengers = &passengers});

    bool have_ridden = true;
    received_.reset(size + 1);
    for (std::size_t rank = 0; rank != size; ++rank) {
      const std::byte* const theirs = rank != ranks.rank() ? ranks.inbox(rank, head) : packed.data;
      const auto [start, end] = load_unaligned<std::array<std::size_t, 2>>(theirs + ranks.rank() * word);
      const bool has_ridden = load_unaligned<std::size_t>(theirs + size * word) <= ranks.layout().slot_bytes;
      if (has_ridden && start != end) arrivals_.push_back({theirs + start, end - start});
      have_ridden = have_ridden && has_ridden;
      received_[rank + 1] = received_[rank] + end - start;
    }
    if (!have_ridden) {
      const region arrived = describe_bytes(rows_.take<std::byte>(received_.back()), received_.back());
      const region messages = describe_bytes(packed.address(head), packed.bytes - head);
      for (std::size_t& start : sent_) start -= head;
      via({&patterns::alltoall, partition::ragged(messages, sent_), partition::ragged(arrived, received_)});
      arrivals_.clear();
      for (std::size_t rank = 0; rank != size; ++rank)
        arrivals_.push_back({arrived.address(received_[rank]), share_of(received_, rank)});
    }
    rows_.settle(arrivals_);
  }

  /// Nothing here grows with the number of ranks.
  void across_nodes(context& comm, callback<void(signature&)> check, const call_site& site) {
    try {
      signature unused;
      check(unused);
    } catch (const error&) {
      // This meets the first step of the others' exchange, in which ranks agree.
      const std::exception_ptr refusal = std::current_exception();
      agree(comm, site, [&](signature&) { std::rethrow_exception(refusal); });
    }
    outgoing.clear();
    sources_.clear();
    call_sequence::run(comm, site, {}, [&](call_sequence&) {
      const std::byte* message = pack(comm, 0).data;
      for (const row_mover::partner& each : rows_.partners())
        message += outgoing.push_back({each.rank, describe_bytes(message, rows_.bytes_for(each))}).data.bytes;
    });
    run_sparse(comm, *this, site);
    call_sequence::run(comm, site, {}, [&](call_sequence&) {
      sources_.sort();
      for (const arrived_from& each : sources_) arrivals_.push_back(each.message);
      rows_.settle(arrivals_);
    });
  }

  region make_target(int source, std::size_t bytes) override {
    return describe_bytes(sources_.push_back({source, {rows_.take<std::byte>(bytes), bytes}}).message.data(), bytes);
  }

  row_mover rows_;
  std::string row_name_;
  element_type row_type_ = element_type_of<std::byte>;
  offset_list sent_;
  offset_list received_;
  small_list<arrived_from> sources_;
  small_list<row_mover::arrival> arrivals_;
};

COLL_DETAIL_INLINE void migrate_rows(context& comm, const destination_list& destinations, std::span<column> columns,
                                     const call_site& site) {
  const collective_guard guard{comm, site};
  if (!comm.migrations) comm.migrations = make_handle<row_post>();
  static_cast<row_post*>(comm.migrations.get())->migrate(comm, destinations, columns, site);
}

}  // namespace coll::detail
