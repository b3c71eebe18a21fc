// The part of a redistribution that does not depend on its types.
//
// On one node a run passes its parts through the slots in rounds of one piece each, which stay in the caches and take
// little memory. Elsewhere a run has one round, in which a long part has a message of its own.
#pragma once

#include "coll/data/overlap.hpp"
#include "coll/exchange/block_directory.hpp"
#include "coll/exchange/run_pool.hpp"

namespace coll::detail {

/// As `copy_nearby`. If both have gaps but one has long runs, those spare it a second copy.
inline void copy_between(const region& from, const region& to, stores how) {
  constexpr std::size_t long_run = 1024;
  const std::size_t bytes = from.bytes;
  if (bytes == 0) return;
  if (!from.on_host() || !to.on_host()) return copy_nearby(from, to, 0, bytes);
  if (from.dense || to.dense || bytes < long_run) return copy(from, to, 0, bytes, how);
  const std::size_t from_run = run_layout{from}.run;
  const std::size_t to_run = run_layout{to}.run;
  if (larger(from_run, to_run) < long_run) return copy(from, to, 0, bytes, how);
  std::size_t offset = 0;
  for_each_row(from_run > to_run ? from : to, 0, bytes,
               [&](std::byte* run, std::ptrdiff_t step, std::size_t length, std::size_t count) {
                 for (std::ptrdiff_t i = 0; i != to_signed(count); ++i, offset += length)
                   from_run > to_run ? write(to, offset, length, run + i * step, how)
                                     : read(from, offset, length, run + i * step, how);
               });
}

/// One rank's blocks, and the parts of them that it sends and receives.
struct block_parts {
  /// Collective.
  block_parts(context& comm, const block_pair& mine, const element_type& element, const call_site& site)
      : blocks(mine) {
    const block_directory found{comm, mine, element, site};
    for (owned_block part : found.shared()) {
      for (std::size_t axis = 0; axis != max_axes; ++axis) part.cells.start[axis] -= mine.sides[part.side].start[axis];
      if (part.partner == comm.rank()) own[part.side] = part.cells;
      else shared[part.side].push_back(part);
    }
    longest = found.longest();
    const bool has_boxes = (comm.chosen.device_paths & device_paths::ipc) != 0;
    piece_bytes = comm.team() != nullptr && !has_boxes ? comm.ranks.bounds.slot_bytes / 4 : max_size;
  }

  /// The links only size the slots, which hold 32 times a short link and 4 times a long one.
  void list(route& ends, const element_type& element) const {
    for (const std::size_t side : {0U, 1U})
      for (const owned_block& part : shared[side]) {
        const std::size_t bytes = volume_of(part.cells) * element.size;
        const std::size_t unit = piece_bytes != max_size ? smaller(bytes, piece_bytes / 32) : divide_up(bytes, 4);
        (side == 0 ? ends.sends : ends.receives).push_back({part.partner, {1, {unit}}, {}, 1});
      }
  }

  [[nodiscard]] region within(const region& whole, const any_block& part) const {
    return whole.box(part.start.data(), {part.extents.data(), blocks.ndim});
  }

  block_pair blocks;
  // Their starts count from that of this rank's block.
  small_list<owned_block> shared[2];  ///< In the order of the links.
  any_block own[2];
  std::size_t longest = 0;  ///< The cells of the longest part that any rank sends.
  std::size_t piece_bytes = 0;
  std::size_t last_cell_bytes = 0;  ///< Of the latest run.
};

class block_run final : public pooled_run {
 public:
  block_run(plan& links, block_parts& parts) : pooled_run(links), links_(links), parts_(parts) {}

  /// The caller has checked the buffers, whose descriptions must outlive the run.
  void prepare(bool back, const operands& buffers, const extent_list& components) {
    buffers_ = &buffers;
    side_ = back ? 1 : 0;
    cell_bytes_ = buffers.in.element->size * components.count();
    const std::size_t longest = links_.peers().empty() ? 0 : parts_.longest * cell_bytes_;
    rounds_ = longest <= parts_.piece_bytes ? 1 : divide_up(longest, parts_.piece_bytes);
    // MPI may write past a receive that is too short, so exact ones wait until a run has shown that the partners agree.
    const bool has_packed_all = !allows_lone_messages_;
    allows_lone_messages_ = std::exchange(parts_.last_cell_bytes, cell_bytes_) == cell_bytes_ && rounds_ == 1;
    if (has_packed_all && allows_lone_messages_ && longest >= plan::lone_bytes) trim_messages(0);
    go_to(0);
    plan_run::prepare({.layout = signature{.shape = &components}.shape_key(),
                       .depth = components.count(),
                       .fields = 1,
                       .kind = back ? run_kind::adjoint : run_kind::exchange},
                      rounds_);
  }

  [[nodiscard]] bool needs_polling() const final { return rounds_ != 1 && !is_over(); }

 private:
  /// An output that no cache holds is not worth reading before it is overwritten.
  static constexpr std::size_t streamed_bytes = std::size_t{16} << 20U;

  [[nodiscard]] device_interface* device_to(motion how) const final {
    const region& buffer = how == motion::pack ? buffers_->in : buffers_->out;
    return buffer.device != nullptr && buffer.device->can_move(how, *buffer.element, false) ? buffer.device : nullptr;
  }

  struct stretch {
    std::size_t offset;
    std::size_t bytes;
  };

  /// What this round moves of a part. In even pieces, a rank writes just the lines of a slot that it has read.
  [[nodiscard]] stretch piece_of(std::size_t bytes) const {
    if (rounds_ == 1) return {0, bytes};
    const std::size_t step = round_up(divide_up(bytes, rounds_), cache_line);
    return {round_ * step, piece_length(bytes, round_ * step, step)};
  }

  [[nodiscard]] region piece_of(const region& buffer, const any_block& part) const {
    region cells = parts_.within(buffer, part);
    const stretch piece = piece_of(cells.bytes);
    cells.first = piece.offset;
    cells.bytes = piece.bytes;
    return cells;
  }

  /// Both ends of a link decide alike.
  [[nodiscard]] bool travels_alone(const placed_link& link, std::size_t bytes) const {
    const peer& other = links_.peers()[link.peer];
    if (!allows_lone_messages_ || bytes < plan::lone_bytes) return false;
    return !other.slots || (bytes > other.slots->capacity() && !links_.uses_device_boxes());
  }

  void go_to(std::size_t round) {
    round_ = round;
    for (const std::size_t side : {0U, 1U})
      for (std::size_t i = 0; i != parts_.shared[side].size(); ++i) {
        const placed_link& link = links_.sends(side == 1)[i];
        const std::size_t bytes = piece_of(volume_of(parts_.shared[side][i].cells) * cell_bytes_).bytes;
        links_.peers()[link.peer].lengths[side] = travels_alone(link, bytes) ? 0 : bytes;
      }
  }

  void pack() final {
    if (cell_bytes_ == 0) return;
    for (std::size_t i = 0; i != receives().size(); ++i) {
      const any_block& part = parts_.shared[1 - side_][i].cells;
      if (!travels_alone(receives()[i], volume_of(part) * cell_bytes_)) continue;
      const region cells = parts_.within(buffers_->out, part);
      mpi::batch& calls = lone_calls(receives()[i], false);
      calls.receive(calls.target(cells, 0, cells.bytes), cells.bytes, to_size(receives()[i].rank));
    }
    for (std::size_t i = 0; i != sends().size(); ++i) {
      const region cells = piece_of(buffers_->in, parts_.shared[side_][i].cells);
      if (travels_alone(sends()[i], cells.bytes)) {
        mpi::batch& calls = lone_calls(sends()[i], true);
        calls.send(calls.source(cells, 0, cells.bytes), cells.bytes, to_size(sends()[i].rank));
        other_bytes_ += cells.bytes;
      } else {
        put(sends()[i], cells, outbox(sends()[i]));
      }
    }
  }

  void unpack() final {
    if (cell_bytes_ == 0) return;
    const region& out = buffers_->out;
    const stores how = out.bytes >= streamed_bytes ? stores::streaming : stores::cached;
    for (std::size_t i = 0; i != receives().size(); ++i) {
      const region cells = piece_of(out, parts_.shared[1 - side_][i].cells);
      if (travels_alone(receives()[i], cells.bytes)) continue;
      if (receives_by_box(receives()[i])) take(receives()[i], cells, inbox(receives()[i]));
      else write(cells, 0, cells.bytes, inbox(receives()[i]), how);
    }
    // This rank's own part keeps pace with the others, whose rows it often shares.
    copy_between(piece_of(buffers_->in, parts_.own[side_]), piece_of(out, parts_.own[1 - side_]), how);
    if (round_ + 1 != rounds_) go_to(round_ + 1);
  }

  plan& links_;
  block_parts& parts_;
  const operands* buffers_ = nullptr;
  std::size_t side_ = 0;  ///< That of the input.
  std::size_t cell_bytes_ = 0;
  std::size_t round_ = 0;
  std::size_t rounds_ = 1;
  bool allows_lone_messages_ = false;
};

class redistribution_plan final : public redistribution_interface {
 public:
  redistribution_plan(const communicator& comm, const block_pair& mine, const element_type& element,
                      const call_site& site)
      : parts_(*state_of(comm), mine, element, site),
        links_(comm, element, link_depth::any, site, [&](route& ends, signature&) { parts_.list(ends, element); }) {}

  void run(bool back, operands& buffers, const call_site& site) override { prepare(back, buffers, site).wait(); }

  call_pointer start(bool back, operands& buffers, const call_site& site,
                     std::unique_ptr<request_storage> storage) override {
    block_run& started = prepare(back, buffers, site);
    started.holder = self.lock();
    call_pointer owner{&started};
    started.start(state_of(links_.comm()), std::move(storage));
    return owner;
  }

  std::weak_ptr<void> self;  ///< Set by its maker, so that a request can keep it alive.

 private:
  block_run& prepare(bool back, operands& buffers, const call_site& site) {
    const extent_list components = admit(back, buffers, site);
    block_run& next = runs_.next(links_, parts_);
    next.prepare(back, buffers, components);
    return next;
  }

  /// Checks the buffers, makes the output if it is to be returned, and copies an input that is also the output. Returns
  /// the extents of the components.
  extent_list admit(bool back, operands& buffers, const call_site& site) {
    runs_.require_idle(site);
    context& comm = *state_of(links_.comm());
    comm.require_working(site);
    const std::size_t ndim = parts_.blocks.ndim;
    const any_block& from = parts_.blocks.sides[back ? 1 : 0];
    const any_block& to = parts_.blocks.sides[back ? 0 : 1];
    const bool is_returned = buffers.maker.make != nullptr;
    // Any empty buffer stands for an empty block, so it tells no components.
    const extent_list& model = (is_returned || volume_of(from) != 0 ? buffers.in : buffers.out).extents;
    const auto shape_for = [&](const any_block& cells) {
      extent_list extents = model;
      std::copy_n(cells.extents.begin(), ndim, extents.values.begin());
      return extents;
    };
    const auto require_shape = [&](const region& buffer, const any_block& cells, const char* role) {
      if (buffer.extents != shape_for(cells) && (buffer.bytes != 0 || volume_of(cells) != 0))
        site.fail({"the ", role, " has shape ", shape_text(buffer.extents), ", but the plan needs ",
                   shape_text(shape_for(cells))});
      comm.require_reachable(buffer, site);
    };
    require_shape(buffers.in, from, "input");
    require_readable(buffers.in, site);
    if (is_returned) {
      checked_size(shape_for(to), buffers.in.element->size, site);
      with_staging([&] { buffers.out = allocate_result(buffers.maker, shape_for(to)); });
    }
    require_shape(buffers.out, to, "output");
    require_writable(buffers.out, site);
    // Uneven blocks give the two shapes of one buffer different lengths.
    const bool start_together = buffers.in.dense && buffers.out.dense && buffers.in.data == buffers.out.data;
    if (!start_together) require_same_or_apart(buffers.in, buffers.out, site);
    if (buffers.in.data == buffers.out.data && overlap(buffers.in, buffers.out)) {
      std::byte* const copy = input_copy_.retake(buffers.in.bytes);
      with_staging([&] { read(buffers.in, 0, buffers.in.bytes, copy); });
      buffers.in = describe_dense(copy, *buffers.in.element, buffers.in.extents);
    }
    return extent_list::of(extent_span{model}.subspan(ndim));
  }

  block_parts parts_;
  plan links_;
  scratch_pool input_copy_;
  run_pool<block_run> runs_;
};

COLL_DETAIL_INLINE std::shared_ptr<redistribution_interface> make_redistribution(const communicator& comm,
                                                                                 const block_pair& mine,
                                                                                 const element_type& element,
                                                                                 const call_site& site) {
  return make_plan<redistribution_plan>(comm, mine, element, site);
}

}  // namespace coll::detail
