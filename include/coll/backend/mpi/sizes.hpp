// The exchange of sizes through MPI. Few ranks write to each other, so that their inputs can ride along.
#pragma once

#include "coll/backend/mpi/reduce.hpp"

namespace coll::detail::mpi {

inline void send_sizes_and_input(batch& calls, const region& words, const riders& own) {
  const std::size_t me = calls.ranks().rank;
  std::byte* const message = own.messages + me * own.message_bytes();
  const std::size_t is_offered = own.is_offered ? 1 : 0;
  std::memcpy(message, words.data, words.bytes);
  std::memcpy(message + words.bytes, &is_offered, sizeof is_offered);
  if (own.input_bytes() != 0) read(*own.input, 0, own.input_bytes(), message + own.head_bytes());
  for (std::size_t peer = 0; peer != calls.ranks().size; ++peer) {
    if (peer == me) continue;
    calls.send(message, own.head_bytes() + own.input_bytes(), peer);
    calls.receive(own.messages + peer * own.message_bytes(), own.message_bytes(), peer, false);
  }
}

inline bool exchange_sizes(batch& calls, const transfer& task, cursor& at) {
  const region& words = task.in.whole();
  const std::size_t size = calls.ranks().size;
  riders* const all = size <= calls.ranks().bounds.fan ? task.passengers : nullptr;
  if (all != nullptr && at.part == 0) all->messages = calls.lasting(size * all->message_bytes());
  if (all == nullptr || all->messages == nullptr) return allreduce_or_scan(calls, task, at);
  if (at.part++ == 0) return send_sizes_and_input(calls, words, *all), false;
  all->have_arrived = true;
  for (std::size_t peer = 0; peer != size; ++peer) {
    const std::byte* const operands[]{words.data, all->messages + peer * all->message_bytes()};
    task.op.fold(words.data, operands, 2, words.bytes);
    all->have_arrived = all->have_arrived && load_unaligned<std::size_t>(operands[1] + words.bytes) != 0;
  }
  return true;
}

}  // namespace coll::detail::mpi
