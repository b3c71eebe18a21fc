// The collectives that join all ranks' inputs, on every peer or on a root.
#pragma once

#include "coll/collective/ragged_call.hpp"
#include "coll/collective/slab_call.hpp"

namespace coll::detail {

/// Inputs of one length.
class even_join_call final : public buffer_call {
  using buffer_call::buffer_call;

  void prepare() override {
    signature_.length = in_.count();
    sign(equal_lengths);
    if (is_root()) {
      checked_size(extent_list{2, {size(), in_.extents[0]}}, 1, site());
      provide_output(in_.extents.with(0, in_.extents[0] * size()));
    }
    require_usable(true, is_root(), partition::even(out_, in_.bytes));
  }

  transfer transfer_data() override { return join_into(partition::even(out_, in_.bytes)); }
};

/// Flat inputs of any lengths. Ranks exchange each rank's length, then the root's counts.
class ragged_join_call : public ragged_call<riding_call> {
  using ragged_call::ragged_call;

 protected:
  /// On the root.
  void take_counts(const count_source& counts) {
    const std::size_t me = rank();
    offsets_ = counts.offsets(size(), "counts", site());
    counts_.reset(size());
    for (std::size_t peer = 0; peer != counts_.size(); ++peer) counts_[peer] = share_of(offsets_, peer);
    if (!options().root) signature_.counts = {counts_.data(), counts_.size()};
    if (counts_[me] != in_.count())
      site().fail({"the ", claim(counts_[me]), " for rank ", me, ", whose input has ", in_.count(), " elements"});
    divide_output(counts, "counts");
  }

 private:
  [[nodiscard]] bool has_counts() const { return options().counts.is_given() || options().has_parts; }
  [[nodiscard]] bool exchanges_sizes() const override { return !has_counts() || (is_checked() && options().root); }

  void prepare() override {
    sign(has_counts() ? hashed_name{"counts given"} : hashed_name{"counts found"});
    if (has_counts() && is_root()) take_counts(options().counts);
    require_usable(true, is_root(), divided(out_, offsets_, output_places_));
  }

  transfer exchange_sizes() override {
    std::size_t* const lengths = make_table((has_counts() ? 2 : 1) * size());
    lengths[rank()] = in_.count();
    std::copy(counts_.begin(), counts_.end(), lengths + size());
    return with_input(allreduce_table(), true);
  }

  bool validate_sizes() override {
    if (has_counts()) require_counts_match(table(), table() + size());
    known_offsets() = offsets_of(table(), size(), site());
    return false;
  }

  transfer transfer_data() override {
    if (!has_counts() && is_root()) provide_output(offsets_.back());
    return join_into(divided(out_, known_offsets(), output_places_));
  }

  /// Only the root's become the counts of its result.
  offset_list& known_offsets() { return is_root() ? offsets_ : offsets_off_root_; }

  word_list counts_;
  offset_list offsets_off_root_;
};

/// Inputs that differ on one axis. Ranks exchange each rank's extent on it, then that of its output plus one.
class axis_join_call final : public slab_call<riding_call> {
  using slab_call::slab_call;

  [[nodiscard]] bool exchanges_sizes() const override { return true; }

  void prepare() override {
    signature_.shape = &in_.extents;
    sign("along an axis");
    signature_.axis = signature_.free_axis = checked_axis(value_of(*options().axis), in_.extents, site());
    if (is_root() && !returns_result()) require_same_off_axis(axis(), axis());
    require_usable_along_axis(out_, in_);
  }

  transfer exchange_sizes() override {
    std::size_t* const shares = make_table(2 * size());
    if (!has_local_error()) {
      shares[rank()] = share_word(in_);
      if (is_root() && !returns_result()) shares[size() + rank()] = out_.extents[axis()] + 1;
    }
    return with_input(allreduce_table(), true);
  }

  bool validate_sizes() override {
    const bool is_any_in_place = unmark_shares();
    const extent_list joined = joined_shape(axis());
    for (std::size_t peer = 0; peer != size(); ++peer)
      if (const std::size_t room = table()[size() + peer]; room != 0) require_room(peer, joined, axis(), room - 1);
    return check_own_slice(out_), is_any_in_place;
  }

  transfer transfer_data() override {
    if (!is_root()) return join_into(partition::sizes_along(out_, in_, axis(), offsets_));
    provide_output(in_.extents.with(axis(), offsets_.back()));
    return join_into(partition::along(out_, axis(), offsets_));
  }
};

}  // namespace coll::detail
