// What the collectives on buffers have in common: their described arguments, and the checks on them.
#pragma once

#include <optional>

#include "coll/collective/counts.hpp"
#include "coll/data/overlap.hpp"
#include "coll/data/readable.hpp"
#include "coll/transport/collective.hpp"
#include "coll/transport/short_call.hpp"

namespace coll::detail {

/// Makes a result once its shape is known. A vector takes as many elements as the shape has.
struct result_maker {
  void* result = nullptr;
  region (*make)(void* result, const extent_list& extents) = nullptr;
};

struct operands {
  template <class In, class Out, class Op>
  operands(In& input, Out& output, Op& reduction);

  region in;
  region out;
  result_maker maker{};  ///< Set if the result is returned; `out` is then empty until it is made.
  reducer op{};
};

/// The arguments that are no buffers. A call reads `count_source`s only while it begins.
struct call_options {
  /// Each argument is known by its type. A second axis is the joined one, and second counts are those to receive.
  template <class... Arguments>
  call_options(const call_site& call, const Arguments&... arguments) : site(call) {
    (take(arguments), ...);
  }

  call_site site;
  std::optional<coll::root> root;
  std::optional<coll::axis> axis;
  std::optional<coll::axis> join_axis;
  count_source counts;
  count_source receive_counts;

 private:
  void take(coll::root given) { root = given; }
  void take(std::optional<coll::axis> given) { (axis ? join_axis : axis) = given; }
  void take(const count_source& given) { (counts.is_given() ? receive_counts : counts) = given; }
};

/// Set for a call with a static `run_short`.
template <class Call>
inline constexpr bool has_short_form = false;

class buffer_call : public collective {
 public:
  /// Both must outlive the call.
  buffer_call(operands& buffers, const call_options& options)
      : collective(options.site), in_(buffers.in), out_(buffers.out), buffers_(buffers), options_(options) {}

  /// Each rank's share, for a ragged result.
  [[nodiscard]] const offset_list& result_offsets() const { return offsets_; }

 protected:
  void conclude() override {
    settle(in_);
    settle(out_);
  }

  [[nodiscard]] const reducer& op() const { return buffers_.op; }
  [[nodiscard]] const call_options& options() const { return options_; }
  [[nodiscard]] bool returns_result() const { return buffers_.maker.make != nullptr; }
  [[nodiscard]] std::size_t root() const { return signature_.root; }
  /// Also true where there is no root, and so all ranks play its part.
  [[nodiscard]] bool is_root(const context& comm) const { return !options_.root || root() == comm.ranks().rank; }

  void sign_common(const context& comm) {
    probes_ = comm.chosen().full_checks;
    signature_.element = in_.element;
    signature_.reduction = op().type;
    if (options_.root) signature_.root = to_size(checked_rank(value_of(*options_.root), comm.size(), "root", site()));
  }

  /// For the buffers that this rank uses.
  void require_usable(bool reads, bool writes) const {
    if (reads) require_readable(in_, site());
    if (writes) require_writable(out_, site());
    if (probes_ && reads) require_on_host_as_claimed(in_, site());
    if (probes_ && writes) require_on_host_as_claimed(out_, site());
    if (reads && writes) require_same_or_apart(in_, out_, site());
  }

  /// Makes the result, or checks the output that was passed. Where either has one axis, or their numbers of axes
  /// differ, only the number of elements counts.
  void provide_output(const extent_list& extents) {
    const std::size_t count = checked_size(extents, in_.element->size, site());
    if (returns_result()) out_ = buffers_.maker.make(buffers_.maker.result, extents);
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

  /// The shape of one of `ranks` equal parts of `whole`, taken along the first axis if that can be done.
  [[nodiscard]] extent_list even_part(const extent_list& whole, std::size_t ranks) const {
    const std::size_t count = whole.product(0, whole.ndim);
    if (count % ranks != 0) site().fail({"the input's ", count, " elements do not divide among ", ranks, " ranks"});
    return whole[0] % ranks == 0 ? whole.with(0, whole[0] / ranks) : extent_list{1, {count / ranks}};
  }

  void require_total(const offset_list& offsets, const region& buffer, const char* counts, const char* name) const {
    if (offsets.back() != buffer.count())
      site().fail(
          {"the ", counts, " add up to ", offsets.back(), ", but the ", name, " has ", buffer.count(), " elements"});
  }

  /// Compares a survey of what each rank has with the root's counts.
  void require_counts_match(const std::uint64_t* actual, const std::uint64_t* claimed, std::size_t ranks) const {
    for (std::size_t rank = 0; rank != ranks; ++rank)
      if (actual[rank] != claimed[rank])
        site().fail<mismatch_error>({"the root's counts have ", claimed[rank], " for rank ", rank,
                                     ", whose buffer has ", actual[rank], " elements"});
  }

  const region& in_;
  region& out_;
  offset_list offsets_;

 private:
  operands& buffers_;
  const call_options& options_;
  bool probes_ = false;
};

}  // namespace coll::detail
