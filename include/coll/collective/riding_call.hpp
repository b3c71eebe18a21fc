// What the collectives that exchange sizes have in common: short inputs ride along, which saves the transfer's own
// step.
#pragma once

#include "coll/collective/buffer_call.hpp"

namespace coll::detail {

class riding_call : public buffer_call {
  using buffer_call::buffer_call;

 protected:
  /// Adds this rank's input to the exchange of `sizes`, if it `sends` any. One with `has_gaps` must not be read whole.
  transfer with_input(transfer sizes, bool sends, bool has_gaps = false) {
    // The user's code has rules of its own, and so has a path that keeps data on the device. MPI would fold in another
    // order, so that the bits would depend on whether inputs rode.
    const bool may_ride = !has_local_error() && !has_gaps && comm_->device_ranks.paths == 0 && size() > 1 &&
                          (op().type == nullptr || (!op().type->is_users && comm_->team() != nullptr));
    const bool fits = !sends || (in_.bytes <= riders::most_bytes && !reaches_device(in_));
    riders_ = {.is_offered = may_ride && fits, .input = sends ? &in_ : nullptr, .sizes_bytes = sizes.in.whole().bytes};
    sizes.passengers = &riders_;
    return sizes;
  }

  /// The input of `sender`, which has these extents.
  [[nodiscard]] region input_of(std::size_t sender, const extent_list& extents) const {
    return describe_dense(input_of(sender, extents.count() * in_.element->size), *in_.element, extents);
  }

  [[nodiscard]] std::byte* input_of(std::size_t sender, std::size_t bytes) const {
    if (riders_.messages != nullptr) return riders_.messages + sender * riders_.message_bytes() + riders_.head_bytes();
    return comm_->team()->inbox(sender, riders_.sizes_bytes + bytes) + riders_.sizes_bytes;
  }

  /// What the input of `sender` holds for this rank.
  [[nodiscard]] virtual region part_from(std::size_t sender, const transfer& task) const {
    const std::size_t bytes = task.out.bytes(sender);
    return describe_bytes(input_of(sender, bytes), bytes);
  }

 private:
  bool has_ridden(const transfer& task) final {
    if (!riders_.have_arrived) return false;
    const transfer_kind kind = task.kind->id;
    if (kind == transfer_kind::reduce_scatter) fold_parts(task);
    else if (kind == transfer_kind::scatter) take_part(task.root, task, task.out.whole());
    else
      for (std::size_t sender = 0; is_root() && sender != size(); ++sender) take_part(sender, task, task.out[sender]);
    return true;
  }

  void take_part(std::size_t sender, const transfer& task, const region& to) const {
    if (sender == rank() && is_own_part_kept_) return;
    if (to.bytes != 0) copy(dispatch(&riding_call::part_from, *this, sender, task), to, 0, to.bytes);
  }

  void fold_parts(const transfer& task) const {
    const region& out = task.out.whole();
    if (out.bytes == 0) return;
    const std::size_t bytes = task.op.operand_bytes(out.bytes);
    small_list<std::byte, 2 * riders::most_bytes> room(size() * out.bytes);
    small_list<const std::byte*, 8> operands;
    for (std::size_t sender = 0; sender != size(); ++sender) {
      const region part = dispatch(&riding_call::part_from, *this, sender, task);
      operands.push_back(readable(part, 0, bytes, &room[sender * out.bytes]));
    }
    task.op.fold(room.data(), operands.data(), size(), bytes, size());
    write(out, 0, out.bytes, room.data());
  }

  riders riders_;
};

}  // namespace coll::detail
