// What the collectives on parts of given lengths have in common.
#pragma once

#include "coll/collective/riding_call.hpp"
#include "coll/memory/apart.hpp"

namespace coll::detail {

/// `Base` is a `buffer_call`. Counts are in elements or, if the call names an axis, in rows: the indices of that axis.
template <class Base>
class ragged_call : public Base {
  using Base::Base;

 protected:
  /// The offsets of the parts of the input, from the counts that the caller knows as `name`.
  offset_list divide_input(const count_source& counts, const char* name) {
    offset_list offsets = counts.offsets(this->size(), name, this->site());
    input_places_ = counts.places(offsets, this->site());
    if (counts.is_placed()) require_within(input_places_, this->in_, "input");
    else if (offsets.back() != length_of(this->in_))
      this->site().fail({"the ", name, " add up to ", offsets.back(), ", but the input has ", length_of(this->in_), " ",
                         unit(), "s"});
    return offsets;
  }

  /// The same for the output, which it makes or checks. It sets `offsets_`.
  void divide_output(const count_source& counts, const char* name) {
    const offset_list& offsets = this->offsets_ = counts.offsets(this->size(), name, this->site());
    output_places_ = counts.places(offsets, this->site());
    if (!counts.is_placed()) return provide_length(offsets.back());
    small_list<address_span, 8> spans;
    for (std::size_t rank = 0; rank != this->size(); ++rank)
      if (const std::size_t count = share_of(offsets, rank))
        spans.push_back({output_places_[rank], output_places_[rank] + count, rank});
    spans.sort();
    for (std::size_t i = 1; i < spans.size(); ++i)
      if (spans[i].begin < spans[i - 1].end)
        this->site().fail({"the output's parts for ranks ", spans[i - 1].index, " and ", spans[i].index, " overlap"});
    if (this->returns_result()) provide_length(output_places_.back());
    else require_within(output_places_, this->out_, "output");
  }

  void provide_length(std::size_t length) {
    this->provide_output(has_axis() ? this->in_.extents.with(this->axis(), length) : extent_list{1, {length}});
  }

  /// Of the input or the output.
  [[nodiscard]] partition divided(const region& whole, const offset_list& offsets, const word_list& places) const {
    if (has_axis()) return partition::along(whole, this->axis(), offsets, places);
    return this->options().has_parts ? partition::separate(whole, offsets) : partition::ragged(whole, offsets, places);
  }

  /// "counts have 3" or "parts have 3 elements"
  [[nodiscard, gnu::cold]] std::string claim(std::size_t count, const char* name = "counts") const {
    return this->options().has_parts ? text({"parts have ", count, " elements"}) : text({name, " have ", count});
  }

  [[nodiscard]] bool has_axis() const { return this->options().axis.has_value(); }
  [[nodiscard]] const char* unit() const { return has_axis() ? "row" : "element"; }

  /// Compares what each rank has with the root's counts.
  void require_counts_match(const std::size_t* actual, const std::size_t* claimed) const {
    for (std::size_t peer = 0; peer != this->size(); ++peer)
      if (actual[peer] != claimed[peer])
        this->site().template fail<mismatch_error>({"the root's ", claim(claimed[peer]), " for rank ", peer,
                                                    ", whose buffer has ", actual[peer], " elements"});
  }

  word_list input_places_;
  word_list output_places_;

 private:
  void require_within(const word_list& places, const region& buffer, const char* role) const {
    if (places.back() > length_of(buffer))
      this->site().fail(
          {"a part ends at ", unit(), " ", places.back(), ", but the ", role, " has ", length_of(buffer)});
  }

  [[nodiscard]] std::size_t length_of(const region& buffer) const {
    return has_axis() ? buffer.extents[this->axis()] : buffer.count();
  }

  void conclude() final {
    for (std::size_t peer = 0; this->result_counts() != nullptr && peer + 1 < this->offsets_.size(); ++peer)
      this->result_counts()->push_back(share_of(this->offsets_, peer));
  }
};

}  // namespace coll::detail
