// The collectives that give each peer one part: of a root's input, or of the fold of all inputs.
#pragma once

#include "coll/collective/ragged_call.hpp"
#include "coll/collective/slab_call.hpp"

namespace coll::detail {

/// Without a root, all ranks have an input, and they are reduced.
class split_call : public riding_call {
  using riding_call::riding_call;

 protected:
  [[nodiscard]] transfer transfer_parts(const partition& parts) const {
    return {options().root ? &patterns::scatter : &patterns::reduce_scatter, parts, out_, op(), root()};
  }

  /// Whether only the root can tell the shape of the results.
  [[nodiscard]] bool asks_root() const { return options().root && returns_result(); }

 private:
  [[nodiscard]] region part_from(std::size_t sender, const transfer& task) const override {
    return describe_bytes(input_of(sender, task.in.start(size())) + task.in.start(rank()), task.in.bytes(rank()));
  }
};

/// Parts of one length.
class even_split_call final : public split_call {
  using split_call::split_call;

  [[nodiscard]] bool exchanges_sizes() const override { return asks_root(); }

  void prepare() override {
    sign(asks_root() ? hashed_name{"result returned"} : equal_lengths);
    if (is_root()) provide_output(even_part(in_.extents));
    if (!asks_root()) signature_.length = options().root ? out_.count() : in_.count();
    require_usable(is_root(), true, partition::even(in_, in_.bytes / size()));
  }

  transfer exchange_sizes() override { return with_input(exchange_root_shape(), is_root()); }

  transfer transfer_data() override {
    if (asks_root() && !is_root()) provide_output(even_part(root_shape()));
    return transfer_parts(partition::even(in_, out_.count() * in_.element->size));
  }
};

/// Flat parts of the lengths that the root gives. Ranks exchange those, then the lengths of the outputs.
class ragged_split_call : public ragged_call<split_call> {
  using ragged_call::ragged_call;

 protected:
  /// On the root.
  void take_counts(const count_source& counts) {
    offsets_ = divide_input(counts, "counts");
    provide_output(share_of(offsets_, rank()));
  }

 private:
  [[nodiscard]] bool exchanges_sizes() const override { return options().root && (returns_result() || is_checked()); }

  void prepare() override {
    sign(returns_result() ? hashed_name{"result returned"} : hashed_name{"output given"});
    if (is_root()) take_counts(options().counts);
    require_usable(is_root(), true, divided(in_, offsets_, input_places_));
  }

  transfer exchange_sizes() override {
    std::size_t* const counts = make_table((returns_result() ? 1 : 2) * size());
    for (std::size_t peer = 0; peer + 1 < offsets_.size(); ++peer) counts[peer] = share_of(offsets_, peer);
    if (!returns_result()) counts[size() + rank()] = out_.count();
    return with_input(allreduce_table(), is_root(), is_root() && options().counts.is_placed());
  }

  bool validate_sizes() override {
    if (!returns_result()) require_counts_match(table() + size(), table());
    offsets_ = offsets_of(table(), size(), site());
    return false;
  }

  transfer transfer_data() override {
    if (returns_result() && !is_root()) provide_output(share_of(offsets_, rank()));
    return transfer_parts(divided(in_, offsets_, input_places_));
  }
};

/// Slabs: blocks if the results are returned, else as thick as the outputs. For those, ranks exchange each output's
/// extent on the axis, then the input's.
class axis_split_call final : public slab_call<split_call> {
  using slab_call::slab_call;

  [[nodiscard]] bool exchanges_sizes() const override { return !returns_result() || options().root; }

  void prepare() override {
    sign(returns_result() ? hashed_name{"along an axis, result returned"} : hashed_name{"along an axis"});
    const extent_list& known = options().root && !returns_result() ? out_.extents : in_.extents;
    signature_.axis = checked_axis(value_of(*options().axis), known, site());
    // Off the root, an input tells nothing but its number of axes.
    number_of_axes_ = {known.ndim};
    signature_.shape = asks_root() ? &number_of_axes_ : &known;
    if (options().root) signature_.free_axis = axis();
    if (is_root() && !returns_result()) require_same_off_axis(axis(), axis());
    require_usable_along_axis(in_, out_);
  }

  transfer exchange_sizes() override {
    if (asks_root()) return with_input(exchange_root_shape(), is_root());
    std::size_t* const shares = make_table(size() + 1);
    if (!has_local_error()) {
      shares[rank()] = share_word(out_);
      if (is_root()) shares[size()] = in_.extents[axis()];
    }
    return with_input(allreduce_table(), is_root());
  }

  bool validate_sizes() override {
    if (returns_result()) return false;
    const bool is_any_in_place = unmark_shares();
    offsets_ = offsets_of(table(), size(), site());
    if (const std::size_t extent = table()[size()]; extent != offsets_.back())
      site().fail<mismatch_error>({"the outputs add up to shape ",
                                   shape_text(out_.extents.with(axis(), offsets_.back())), ", but the input has shape ",
                                   shape_text(out_.extents.with(axis(), extent))});
    return check_own_slice(in_), is_any_in_place;
  }

  transfer transfer_data() override {
    if (returns_result()) {
      const extent_list whole = asks_root() ? root_shape() : in_.extents;
      offsets_ = block_offsets(whole[axis()], size());
      provide_output(whole.with(axis(), share_of(offsets_, rank())));
    }
    return transfer_parts(is_root() ? partition::along(in_, axis(), offsets_)
                                    : partition::sizes_along(in_, out_, axis(), offsets_));
  }

  [[nodiscard]] region part_from(std::size_t sender, const transfer&) const override {
    region whole = input_of(sender, out_.extents.with(axis(), offsets_.back()));
    whole.narrow(axis(), offsets_[rank()], share_of(offsets_, rank()));
    return whole;
  }

  extent_list number_of_axes_;
};

}  // namespace coll::detail
