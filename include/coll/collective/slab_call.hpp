// Working in place along an axis. Where a rank's slice lies is known only when the ranks have exchanged their shares,
// so a rank marks its share if it works in place, and all then agree once more.
#pragma once

#include "coll/collective/buffer_call.hpp"

namespace coll::detail {

/// `Base` is a `buffer_call`.
template <class Base>
class slab_call : public Base {
  using Base::Base;

 protected:
  /// `slab` is the buffer that all ranks use. It may be any slice of `whole`.
  void require_usable_along_axis(const region& whole, const region& slab) {
    const bool joins = &whole == &this->out_;
    this->require_accessible(joins || this->is_root(), !joins || this->is_root());
    if (this->is_root() && overlap(whole, slab)) locate(whole, slab);
  }

  [[nodiscard]] std::size_t share_word(const region& slab) const {
    return slab.extents[this->axis()] | (place_ != dyn ? mark : 0);
  }

  /// For the shares with which the table begins. Returns whether any rank works in place.
  bool unmark_shares() {
    std::size_t all = 0;
    for (std::size_t& share : std::span{this->table(), this->size()}) all |= std::exchange(share, share & ~mark);
    return (all & mark) != 0;
  }

  /// Once the offsets are known.
  void check_own_slice(const region& whole) {
    if (place_ != dyn && place_ != this->offsets_[this->rank()]) object_to_place(whole);
  }

 private:
  static constexpr std::size_t mark = ~max_size;

  [[gnu::noinline]] void locate(const region& whole, const region& slab) {
    const std::size_t axis = this->axis();
    const auto distance = reinterpret_cast<std::intptr_t>(slab.data) - reinterpret_cast<std::intptr_t>(whole.data);
    const auto place = static_cast<std::size_t>(whole.strides[axis] != 0 ? distance / whole.strides[axis] : 0);
    if (place > whole.extents[axis] || slab.extents[axis] > whole.extents[axis] - place) this->refuse_overlap(whole);
    region slice = whole;
    slice.narrow(axis, place, slab.extents[axis]);
    this->accept_slice(whole, slice);
    place_ = place;
  }

  [[gnu::cold]] void object_to_place(const region& whole) try {
    this->site().fail({"the input and the output overlap from index ", place_, " of axis ", this->axis(),
                       ", but this rank's own slice of the ", &whole == &this->out_ ? "output" : "input", " begins at ",
                       this->offsets_[this->rank()]});
  } catch (const error&) {
    this->note_local_error();
  }

  std::size_t place_ = dyn;  ///< The index at which this rank's slab lies in the whole, if it does.
};

}  // namespace coll::detail
