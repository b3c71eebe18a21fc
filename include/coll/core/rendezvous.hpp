// How the members of a subgroup meet, without a word to the other ranks.
//
// Each sends every other member two notes: its list as it comes, and a verdict when it has heard from all or gives up.
// So a rank that comes late does not take those that have gone for present. Where lists differ in more than their
// order, notes are left over that nobody could tell from new ones, and the ranks that know of it meet no more.
#pragma once

#include "coll/core/call.hpp"

namespace coll::detail {

class rendezvous final : public call {
 public:
  /// `sorted` holds the `listed` ranks in rising order, and outlives it.
  [[gnu::cold]] rendezvous(context& comm, const call_site& site, const rank_set& listed, const rank_set& sorted)
      : call(comm, site), ranks_(sorted), heard_(sorted.size()) {
    for (std::size_t i = 0; i != sorted.size(); ++i) {
      mine_.members = mix(mine_.members, to_size(sorted[i]));
      mine_.order = mix(mine_.order, to_size(listed[i]));
      if (sorted[i] == comm.rank()) heard_[i] = notes;
    }
    constexpr std::size_t most_shown = 8;
    std::string shown;
    for (std::size_t i = 0; i != smaller(listed.size(), most_shown); ++i)
      append(shown, {i != 0 ? ", " : "", listed[i]});
    if (listed.size() > most_shown) append(shown, {" and ", listed.size() - most_shown, " more"});
    mine_.words.assign(text({"{", shown, "} (rank ", comm.rank(), ")"}));
  }

 private:
  static constexpr int notes = 2;

  enum class state : std::uint64_t { fine, disagreed, timed_out, failed };

  struct note {
    state is = state::fine;
    std::uint64_t members = 1;
    std::uint64_t order = 1;
    fixed_text<232> words{};  ///< The list, or the two that differ.
  };

  [[gnu::cold]] progress advance() override {
    if (!comm_->subgroup_dispute.empty()) {
      dispute(comm_->subgroup_dispute);
      site_.fail<error>({"the communicator makes no more subgroups, since ranks have disagreed on the members of one: ",
                         comm_->subgroup_dispute});
    }
    if (sent_ == 0) return tell_all(), progress::moved;
    if (next_ != ranks_.size()) {
      listen(next_);
      return heard_[next_] < sent_ ? progress::waiting : (++next_, progress::moved);
    }
    if (sent_ != notes) return next_ = 0, tell_all(), progress::moved;
    if (!sends_.test(site_)) return progress::waiting;
    is_harmless_ = true;
    if (!other_order_.empty())
      site_.fail<mismatch_error>({"ranks disagree on the order of the members: ", other_order_});
    return progress::done;
  }

  [[gnu::cold]] void tell_all() {
    ++sent_;
    std::byte* const data = sends_.scratch(sizeof mine_);
    ::new (data) note{mine_};
    for (const int rank : ranks_)
      if (rank != comm_->rank())
        sends_.send({data, sizeof mine_}, {comm_->internal, rank, private_tag::rendezvous}, site_);
  }

  /// Takes in what has come from one member.
  [[gnu::cold]] void listen(std::size_t index) {
    const int rank = ranks_[index];
    for (int found = 0; heard_[index] != notes; ++heard_[index]) {
      check_mpi(MPI_Iprobe(rank, private_tag::rendezvous, comm_->internal, &found, MPI_STATUS_IGNORE), site_);
      if (found == 0) return;
      note theirs;
      check_mpi(
          MPI_Recv(&theirs, sizeof theirs, MPI_BYTE, rank, private_tag::rendezvous, comm_->internal, MPI_STATUS_IGNORE),
          site_);
      judge(theirs, rank);
    }
  }

  [[gnu::cold]] void judge(const note& theirs, int rank) {
    if (theirs.is > state::disagreed)
      fail_without(rank, theirs.is == state::timed_out ? shm::presence::timed_out : shm::presence::failed);
    const auto both = [&] { return text({mine_.words.view(), ", ", theirs.words.view()}); };
    if (theirs.is == state::disagreed || theirs.members != mine_.members) {
      dispute(theirs.is == state::disagreed ? text({theirs.words.view()}) : both());
      site_.fail<mismatch_error>({"ranks disagree on the members: ", comm_->subgroup_dispute});
    }
    if (theirs.order != mine_.order && other_order_.empty()) other_order_ = both();
  }

  void dispute(const std::string& lists) {
    is_harmless_ = true;
    mine_.is = state::disagreed;
    mine_.words.assign(comm_->subgroup_dispute = lists);
    comm_->keep_until_mpi_ends();
  }

  [[noreturn]] void fail_without(int rank, shm::presence reason) const {
    shm::fail_without(to_size(rank), reason, "communicator", "this call", site_);
  }

  /// `advance` listens to one member at a time, and another may have news.
  [[gnu::cold]] void check_peers() override {
    const shm::roster* const members = comm_->members();
    for (std::size_t i = 0; i != ranks_.size(); ++i) listen(i);
    for (std::size_t i = 0; members != nullptr && i != ranks_.size(); ++i)
      if (heard_[i] != notes)
        if (const shm::presence gone = members->presence_of(to_size(ranks_[i])); gone != shm::presence::here)
          if (listen(i), heard_[i] != notes) fail_without(ranks_[i], gone);
  }

  /// A member may have gone on after a dispute, of which a third one is about to tell.
  [[gnu::cold]] std::string deadlock() override {
    constexpr double patience = 0.3;
    for (std::size_t i = 0; comm_->team() != nullptr && i != ranks_.size(); ++i) {
      const std::size_t rank = to_size(ranks_[i]);
      if (heard_[i] != 0 || comm_->members()->blocked_in(rank) <= comm_->members()->calls()) continue;
      if (!(suspected_since_ > 0)) suspected_since_ = seconds_now();
      if (seconds_now() - suspected_since_ < patience) break;
      return text({"subgroup ", mine_.words.view(), ", ", comm_->members()->last_call(rank), " (rank ", rank, ")"});
    }
    return {};
  }

  [[gnu::cold]] std::string awaited() override {
    rank_list missing;
    for (std::size_t i = 0; i != ranks_.size(); ++i)
      if (listen(i), heard_[i] < sent_) missing.add(ranks_[i]);
    return missing.empty() ? call::awaited() : missing.finish();
  }

  [[nodiscard]] bool error_is_harmless() const override { return is_harmless_; }

  [[gnu::cold]] void abandon(shm::presence reason) noexcept override try {
    if (!is_harmless_) mine_.is = reason == shm::presence::timed_out ? state::timed_out : state::failed;
    if (sent_ == notes || !comm_->driver.runs()) return;
    tell_all();
    // Nothing else may drive MPI for a long time. A member that is away need not be waited for.
    comm_->driver.wait_until([this] { return sends_.test(site_); }, grace_period / 20);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller gets the first error
  }

  const rank_set& ranks_;
  rank_set heard_;  ///< How many notes have come from each.
  note mine_;
  mpi::request_set sends_;
  std::string other_order_;
  std::size_t next_ = 0;
  double suspected_since_ = 0;
  int sent_ = 0;
  bool is_harmless_ = false;
};

}  // namespace coll::detail
