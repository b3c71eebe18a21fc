// What an algorithm in two levels works with: transfers among the ranks of its node, and messages to other nodes.
//
// MPI only ever sees memory of the job's own. So any layout and memory space takes the same path, and a call can be
// abandoned at any time.
#pragma once

#include "coll/backend/mpi/requests.hpp"
#include "coll/backend/shm/loans.hpp"
#include "coll/backend/shm/reduce.hpp"
#include "coll/backend/shm/slots.hpp"
#include "coll/backend/two_level/node_map.hpp"
#include "coll/backend/two_level/partial_fold.hpp"

namespace coll::detail::two_level {

/// How far a stage has come.
struct position {
  std::size_t chunk = 0;
  std::size_t step = 0;
};

/// Each chunk of the data passes three stages. A step does its local work, and then starts at most one transfer on the
/// node or, in `cross`, any number of messages. It returns whether it is the stage's last. The next one comes when
/// those have finished.
struct algorithm {
  using stage = bool (*)(job&, position);

  stage collect;
  stage cross;
  stage distribute;
  bool is_meeting = false;  ///< Whether it compares the digests itself. If not, a meeting without data goes first.
};

/// The transfers that stay on a node. None of them declines.
namespace on_node {
inline constexpr pattern barrier{transfer_kind::barrier, &shm::barrier};
inline constexpr pattern broadcast{transfer_kind::broadcast, &shm::loans::or_else<shm::broadcast>};
inline constexpr pattern reduce{.id = transfer_kind::fold, .shm = &shm::fold, .fold_to_targets = &shm::fold_for_all};
inline constexpr pattern scan{.id = transfer_kind::fold, .shm = &shm::fold, .fold_to_targets = &shm::fold_prefixes};
inline constexpr pattern reduce_scatter{transfer_kind::reduce_scatter, &shm::reduce_scatter};
inline constexpr pattern gather{transfer_kind::gather, &shm::loans::or_else<shm::gather>};
inline constexpr pattern scatter{transfer_kind::scatter, &shm::scatter};
inline constexpr pattern alltoall{transfer_kind::alltoall, &shm::alltoall};
}  // namespace on_node

class job {
 public:
  job(shm::team& near, const node_map& all, std::size_t own_rank, const limits& sizes, MPI_Comm comm, int tag)
      : nodes(all),
        bounds(sizes),
        rank(own_rank),
        node(nodes.node_of(rank)),
        index(near.rank()),
        node_size(near.size()),
        parts(2 * node_size),
        largest_unit_(shm::team_layout{nodes.largest(), bounds}.cell_bytes),
        slots_(near),
        comm_(comm),
        tag_(tag) {}

  [[nodiscard]] const region& in() const { return task->in.whole(); }
  [[nodiscard]] const region& out() const { return task->out.whole(); }
  [[nodiscard]] std::size_t growth() const { return task->op.type != nullptr ? task->op.growth() : 1; }
  [[nodiscard]] std::size_t unit() const { return task->op.type != nullptr ? task->op.type->unit : 1; }

  /// Where there is no root, all nodes play the part of its node.
  [[nodiscard]] bool holds_root(std::size_t which) const {
    return task->root == transfer::no_root || nodes.node_of(task->root) == which;
  }
  /// For the node that holds the root.
  [[nodiscard]] std::size_t root_index() const {
    return task->root == transfer::no_root ? task->root : nodes.index_of(task->root);
  }

  /// Whether folding node by node gives the result, and every node's slots can hold the operands.
  [[nodiscard]] bool can_fold() const {
    const bool is_in_order = nodes.is_consecutive() || (task->op.type->commutative && task->scope == fold_scope::all);
    return is_in_order && unit() * growth() <= largest_unit_;
  }

  /// Where each node has one rank, there is nothing to save on MPI's own call.
  [[nodiscard]] bool has_two_levels() const { return nodes.largest() > 1; }

  /// Memory that lasts until the end of the transfer.
  std::byte* take(std::size_t bytes) { return memory.take(bytes); }

  /// Gives each of the two chunks that are under way `bytes` of its own.
  void take_buffers(std::size_t bytes) { buffers_[0] = take(bytes), buffers_[1] = take(bytes); }
  [[nodiscard]] std::byte* buffer(std::size_t chunk) const { return buffers_[chunk % 2]; }

  /// Describes bytes for the next transfer on the node. Side 0 is for its input, and 1 for its output.
  [[gnu::noinline]] const region& describe(std::size_t side, const std::byte* data, std::size_t bytes) {
    return sides_[side] = describe_bytes(data, bytes);
  }

  /// The same for a stretch of a stream, as far as that reaches.
  [[gnu::noinline]] const region& describe(std::size_t side, const region& whole, std::size_t offset,
                                           std::size_t bytes) {
    return sides_[side] = clip(whole, offset, bytes);
  }

  [[nodiscard, gnu::noinline]] static region clip(const region& whole, std::size_t offset, std::size_t bytes) {
    return whole.window(smaller(offset, whole.bytes), piece_length(whole.bytes, offset, bytes));
  }

  /// The first or the second half of `parts`, which has a region for each rank of the node.
  [[nodiscard]] partition listed(std::size_t side = 0) const {
    return partition::listed({&parts[side * node_size], node_size});
  }

  /// `operands` in the form that partial folds take. Narrow ones are widened into `room`.
  [[nodiscard, gnu::noinline]] region carried(const region& operands, std::byte* room) const {
    if (growth() == 1) return operands;
    task->op.load(room, readable(operands, 0, operands.bytes, room + (growth() - 1) * operands.bytes), operands.bytes);
    return describe_bytes(room, growth() * operands.bytes);
  }

  /// Combines two carried operands. `result` may be either.
  [[gnu::noinline]] void fold(std::byte* result, const std::byte* left, const std::byte* right, std::size_t bytes) {
    const std::byte* const operands[]{left, right};
    partial.op().fold(result, operands, 2, bytes);
  }

  /// Whether a result is shorter than its carried form. If so, it is half as long.
  [[nodiscard]] bool narrows() const { return task->op.result_bytes(1) != growth(); }

  /// Turns the carried fold of `contributors` ranks into the result for `bytes` of the input. That stays where it is,
  /// unless it `narrows`: then it may go to any lower address.
  [[gnu::noinline]] void finish(std::byte* result, const std::byte* total, std::size_t bytes,
                                std::size_t contributors) {
    if (!narrows() && task->op.type->kind != op_kind::mean) return;
    partial.attempt([&] { task->op.finish(result, total, bytes, contributors); });
  }

  /// The same in place, and then gives the output that stretch.
  [[gnu::noinline]] void deliver(std::byte* total, std::size_t offset, std::size_t bytes, std::size_t contributors) {
    finish(total, total, bytes, contributors);
    write_result(*task, offset, bytes, total);
  }

  /// Starts a transfer among the ranks of this node. `root` is a place in the node.
  [[gnu::noinline]] void run_on_node(const pattern& kind, partition from = {}, partition to = {},
                                     std::size_t root = transfer::no_root, fold_scope scope = fold_scope::all) {
    const bool folds = kind.id == transfer_kind::fold || kind.id == transfer_kind::reduce_scatter;
    node_task_ = {&kind, from, to, folds ? partial.op() : reducer{}, root, scope, disagrees, task->digest, task->site};
    node_work = agrees ? shared_buffers : nullptr;
    if (node_work == nullptr || !dispatch(&backend::start, *node_work, node_task_)) use_slots();
  }

  /// For the transfer that the shared buffers have declined.
  void use_slots() { dispatch(&backend::start, *(node_work = &slots_), node_task_); }

  /// Gives `parts[i]` on the root, or on all ranks of the node, the bytes at `own` on the node's rank i.
  [[gnu::noinline]] void gather_parts(const std::byte* own, std::size_t root) {
    const region& mine = parts[index];
    // Once each part is in its place, the others can read it from a shared buffer.
    const bool is_in_place = shared_buffers != nullptr && root == transfer::no_root && mine.direct();
    if (is_in_place) write(mine, 0, mine.bytes, own);
    run_on_node(on_node::gather, is_in_place ? mine : describe(0, own, mine.bytes), listed(), root);
  }

  /// Both ends skip a message without bytes.
  [[gnu::noinline]] void send(std::byte* data, std::size_t bytes, std::size_t peer) {
    if (bytes != 0)
      messages.send({data, bytes}, {comm_, static_cast<int>(peer), tag_}, *task->site, is_paced && agrees);
  }

  [[gnu::noinline]] void receive(std::byte* data, std::size_t bytes, std::size_t peer, bool is_exact = true) {
    if (bytes == 0) return;
    messages.receive({data, bytes}, {comm_, static_cast<int>(peer), tag_}, *task->site,
                     is_exact ? bytes : mpi::request_set::any_length);
  }

  const node_map& nodes;
  const limits& bounds;
  const std::size_t rank;
  const std::size_t node;
  const std::size_t index;  ///< Of this rank in its node.
  const std::size_t node_size;
  backend* shared_buffers = nullptr;

  // Of the transfer under way.
  const transfer* task = nullptr;
  partial_fold partial;
  bool disagrees = false;
  bool agrees = false;  ///< Whether all ranks are known to.
  backend* node_work = nullptr;
  mpi::request_set messages;
  scratch_pool memory;
  small_list<region> parts;
  small_list<const std::byte*, 8> shares;

  // What an algorithm plans.
  std::size_t chunks = 1;
  std::size_t piece = 0;  ///< The most bytes of the user's data that a chunk has for one lane or one rank.
  std::size_t lanes = 1;
  bool is_paced = false;  ///< Whether sends wait for their receives. Else MPI may pile all chunks up at the receiver.
  std::byte* own_message = nullptr;  ///< Of a meeting.
  std::byte* peer_message = nullptr;
  std::byte* incoming = nullptr;   ///< For `cross` alone.
  std::byte* workspace = nullptr;  ///< For the other two stages.

 private:
  std::size_t largest_unit_;
  shm::slots_backend slots_;
  MPI_Comm comm_;
  int tag_;
  transfer node_task_;
  region sides_[2];
  std::byte* buffers_[2]{};
};

}  // namespace coll::detail::two_level
