// The collectives in which every peer has a part for every peer.
#pragma once

#include "coll/collective/ragged_call.hpp"

namespace coll::detail {

/// Parts of one length.
class even_alltoall_call final : public buffer_call {
  using buffer_call::buffer_call;

  void prepare() override {
    signature_.length = in_.count();
    sign(equal_lengths);
    (void)even_part(in_.extents);
    provide_output(in_.extents);
    require_usable(true, true);
  }

  transfer transfer_data() override {
    const std::size_t part = in_.bytes / size();
    return {&patterns::alltoall, partition::even(in_, part), partition::even(out_, part)};
  }
};

/// For parts whose sizes differ between input and output.
class uneven_alltoall_call : public riding_call {
  using riding_call::riding_call;

 protected:
  /// The input, or a copy of it if it is also the output: parts would overwrite others that have not left yet.
  const region& detached_input() {
    if (in_.bytes == 0 || !same_elements(in_, out_)) return in_;
    copy_.resize(in_.bytes);
    read(in_, 0, in_.bytes, copy_.data());
    detached_ = describe_dense(copy_.data(), *in_.element, in_.extents);
    return detached_;
  }

  offset_list send_offsets_;

 private:
  std::vector<std::byte> copy_;
  region detached_;
};

/// Parts of given lengths, flat or along an axis. At first each rank tells each other its digest and a `note`.
class ragged_alltoall_call : public ragged_call<uneven_alltoall_call> {
  using ragged_call::ragged_call;

 protected:
  void take_counts(const count_source& sent, const count_source& received) {
    send_offsets_ = divide_input(sent, "send counts");
    if (!has_counts()) return;
    divide_output(received, "receive counts");
    require_announced(rank(), share_of(send_offsets_, rank()));
  }

 private:
  struct note {
    std::size_t head[size_table::head_words];
    std::size_t count;
    std::size_t start;
    /// Hashes of what the sender sends, less those of what it expects. Over all ranks, right counts add up to 0.
    std::size_t balance;
  };

  [[nodiscard]] bool has_counts() const { return options().receive_counts.is_given() || options().has_parts; }
  [[nodiscard]] bool exchanges_sizes() const override { return !has_counts() || is_checked(); }

  void prepare() override {
    sign(has_counts() ? hashed_name{"counts given"} : hashed_name{"counts found"});
    if (has_axis()) {
      signature_.shape = &in_.extents;
      signature_.axis = signature_.free_axis = checked_axis(value_of(*options().axis), in_.extents, site());
      if (!returns_result()) require_same_off_axis(axis(), axis());
    }
    take_counts(options().counts, options().receive_counts);
    require_usable(true, true);
  }

  transfer exchange_sizes() override {
    make_table(0);
    notes_.clear();
    const std::size_t balance = has_counts() && !has_local_error() ? own_balance() : 0;
    for (std::size_t peer = 0; peer != size(); ++peer) {
      note& next = notes_.push_back({{table_.head()[0], table_.head()[1]}, 0, 0, balance});
      if (!has_local_error()) next.count = share_of(send_offsets_, peer), next.start = send_offsets_[peer];
    }
    const partition parts = partition::even(table_.describe(notes_.data(), notes_.bytes()), sizeof(note));
    const bool has_gaps =
        !input_places_.empty() || (has_axis() && !has_local_error() && in_.extents.product(0, axis()) != 1);
    return with_input({&patterns::alltoall, parts, parts}, true, has_gaps);
  }

  [[nodiscard]] std::size_t own_balance() const {
    const auto hash = [](std::size_t sender, std::size_t receiver, std::size_t count) {
      return mix(mix(mix(mix(1, sender + 2), receiver), count), 0);
    };
    std::size_t balance = 0;
    for (std::size_t peer = 0; peer != size(); ++peer)
      balance += hash(rank(), peer, share_of(send_offsets_, peer)) - hash(peer, rank(), share_of(offsets_, peer));
    return balance;
  }

  void merge_heads() override {
    for (const note& next : notes_)
      for (std::size_t i = 0; i != size_table::head_words; ++i) table_.head()[i] |= next.head[i];
  }

  bool validate_sizes() override {
    std::size_t balance = 0;
    for (const note& next : notes_) balance += next.balance;
    if (balance == 0) return false;
    try {
      for (std::size_t peer = 0; peer != size(); ++peer) require_announced(peer, notes_[peer].count);
    } catch (const mismatch_error&) {
      note_local_error();
    }
    return true;
  }

  void require_announced(std::size_t source, std::size_t sent) const {
    if (sent != share_of(offsets_, source))
      site().fail<mismatch_error>({"rank ", source, " sends ", sent, " ", unit(), "s to rank ", rank(), ", whose ",
                                   claim(share_of(offsets_, source), "receive counts")});
  }

  transfer transfer_data() override {
    if (!has_counts()) {
      word_list counts;
      for (const note& next : notes_) counts.push_back(next.count);
      offsets_ = offsets_of(counts.data(), size(), site());
      provide_length(offsets_.back());
    }
    return {&patterns::alltoall, divided(detached_input(), send_offsets_, input_places_),
            divided(out_, offsets_, output_places_)};
  }

  [[nodiscard]] region part_from(std::size_t sender, const transfer& task) const override {
    // The notes alone outgrow a flag's line, so where an input lies does not depend on its length.
    return describe_bytes(input_of(sender, 0) + notes_[sender].start * task.in.unit(), task.out.bytes(sender));
  }

  small_list<note, 8> notes_;
};

/// Splits one axis and joins another. Ranks exchange each input's extent on the joined axis and, where outputs are
/// given, their extents on the split axis and on the joined one.
class axis_alltoall_call final : public uneven_alltoall_call {
  using uneven_alltoall_call::uneven_alltoall_call;

  [[nodiscard]] bool exchanges_sizes() const override { return true; }
  [[nodiscard]] std::size_t split() const { return signature_.axis; }
  [[nodiscard]] std::size_t join() const { return signature_.second_axis; }

  void prepare() override {
    signature_.shape = &in_.extents;
    sign(returns_result() ? hashed_name{"along axes, result returned"} : hashed_name{"along axes"});
    signature_.axis = checked_axis(value_of(*options().axis), in_.extents, site());
    signature_.second_axis = signature_.free_axis = checked_axis(value_of(*options().join_axis), in_.extents, site());
    if (split() == join())
      site().fail({"axis ", split(), " of shape ", shape_text(in_.extents), " cannot be both split and joined"});
    if (!returns_result()) require_same_off_axis(split(), join());
    require_usable(true, true);
  }

  transfer exchange_sizes() override {
    std::size_t* const mine = make_table((returns_result() ? 1 : 3) * size()) + rank();
    if (!has_local_error()) mine[0] = in_.extents[join()];
    if (!has_local_error() && !returns_result()) {
      mine[size()] = out_.extents[split()];
      mine[2 * size()] = out_.extents[join()];
    }
    return with_input(allreduce_table(), true);
  }

  bool validate_sizes() override {
    const std::size_t ranks = size();
    const extent_list whole = joined_shape(join());
    send_offsets_ =
        returns_result() ? block_offsets(whole[split()], ranks) : offsets_of(table() + ranks, ranks, site());
    if (send_offsets_.back() != whole[split()])
      site().fail<mismatch_error>({"the outputs add up to extent ", send_offsets_.back(), " on axis ", split(),
                                   ", but the inputs to shape ", shape_text(whole)});
    for (std::size_t peer = 0; peer != ranks && !returns_result(); ++peer)
      require_room(peer, whole.with(split(), share_of(send_offsets_, peer)), join(), table()[2 * ranks + peer]);
    return false;
  }

  transfer transfer_data() override {
    provide_output(in_.extents.with(join(), offsets_.back()).with(split(), share_of(send_offsets_, rank())));
    return {&patterns::alltoall, partition::along(detached_input(), split(), send_offsets_),
            partition::along(out_, join(), offsets_)};
  }

  [[nodiscard]] region part_from(std::size_t sender, const transfer&) const override {
    region whole = input_of(sender, in_.extents.with(join(), share_of(offsets_, sender)));
    whole.narrow(split(), send_offsets_[rank()], share_of(send_offsets_, rank()));
    return whole;
  }
};

}  // namespace coll::detail
