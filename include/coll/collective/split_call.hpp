// The collectives that give each rank one part: of a root's input, or of the fold of all inputs.
#pragma once

#include "coll/collective/buffer_call.hpp"

namespace coll::detail {

/// Without a root, all ranks have an input, and they are reduced.
class split_call : public buffer_call {
 public:
  using buffer_call::buffer_call;

 protected:
  void transfer_parts(const channel& via, const partition& parts) const {
    if (options().root) via.scatter(parts, out_, root());
    else via.reduce_scatter(parts, out_, op());
  }

  /// Whether only the root can tell the shape of the results.
  [[nodiscard]] bool asks_root() const { return options().root && returns_result(); }

  void survey_root_shape(const channel& via) {
    std::uint64_t* const extents = open_table(max_axes);
    if (!has_complaint() && is_root(via.comm)) std::copy_n(in_.extents.values.begin(), max_axes, extents);
    pool_table(via);
  }

  extent_list root_shape() {
    extent_list extents{in_.extents.ndim};
    std::copy_n(table(), max_axes, extents.values.begin());
    return extents;
  }
};

/// Parts of one length.
class even_split_call final : public split_call {
 public:
  using split_call::split_call;

 private:
  [[nodiscard]] bool needs_survey() const override { return asks_root(); }

  void prepare(const context& comm) override {
    signature_.form = asks_root() ? hashed_name{"result returned"} : equal_lengths;
    sign_common(comm);
    if (is_root(comm)) provide_output(even_part(in_.extents, comm.ranks().size));
    if (!asks_root()) signature_.length = options().root ? out_.count() : in_.count();
    require_usable(is_root(comm), true);
  }

  void survey(const channel& via) override { survey_root_shape(via); }

  void transfer(const channel& via) override {
    if (asks_root() && !is_root(via.comm)) provide_output(even_part(root_shape(), via.size()));
    transfer_parts(via, partition::even(in_, out_.bytes));
  }
};

/// Flat parts of the lengths that the root gives. The survey has those, then the lengths of the outputs.
class ragged_split_call final : public split_call {
 public:
  using split_call::split_call;

 private:
  [[nodiscard]] bool needs_survey() const override { return returns_result() || is_checked(); }

  void prepare(const context& comm) override {
    signature_.form = returns_result() ? hashed_name{"result returned"} : hashed_name{"output given"};
    sign_common(comm);
    if (is_root(comm)) {
      offsets_ = options().counts.offsets(comm.ranks().size, "counts", site());
      require_total(offsets_, in_, "counts", "input");
      provide_output(share_of(offsets_, root()));
    }
    require_usable(is_root(comm), true);
  }

  void survey(const channel& via) override {
    std::uint64_t* const counts = open_table((returns_result() ? 1 : 2) * via.size());
    for (std::size_t rank = 0; rank + 1 < offsets_.size(); ++rank) counts[rank] = share_of(offsets_, rank);
    if (!returns_result()) counts[via.size() + via.rank()] = out_.count();
    pool_table(via);
  }

  bool review(const context& comm) override {
    const std::size_t ranks = comm.ranks().size;
    if (returns_result()) offsets_ = offsets_of(table(), ranks, site());
    else require_counts_match(table() + ranks, table(), ranks);
    return false;
  }

  void transfer(const channel& via) override {
    if (returns_result() && !is_root(via.comm)) provide_output(share_of(offsets_, via.rank()));
    transfer_parts(via, partition::ragged(in_, offsets_));
  }
};

/// Slabs: blocks if the results are returned, else as thick as the outputs. For those the survey has each output's
/// extent on the axis, then the input's.
class axis_split_call final : public split_call {
 public:
  using split_call::split_call;

 private:
  [[nodiscard]] bool needs_survey() const override { return !returns_result() || options().root; }
  [[nodiscard]] std::size_t axis() const { return signature_.axis; }

  void prepare(const context& comm) override {
    signature_.form = returns_result() ? hashed_name{"along an axis, result returned"} : hashed_name{"along an axis"};
    sign_common(comm);
    const extent_list& known = options().root && !returns_result() ? out_.extents : in_.extents;
    signature_.axis = checked_axis(value_of(*options().axis), known, site());
    // Off the root, an input tells nothing but its number of axes.
    number_of_axes_ = {known.ndim};
    signature_.shape = asks_root() ? &number_of_axes_ : &known;
    if (options().root) signature_.free_axis = axis();
    if (is_root(comm) && !returns_result()) require_same_off_axis(axis(), axis());
    require_usable(is_root(comm), true);
  }

  void survey(const channel& via) override {
    if (asks_root()) return survey_root_shape(via);
    std::uint64_t* const shares = open_table(via.size() + 1);
    if (!has_complaint()) {
      shares[via.rank()] = out_.extents[axis()];
      if (is_root(via.comm)) shares[via.size()] = in_.extents[axis()];
    }
    pool_table(via);
  }

  bool review(const context& comm) override {
    if (returns_result()) return false;
    offsets_ = offsets_of(table(), comm.ranks().size, site());
    if (const std::size_t extent = table()[comm.ranks().size]; extent != offsets_.back())
      site().fail<mismatch_error>({"the outputs add up to shape ",
                                   shape_text(out_.extents.with(axis(), offsets_.back())), ", but the input has shape ",
                                   shape_text(out_.extents.with(axis(), extent))});
    return false;
  }

  void transfer(const channel& via) override {
    if (returns_result()) {
      const extent_list whole = asks_root() ? root_shape() : in_.extents;
      offsets_ = block_offsets(whole[axis()], via.size());
      provide_output(whole.with(axis(), share_of(offsets_, via.rank())));
    }
    transfer_parts(via, is_root(via.comm) ? partition::along(in_, axis(), offsets_) : partition::ragged(in_, offsets_));
  }

  extent_list number_of_axes_;
};

/// For a call that names no axis and returns its result.
template <buffer In>
using default_split_call = std::conditional_t<(ndim_of<In> > 1), axis_split_call, even_split_call>;

}  // namespace coll::detail
