// The same-node collectives on shared buffers: one step to learn that all ranks use the same places, the work straight
// on all ranks' buffers, and one step to learn that nobody needs this rank's buffer any longer.
#pragma once

#include "coll/data/overlap.hpp"
#include "coll/transport/node/move.hpp"
#include "coll/transport/node/shared_areas.hpp"
#include "coll/transport/node/shortcut.hpp"

namespace coll::detail::node {

class in_place_collectives final : public shortcut {
 public:
  [[nodiscard]] shared_areas& areas() { return areas_; }

  /// Rank r folds slice r of all inputs into all outputs.
  bool fold(team& ranks, const fold_task& task) override {
    const shared_place in = find(ranks, task.in);
    shared_place out = !in || same_elements(task.in, task.out) ? in : find(ranks, task.out);
    // Off the root, an output that is left empty most likely means that the root works in place.
    if (!out && task.root != fold_task::no_root && task.root != ranks.rank()) out = in;
    if (!out) return false;
    return visit(ranks, mix(mix(1, in.key), out.key), [&] { fold_own_slice(ranks, task, in, out); });
  }

  bool reduce_scatter(team& ranks, const partition& in, const region& out, const reducer& op) override {
    const shared_place inputs = in.direct() ? find(ranks, in.whole()) : shared_place{};
    if (!inputs) return false;
    return visit(ranks, inputs.key, [&] {
      const std::size_t piece = cells::largest(ranks, op.type->unit);
      for (std::size_t at = 0; at < out.bytes; at += piece) {
        for (std::size_t rank = 0; rank != ranks.size(); ++rank)
          ranks.operands()[rank] = inputs.of(rank) + in.start(ranks.rank()) + at;
        fold_into(ranks, op, out, at, smaller(piece, out.bytes - at));
      }
    });
  }

  bool broadcast(team& ranks, const region& data, std::size_t root) override {
    const shared_place inputs = find(ranks, data);
    return inputs && visit(ranks, inputs.key, [&] { pull(data, inputs.of(root)); });
  }

  bool gather(team& ranks, const region& in, const partition* out) override {
    const shared_place inputs = find(ranks, in);
    return inputs && visit(ranks, inputs.key, [&] {
             if (out != nullptr) pull_parts(ranks, *out, inputs, 0);
           });
  }

  /// Only of even parts does a rank know where they start in the others' inputs.
  bool alltoall(team& ranks, const partition& in, const partition& out) override {
    const bool can_pull = in.is_even() && in.direct() && in.whole().data != out.whole().data;
    const shared_place inputs = can_pull ? find(ranks, in.whole()) : shared_place{};
    return inputs && visit(ranks, inputs.key, [&] { pull_parts(ranks, out, inputs, in.start(ranks.rank())); });
  }

 private:
  /// Short data passes through the slots in fewer steps.
  shared_place find(const team& ranks, const region& buffer) {
    return buffer.bytes > ranks.layout().short_bytes ? areas_.find(buffer) : shared_place{};
  }

  template <class Work>
  static bool visit(team& ranks, std::uint64_t key, Work work) {
    roster& members = ranks.members();
    members.note_visiting(true);
    try {
      const bool is_agreed = ranks.offer(key);
      if (is_agreed) work();
      members.note_visiting(false);
      if (is_agreed) ranks.meet();
      return is_agreed;
    } catch (...) {
      // The caller must not get its buffer back while other ranks are at work on it.
      members.note_visiting(false);
      members.depart(presence::failed);
      members.await_visitors();
      throw;
    }
  }

  static void fold_own_slice(const team& ranks, const fold_task& task, const shared_place& in,
                             const shared_place& out) {
    const std::size_t unit = task.op.type->unit;
    const std::size_t slice = round_up(round_up(divide_up(task.in.bytes, ranks.size()), line_bytes), unit);
    const std::size_t start = ranks.rank() * slice;
    const std::size_t end = start + piece_length(task.in.bytes, start, slice);
    const std::size_t piece = cells::largest(ranks, unit);
    for (std::size_t at = start; at < end; at += piece) {
      for (std::size_t rank = 0; rank != ranks.size(); ++rank) {
        ranks.operands()[rank] = in.of(rank) + at;
        ranks.targets()[rank] = task.contributors(rank, ranks.size()) != 0 ? out.of(rank) + at : nullptr;
      }
      fold_to_targets(ranks, task, smaller(piece, end - at));
    }
  }

  static void pull(const region& to, const std::byte* from) {
    constexpr std::size_t piece = std::size_t{1} << 18U;
    for (std::size_t at = 0; at < to.bytes; at += piece) deliver(to, at, smaller(piece, to.bytes - at), from + at);
  }

  /// Each rank begins with its own part, so that not all read from one at a time.
  static void pull_parts(const team& ranks, const partition& out, const shared_place& inputs, std::size_t offset) {
    for (std::size_t turn = 0; turn != ranks.size(); ++turn) {
      const std::size_t rank = (ranks.rank() + turn) % ranks.size();
      pull(out[rank], inputs.of(rank) + offset);
    }
  }

  shared_areas areas_;
};

}  // namespace coll::detail::node
