// The collectives that are given one buffer for each rank. They are the ragged ones, with the lengths for counts.
#pragma once

#include "coll/collective/alltoall_call.hpp"
#include "coll/collective/join_call.hpp"
#include "coll/collective/split_call.hpp"

namespace coll::detail {

/// The buffers of an input or an output: its parts, or else the one that it is.
class call_side {
 public:
  call_side(const region& whole, const char* role) : whole_(whole), role_(role) {}

  [[nodiscard]] bool has_parts() const { return whole_.chain != nullptr; }
  [[nodiscard]] std::span<const std::size_t> lengths() const { return dispatch(&buffer_chain::lengths, *whole_.chain); }
  [[nodiscard]] std::size_t size() const { return has_parts() ? lengths().size() : 1; }

  [[nodiscard]] region operator[](std::size_t index) const {
    return has_parts() ? dispatch(&buffer_chain::buffer, *whole_.chain, index, *whole_.element) : whole_;
  }

  [[nodiscard, gnu::cold]] std::string name(std::size_t index) const {
    return has_parts() ? text({"part ", index, " of the ", role_}) : text({"the ", role_});
  }

 private:
  const region& whole_;
  const char* role_;
};

/// `Base` is a `ragged_call`.
template <class Base>
class parts_call : public Base {
  using Base::Base;

 protected:
  /// Off the root, `list` is dropped, and the `other` buffer tells the element type.
  void sign_parts(region& list, region& other, hashed_name form = "parts") {
    this->sign_root();
    share_element_type(list, other);
    if (!this->is_root()) list = describe_dense(nullptr, *other.element, {1});
    if (input_.has_parts()) require_one_for_each_rank(input_, *this->in_.element);
    if (output_.has_parts()) require_one_for_each_rank(output_, *this->out_.element);
    this->sign(form);
  }

  /// After the counts have been taken. `is_in_place(rank)` tells whether that rank's part may overlap the other side.
  void require_usable_parts(bool reads, bool writes, callback<bool(std::size_t)> is_in_place) {
    this->require_accessible(reads, writes);
    small_list<address_span, 8> spans;
    for (std::size_t i = 0; writes && i != output_.size(); ++i) {
      const region part = output_[i];
      require_writable(part, this->site());
      this->require_reachable(part);
      if (part.bytes != 0) spans.push_back(address_span::of(part, i));
    }
    require_apart(spans, [this](std::size_t i) { return output_[i]; }, "the output's parts ", this->site());
    // The spans are sorted now. Each takes in those before it, so that one search clears most inputs.
    for (std::size_t i = 1; i < spans.size(); ++i) spans[i].end = larger(spans[i].end, spans[i - 1].end);
    for (std::size_t i = 0; reads && i != input_.size(); ++i) {
      const region part = input_[i];
      require_readable(part, this->site());
      this->require_reachable(part);
      if (part.bytes == 0 || (input_.has_parts() && is_in_place(i))) continue;
      const address_span span = address_span::of(part, i);
      const std::size_t before = spans.partition_point([&](const address_span& next) { return next.begin < span.end; });
      if (before == 0 || spans[before - 1].end <= span.begin) continue;
      for (std::size_t j = 0; j != output_.size(); ++j)
        if (overlap(part, output_[j]) && (input_.has_parts() || !is_in_place(j)))
          this->site().fail({input_.name(i), " and ", output_.name(j), " overlap"});
    }
  }

  call_side input_{this->in_, "input"};
  call_side output_{this->out_, "output"};

 private:
  void require_one_for_each_rank(const call_side& side, const element_type& element) const {
    if (side.size() != this->size())
      this->site().fail({"there are ", side.size(), " parts for ", this->size(), " ranks"});
    for (std::size_t i = 0; i != side.size(); ++i)
      if (const region part = side[i];
          part.element->id != element.id && part.element->id != element_type_of<any_element>.id)
        this->site().fail({side.name(i), " holds ", part.element->name, ", but an earlier one ", element.name});
  }
};

class parts_join_call final : public parts_call<ragged_join_call> {
  using parts_call::parts_call;

  void prepare() override {
    sign_parts(out_, in_);
    if (is_root()) take_counts(output_.lengths());
    is_own_part_kept_ = is_root() && same_place(in_, output_[rank()]);
    require_usable_parts(true, is_root(), [this](std::size_t peer) { return peer == rank() && is_own_part_kept_; });
  }
};

/// Without a root, the parts are reduced, and ranks agree on their lengths.
class parts_split_call final : public parts_call<ragged_split_call> {
  using parts_call::parts_call;

  void prepare() override {
    sign_parts(in_, out_, asks_root() ? hashed_name{"parts, result returned"} : hashed_name{"parts"});
    if (!options().root) signature_.counts = input_.lengths();
    if (is_root()) take_counts(input_.lengths());
    const bool is_in_place = is_root() && same_place(input_[rank()], out_);
    is_own_part_kept_ = is_in_place && options().root;
    require_usable_parts(is_root(), true,
                         [&](std::size_t i) { return is_own_part_kept_ || (is_in_place && i == rank()); });
  }
};

/// A side that is one buffer is cut into equal parts.
class parts_alltoall_call final : public parts_call<ragged_alltoall_call> {
  using parts_call::parts_call;

  void prepare() override {
    sign_parts(in_, out_);
    take_counts(lengths_of(input_), lengths_of(output_));
    require_usable_parts(true, true, [this](std::size_t peer) {
      return same_place(divided(in_, send_offsets_, {})[peer], divided(out_, offsets_, {})[peer]) &&
             (in_.dense || !repeats_elements(in_));
    });
  }

  [[nodiscard]] word_list lengths_of(const call_side& side) const {
    const std::size_t count = side.has_parts() ? 0 : side[0].count();
    if (count % size() != 0)
      site().fail({side.name(0), "'s ", count, " elements do not divide among ", size(), " ranks"});
    word_list lengths(size());
    if (side.has_parts()) std::copy_n(side.lengths().data(), size(), lengths.data());
    else std::fill_n(lengths.data(), size(), count / size());
    return lengths;
  }
};

}  // namespace coll::detail
