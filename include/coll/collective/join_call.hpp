// The collectives that join all ranks' inputs, on every rank or on a root.
#pragma once

#include "coll/collective/buffer_call.hpp"

namespace coll::detail {

class join_call : public buffer_call {
 public:
  using buffer_call::buffer_call;

 protected:
  void transfer_parts(const channel& via, const partition& parts) const {
    if (options().root) via.gather(in_, parts, root());
    else via.allgather(in_, parts);
  }
};

/// Inputs of one length.
class even_join_call final : public join_call {
 public:
  using join_call::join_call;

  static short_outcome run_short(const short_call& call, const call_options& options) {
    return options.root ? short_outcome::declined : call.allgather();
  }

 private:
  void prepare(const context& comm) override {
    signature_.form = equal_lengths;
    signature_.length = in_.count();
    sign_common(comm);
    if (is_root(comm)) {
      checked_size(std::array{comm.ranks().size, in_.extents[0]}, 1, site());
      provide_output(in_.extents.with(0, in_.extents[0] * comm.ranks().size));
    }
    require_usable(true, is_root(comm));
  }

  void transfer(const channel& via) override { transfer_parts(via, partition::even(out_, in_.bytes)); }
};

template <>
inline constexpr bool has_short_form<even_join_call> = true;

/// Flat inputs of any lengths. The survey has each rank's length, then the root's counts.
class ragged_join_call final : public join_call {
 public:
  using join_call::join_call;

 private:
  [[nodiscard]] bool has_counts() const { return options().counts.is_given(); }
  [[nodiscard]] bool needs_survey() const override { return !has_counts() || (is_checked() && options().root); }

  void prepare(const context& comm) override {
    signature_.form = has_counts() ? hashed_name{"counts given"} : hashed_name{"counts found"};
    sign_common(comm);
    if (has_counts() && is_root(comm)) {
      const std::size_t me = comm.ranks().rank;
      offsets_ = options().counts.offsets(comm.ranks().size, "counts", site());
      counts_.reset(comm.ranks().size);
      for (std::size_t rank = 0; rank != counts_.size(); ++rank) counts_[rank] = share_of(offsets_, rank);
      if (!options().root) signature_.counts = {counts_.data(), counts_.size()};
      if (counts_[me] != in_.count())
        site().fail(
            {"the counts have ", counts_[me], " for rank ", me, ", whose input has ", in_.count(), " elements"});
      provide_output(offsets_.back());
    }
    require_usable(true, is_root(comm));
  }

  void survey(const channel& via) override {
    std::uint64_t* const lengths = open_table((has_counts() ? 2 : 1) * via.size());
    lengths[via.rank()] = in_.count();
    std::copy(counts_.begin(), counts_.end(), lengths + via.size());
    pool_table(via);
  }

  bool review(const context& comm) override {
    const std::size_t ranks = comm.ranks().size;
    if (has_counts()) require_counts_match(table(), table() + ranks, ranks);
    else if (offset_list found = offsets_of(table(), ranks, site()); is_root(comm)) offsets_ = std::move(found);
    return false;
  }

  void transfer(const channel& via) override {
    if (!has_counts() && is_root(via.comm)) provide_output(offsets_.back());
    transfer_parts(via, partition::ragged(out_, offsets_));
  }

  word_list counts_;
};

/// Inputs that differ on one axis. The survey has each rank's extent on it, then that of its output plus one.
class axis_join_call final : public join_call {
 public:
  using join_call::join_call;

 private:
  [[nodiscard]] bool needs_survey() const override { return true; }
  [[nodiscard]] std::size_t axis() const { return signature_.axis; }

  void prepare(const context& comm) override {
    signature_.form = "along an axis";
    signature_.shape = &in_.extents;
    sign_common(comm);
    signature_.axis = signature_.free_axis = checked_axis(value_of(*options().axis), in_.extents, site());
    if (is_root(comm) && !returns_result()) require_same_off_axis(axis(), axis());
    require_usable(true, is_root(comm));
  }

  void survey(const channel& via) override {
    std::uint64_t* const shares = open_table(2 * via.size());
    if (!has_complaint()) {
      shares[via.rank()] = in_.extents[axis()];
      if (is_root(via.comm) && !returns_result()) shares[via.size() + via.rank()] = out_.extents[axis()] + 1;
    }
    pool_table(via);
  }

  bool review(const context& comm) override {
    const std::size_t ranks = comm.ranks().size;
    offsets_ = offsets_of(table(), ranks, site());
    const extent_list joined = in_.extents.with(axis(), offsets_.back());
    checked_size(joined, in_.element->size, site());
    for (std::size_t rank = 0; rank != ranks; ++rank)
      if (const std::size_t room = table()[ranks + rank]; room != 0 && room - 1 != offsets_.back())
        site().fail({"the output of rank ", rank, " has shape ", shape_text(joined.with(axis(), room - 1)),
                     ", but the result has shape ", shape_text(joined)});
    return false;
  }

  void transfer(const channel& via) override {
    if (!is_root(via.comm)) return transfer_parts(via, partition::ragged(out_, offsets_));
    provide_output(in_.extents.with(axis(), offsets_.back()));
    transfer_parts(via, partition::along(out_, axis(), offsets_));
  }
};

/// For a call that names no axis and returns its result.
template <buffer In>
using default_join_call = std::conditional_t<(ndim_of<In> > 1), axis_join_call, even_join_call>;

}  // namespace coll::detail
