// The path through NCCL. A transfer is one of its collectives where one fits, and else a group of its sends.
//
// Ranks must make matching calls whatever their layouts. So if any has gaps, all go piece by piece.
#pragma once

#include <chrono>

#include "coll/device/ipc_memory.hpp"
#include "coll/device/nccl_communicator.hpp"
#include "coll/device/route.hpp"

namespace coll::detail::inline COLL_DETAIL_BACKEND {

/// A reduction as NCCL is to run it.
struct nccl_reduction {
  /// `may_round` lets NCCL add half precision as it is.
  nccl_reduction(const reduction_type& given, bool may_round) {
    const bool is_integer =
        given.number == number_kind::unsigned_integer || given.number == number_kind::signed_integer;
    const bool is_signed = given.number == number_kind::signed_integer;
    const bool is_half = given.wide != nullptr;
    const bool is_arithmetic = given.kind == op_kind::sum || given.kind == op_kind::prod || given.kind == op_kind::mean;
    const bool chooses_one = given.kind == op_kind::min || given.kind == op_kind::max;
    // Its min and max of floats let a NaN lose.
    exists = is_integer ? given.unit != 2 && (is_arithmetic || chooses_one)
                        : is_arithmetic && given.number != number_kind::other;
    widens = is_half && !may_round;
    if (!is_integer && is_half && may_round) type = given.number == number_kind::bfloat ? ncclBfloat16 : ncclFloat16;
    else if (!is_integer) type = given.unit == 8 ? ncclFloat64 : ncclFloat32;
    else if (given.unit == 1) type = is_signed ? ncclInt8 : ncclUint8;
    else if (given.unit == 4) type = is_signed ? ncclInt32 : ncclUint32;
    else type = is_signed ? ncclInt64 : ncclUint64;
    if (chooses_one) operation = given.kind == op_kind::min ? ncclMin : ncclMax;
    if (given.kind == op_kind::prod) operation = ncclProd;
    // Its mean rounds each operand, which is right only where their sum could overflow.
    if (given.kind == op_kind::mean && is_half && may_round) operation = ncclAvg;
    divides = given.kind == op_kind::mean && operation != ncclAvg;
  }

  bool exists;
  bool widens;
  bool divides;
  ncclDataType_t type;
  ncclRedOp_t operation = ncclSum;
};

class nccl_route final : public route {
 public:
  nccl_route(const device_group& ranks, int device)
      : ranks_(ranks),
        device_(device),
        scratch_bytes_(round_up(larger(2 * ranks.scratch_bytes, 16 * ranks.size * unit), 4 * unit)) {}

  [[nodiscard]] bool takes(const flows& data) const override {
    if (!data.folds()) return true;
    if (data.task->scope != fold_scope::all) return false;
    const nccl_reduction how{*data.task->op.type, ranks_.is_named};
    const bool needs_no_kernel = how.exists && !how.widens && !how.divides && data.kind() == transfer_kind::fold;
    return needs_no_kernel || can_fold(*data.task->op.type);
  }

  [[nodiscard]] bool takes_message(const region& data, bool is_in_place) const override {
    return (data.dense && !is_in_place) || data.bytes <= scratch_bytes_ / 2;
  }

  /// The first word tells of a failure. At first NCCL's name and the ranks' GPUs follow it, and then whether any is
  /// busy.
  void set_up(word_list& words) override {
    if (rounds_ != 0 && words[0] != 0) return comm_.abort(), give_up();
    if (++rounds_ == 1) return introduce(words);
    if (rounds_ > 2 && words[1] == 0) return void(state = readiness::ready);
    if (rounds_ == 2 && !ranks_.is_named && shares_gpus(words)) return give_up("some ranks share a GPU");
    const auto name = rounds_ == 2 ? load_unaligned<ncclUniqueId>(&words[1]) : ncclUniqueId{};
    words.reset(2);
    words[0] = attempt([&] {
      if (rounds_ == 2) comm_.start(name, ranks_.rank, ranks_.size);
      words[1] = comm_.is_busy() ? 1 : 0;
    });
    if (std::chrono::duration<double>{clock::now() - began_}.count() > ranks_.timeout)
      throw timeout_error("timed out, waiting for NCCL to connect the ranks");
  }

  progress advance(route_job& job) override {
    if (comm_.is_busy()) return progress::waiting;
    stream_ = runtime::named(job.stream);
    if (const std::optional<folding> due = std::exchange(fold_, std::nullopt)) launch(*due, stream_);
    for (const auto& [to, packed] : deliveries_) start_moving(motion::unpack, to, packed, stream_);
    deliveries_.clear();
    if (job.at.part == 0) used_ = 0;
    if (job.data.task == nullptr) return job.at.steps++ == 0 ? exchange(job.sent, job.received) : progress::done;
    if (job.at.offset >= job.agreed.longest) return progress::done;
    const bool has_gaps = (job.agreed.notes & ballot::has_gaps) != 0;
    job.data.folds() ? fold(job.data, job.at, has_gaps) : move(job.data, job.at, has_gaps);
    return progress::moved;
  }

  void check() override {
    if (state == readiness::ready) (void)comm_.is_busy();
  }

  void release_streams() override { comm_.abort(); }

 private:
  using clock = std::chrono::steady_clock;

  struct delivery {
    region to;
    std::byte* packed;
  };

  static constexpr std::size_t unit = folding::vector_bytes;
  static constexpr std::size_t name_words = sizeof(ncclUniqueId) / sizeof(std::size_t);

  void introduce(word_list& words) {
    began_ = clock::now();
    words.reset(1 + name_words + 2 * ranks_.size);
    words[0] = attempt([&] {
      std::ranges::copy(identity_of(device_), &words[1 + name_words + 2 * ranks_.rank]);
      const ncclUniqueId name = ranks_.rank == 0 ? nccl_communicator::make_name() : ncclUniqueId{};
      std::memcpy(&words[1], &name, sizeof name);
    });
  }

  [[nodiscard]] bool shares_gpus(const word_list& words) const {
    small_list<gpu_identity> gpus(ranks_.size);
    std::memcpy(gpus.data(), &words[1 + name_words], gpus.bytes());
    gpus.sort_unique();
    return gpus.size() != ranks_.size;
  }

  /// It lasts until the piece is done.
  std::byte* scratch(std::size_t bytes) {
    if (!comm_.scratch) comm_.scratch.reset(runtime::allocate(scratch_bytes_));
    return comm_.scratch.get() + std::exchange(used_, used_ + round_up(bytes, unit));
  }

  /// The most bytes of which the scratch holds so many pieces.
  [[nodiscard]] std::size_t share(std::size_t pieces) const { return round_down(scratch_bytes_ / pieces, unit); }

  std::byte* source(const region& from, bool is_detached = false) {
    if (from.bytes == 0 || (from.dense && !is_detached)) return from.address();
    std::byte* const packed = scratch(from.bytes);
    start_moving(motion::pack, from, packed, stream_);
    return packed;
  }

  std::byte* target(const region& to) {
    return to.bytes == 0 || to.dense ? to.address() : deliveries_.push_back({to, scratch(to.bytes)}).packed;
  }

  void send(const std::byte* data, std::size_t bytes, std::size_t peer) const {
    if (bytes != 0) comm_.call("ncclSend", ncclSend, stream_, data, bytes, ncclUint8, static_cast<int>(peer));
  }

  void receive(std::byte* data, std::size_t bytes, std::size_t peer) const {
    if (bytes != 0) comm_.call("ncclRecv", ncclRecv, stream_, data, bytes, ncclUint8, static_cast<int>(peer));
  }

  progress exchange(const device_message& sent, const device_message& received) {
    const region from = sent.data != nullptr ? *sent.data : region{};
    const region to = received.data != nullptr ? *received.data : region{};
    nccl_communicator::group([&] {
      send(source(from, from.data == to.data), from.bytes, sent.peer);
      receive(target(to), to.bytes, received.peer);
    });
    return progress::moved;
  }

  void move(const flows& data, cursor& at, bool has_gaps) {
    const transfer& task = *data.task;
    const bool is_broadcast = data.kind() == transfer_kind::broadcast;
    const std::size_t piece = !has_gaps ? max_size : share(is_broadcast ? 1 : 2 * data.size);
    const std::size_t offset = std::exchange(at.offset, at.offset + piece);
    const region in =
        data.has_one_input() ? piece_of(is_broadcast ? task.in.whole() : data.input(), offset, piece) : region{};
    if (is_broadcast) {
      std::byte* const place = data.rank == task.root ? source(in) : target(in);
      if (in.bytes != 0)
        comm_.call("ncclBroadcast", ncclBroadcast, stream_, place, place, in.bytes, ncclUint8,
                   static_cast<int>(task.root));
      return;
    }
    std::byte* const common = source(in);
    if (data.kind() == transfer_kind::gather && task.root == transfer::no_root && task.out.is_even() && !has_gaps)
      return comm_.call("ncclAllGather", ncclAllGather, stream_, common, task.out.whole().address(), in.bytes,
                        ncclUint8);
    nccl_communicator::group([&] {
      for (std::size_t peer = 0; peer != data.size; ++peer) {
        const region from = piece_of(data.sent_to(peer), offset, piece);
        const region to = piece_of(data.received_from(peer), offset, piece);
        send(data.has_one_input() ? common : source(from, data.overwrites_input(peer)), from.bytes, peer);
        receive(target(to), to.bytes, peer);
      }
    });
  }

  void fold(const flows& data, cursor& at, bool has_gaps) {
    const nccl_reduction how{*data.task->op.type, ranks_.is_named};
    if (data.kind() == transfer_kind::fold) return how.exists ? reduce(data, at, how, has_gaps) : fold_slices(data, at);
    if (!how.exists || how.widens || has_gaps || !data.task->in.is_even()) return fold_parts(data, at);
    const region& out = data.task->out.whole();
    comm_.call("ncclReduceScatter", ncclReduceScatter, stream_, data.task->in.whole().address(), out.address(),
               out.bytes / data.task->op.type->unit, how.type, how.operation);
    if (how.divides) fold_.emplace(*data.task->op.type, out.address(), out.address(), out.bytes, data.size);
    at.offset = max_size;
  }

  void reduce(const flows& data, cursor& at, const nccl_reduction& how, bool has_gaps) {
    const reduction_type& type = *data.task->op.type;
    const std::size_t piece = has_gaps || how.widens ? share(4) : max_size;
    const std::size_t offset = std::exchange(at.offset, at.offset + piece);
    const region in = piece_of(data.input(), offset, piece);
    const region out = piece_of(data.result(), offset, piece);
    std::byte* const operand = source(in);
    std::byte* const result = out.bytes != 0 ? target(out) : operand;
    std::byte* const wide = how.widens ? scratch(2 * in.bytes) : nullptr;
    if (how.widens) launch(folding{type, operand, wide, in.bytes, 1, folding::floats::in_outputs}, stream_);
    std::byte* const from = how.widens ? wide : operand;
    std::byte* const to = how.widens ? wide : result;
    const std::size_t count = in.bytes / type.unit;
    if (data.task->is_allreduce())
      comm_.call("ncclAllReduce", ncclAllReduce, stream_, from, to, count, how.type, how.operation);
    else
      comm_.call("ncclReduce", ncclReduce, stream_, from, to, count, how.type, how.operation,
                 static_cast<int>(data.task->root));
    if (how.widens || how.divides)
      fold_.emplace(type, to, result, out.bytes, data.size,
                    how.widens ? folding::floats::in_inputs : folding::floats::nowhere);
  }

  /// Gives each rank all ranks' `part_for(rank)`. Returns where this rank's lie, `stride` apart.
  template <class Part>
  address_list collect(const flows& data, std::size_t stride, Part part_for) {
    const address_list arrived{scratch(data.size * stride), data.size, stride};
    nccl_communicator::group([&] {
      for (std::size_t peer = 0; peer != data.size; ++peer) {
        const region part = part_for(peer);
        send(source(part), part.bytes, peer);
        receive(arrived[peer], part_for(data.rank).bytes, peer);
      }
    });
    return arrived;
  }

  /// A `reduce_scatter` that NCCL does not have.
  void fold_parts(const flows& data, cursor& at) {
    const std::size_t piece = share(2 * data.size + 1);
    const std::size_t offset = std::exchange(at.offset, at.offset + piece);
    const address_list operands =
        collect(data, piece, [&](std::size_t peer) { return piece_of(data.sent_to(peer), offset, piece); });
    const region out = piece_of(data.result(), offset, piece);
    fold_.emplace(*data.task->op.type, operands, target(out), out.bytes, data.size);
  }

  /// A reduction that it does not have. Each rank folds a slice, and then hands that out.
  void fold_slices(const flows& data, cursor& at) {
    const std::size_t piece = share(4);
    const region in = piece_of(data.input(), at.offset, piece);
    const std::size_t slice = round_up(divide_up(in.bytes, data.size), unit);
    const auto slice_of = [&](const region& whole, std::size_t rank) { return piece_of(whole, rank * slice, slice); };
    const std::size_t own_bytes = slice_of(in, data.rank).bytes;
    if (std::exchange(at.part, at.part ^ 1U) == 0) {
      const address_list operands = collect(data, slice, [&](std::size_t peer) { return slice_of(in, peer); });
      fold_.emplace(*data.task->op.type, operands, folded_ = operands[0], own_bytes, data.size);
      return;
    }
    const region out = piece_of(data.result(), std::exchange(at.offset, at.offset + piece), piece);
    nccl_communicator::group([&] {
      for (std::size_t peer = 0; peer != data.size; ++peer) {
        if (data.task->plays_root(peer)) send(folded_, own_bytes, peer);
        receive(target(slice_of(out, peer)), slice_of(out, peer).bytes, peer);
      }
    });
  }

  device_group ranks_;
  int device_;
  std::size_t scratch_bytes_;
  nccl_communicator comm_{device_};
  std::size_t rounds_ = 0;
  clock::time_point began_;

  // The piece that is under way, and what follows NCCL's work on it.
  device_stream stream_ = nullptr;
  std::size_t used_ = 0;
  std::byte* folded_ = nullptr;
  std::optional<folding> fold_;
  small_list<delivery> deliveries_;
};

inline const bool has_nccl_route =
    (make_nccl_route = [](const device_group& ranks, int device) -> std::unique_ptr<route> {
      return std::make_unique<nccl_route>(ranks, device);
    }, true);

}  // namespace coll::detail::inline COLL_DETAIL_BACKEND
