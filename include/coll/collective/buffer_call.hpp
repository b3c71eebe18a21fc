// What the collectives on buffers have in common: their described arguments, and the checks on them.
#pragma once

#include "coll/collective/arguments.hpp"
#include "coll/core/collective.hpp"
#include "coll/memory/same_place.hpp"

namespace coll::detail {

class buffer_call : public collective {
 public:
  /// Both must outlive the call.
  buffer_call(context& comm, operands& buffers, const call_options& options)
      : collective(comm, options.site), in_(buffers.in), out_(buffers.out), buffers_(buffers), options_(options) {
    // A rank that gets no result still measures the others' parts by it.
    if (returns_result()) out_.element = in_.element;
    if (options.queue) device_queue_ = &*options.queue;
  }

 protected:
  [[nodiscard]] const reducer& op() const { return buffers_.op; }
  [[nodiscard]] const call_options& options() const { return options_; }
  [[nodiscard]] std::vector<std::size_t>* result_counts() const { return buffers_.result_counts; }
  [[nodiscard]] bool returns_result() const { return buffers_.maker.make != nullptr; }
  [[nodiscard]] std::size_t root() const { return signature_.root; }
  [[nodiscard]] std::size_t axis() const { return signature_.axis; }
  /// Also true where there is no root, and so all ranks play its part.
  [[nodiscard]] bool is_root() const { return !options_.root || root() == rank(); }

  void sign(hashed_name form = {}) {
    signature_.form = form;
    signature_.element = in_.element;
    signature_.reduction = op().type;
    sign_root();
    if (buffers_.is_untyped || options_.has_parts) require_fitting_types();
  }

  void sign_root() {
    if (options_.root) signature_.root = to_size(checked_rank(value_of(*options_.root), comm_->size(), "root", site()));
  }

  /// Of a list of buffers, ranks agree on the length of each.
  void sign_length() {
    signature_.length = in_.count();
    if (in_.chain != nullptr) signature_.counts = dispatch(&buffer_chain::lengths, *in_.chain);
    require_parts_apart(in_, site());
    sign();
  }

  transfer exchange_root_shape() {
    std::size_t* const extents = make_table(max_axes);
    if (!has_local_error() && is_root()) std::copy_n(in_.extents.values.begin(), max_axes, extents);
    return allreduce_table();
  }

  extent_list root_shape() {
    extent_list extents{in_.extents.ndim};
    std::copy_n(table(), max_axes, extents.values.begin());
    return extents;
  }

  /// For the buffers that this rank uses.
  void require_usable(bool reads, bool writes) {
    require_accessible(reads, writes);
    if (reads && writes) require_same_or_apart(in_, out_, site());
  }

  /// The same where `parts` divides one of them, and the other may be this rank's part.
  void require_usable(bool reads, bool writes, const partition& parts) {
    require_accessible(reads, writes);
    if (reads && writes && overlap(in_, out_)) accept_slice(parts.whole(), parts[rank()]);
  }

  /// For buffers that overlap. `whole` is one of them, and the other must be its `slice`.
  [[gnu::noinline]] void accept_slice(const region& whole, const region& slice) {
    if (!same_place(&whole == &out_ ? in_ : out_, slice)) refuse_overlap(whole);
    if (op().type == nullptr) is_own_part_kept_ = true;
    else if (!in_.dense && repeats_elements(in_)) refuse_overlap(whole);
  }

  [[noreturn, gnu::cold]] void refuse_overlap(const region& whole) const {
    site().fail({"the input (", in_.count(), " elements) and the output (", out_.count(),
                 " elements) overlap, but the ", &whole == &out_ ? "input" : "output",
                 " is not this rank's own slice of the ", &whole == &out_ ? "output" : "input"});
  }

  /// As `require_usable`, whether or not they overlap.
  void require_accessible(bool reads, bool writes) {
    reads_ = reads;
    writes_ = writes;
    if (reads) require_readable(in_, site());
    if (writes) require_writable(out_, site());
    if (reads) require_reachable(in_);
    if (writes) require_reachable(out_);
  }

  /// Makes the result, or checks the output that was passed. Where either has one axis, or their numbers of axes
  /// differ, only the number of elements counts.
  void provide_output(const extent_list& extents) {
    const std::size_t count = checked_size(extents, in_.element->size, site());
    if (returns_result() && has_stand_ins())
      kit_->buffers.make_result(out_, buffers_.maker, extents, !is_in_background());
    else if (returns_result()) out_ = allocate_result(buffers_.maker, extents);
    else if (out_.count() != count || (out_.extents.ndim == extents.ndim && out_.extents != extents))
      refuse_output(extents);
  }

  void provide_output(std::size_t count) { provide_output(extent_list{1, {count}}); }

  [[noreturn, gnu::cold]] void refuse_output(const extent_list& needed) const {
    const auto described = [](const extent_list& extents) {
      return extents.ndim == 1 ? text({extents[0], " elements"}) : text({"shape ", shape_text(extents)});
    };
    site().fail({"the output has ", described(out_.extents), ", but the result has ", described(needed)});
  }

  /// Input and output may differ on the given axes only.
  void require_same_off_axis(std::size_t axis, std::size_t other_axis) const {
    if (out_.extents != in_.extents.with(axis, out_.extents[axis]).with(other_axis, out_.extents[other_axis]))
      site().fail({"the input has shape ", shape_text(in_.extents), " and the output ", shape_text(out_.extents),
                   ", but they may differ only on axis ", axis, axis != other_axis ? text({" and ", other_axis}) : ""});
  }

  /// The shape of one rank's equal part of `whole`, taken along the first axis if that can be done.
  [[nodiscard]] extent_list even_part(const extent_list& whole) const {
    const std::size_t count = whole.count();
    if (count % size() != 0) site().fail({"the input's ", count, " elements do not divide among ", size(), " ranks"});
    return whole[0] % size() == 0 ? whole.with(0, whole[0] / size()) : extent_list{1, {count / size()}};
  }

  [[nodiscard]] transfer join_into(const partition& parts) const {
    return {options_.root ? &patterns::gather : &patterns::allgather, in_, parts, {}, root()};
  }

  /// The shape of all inputs joined along `axis`, from the extents with which the table begins. It sets the offsets.
  extent_list joined_shape(std::size_t axis) {
    offsets_ = offsets_of(table(), size(), site());
    const extent_list joined = in_.extents.with(axis, offsets_.back());
    checked_size(joined, in_.element->size, site());
    return joined;
  }

  /// For the output of `peer`, which has `extent` on `axis`.
  void require_room(std::size_t peer, const extent_list& result, std::size_t axis, std::size_t extent) const {
    if (extent != result[axis])
      site().fail({"the output of rank ", peer, " has shape ", shape_text(result.with(axis, extent)),
                   ", but the result has shape ", shape_text(result)});
  }

  region& in_;
  region& out_;
  offset_list offsets_;            ///< Of each rank's share.
  bool is_own_part_kept_ = false;  ///< Whether this rank's part of the output holds its result from the start.

 private:
  [[gnu::noinline]] void require_fitting_types() {
    const char* const rule =
        options_.has_parts ? "; parts take no wider output" : ", which is no wider type of its kind";
    if (!op().widens()) require_same_type(in_, out_, site(), op().type != nullptr ? rule : "");
    else if (is_root() && overlap(in_, out_)) site().fail({"the input and the wider output overlap"});
    if (op().type != nullptr && op().type->fold == nullptr)
      fail_like_all({op().type->name.text, " is not defined for ", in_.element->name});
  }

  [[nodiscard]] std::size_t input_bytes() const override { return in_.bytes; }
  bool use_stand_ins() override {
    return kit_->buffers.replace(in_, reads_, out_, writes_, is_own_part_kept_ ? rank() : dyn), true;
  }
  [[nodiscard]] std::pair<const region*, const region*> fixed_buffers() const override {
    return {reads_ ? &in_ : &out_, writes_ ? &out_ : &in_};
  }
  [[nodiscard]] const reducer* reduction() const override { return &op(); }

  operands& buffers_;
  const call_options& options_;
  bool reads_ = false;
  bool writes_ = false;
};

}  // namespace coll::detail
