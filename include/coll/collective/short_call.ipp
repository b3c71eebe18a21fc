// Short calls take the same step, or make the same MPI call, as the general course does, so ranks need not agree on
// using them. They judge nothing: whatever is unusual or wrong, they decline.
#pragma once

#include "coll/collective/arguments.hpp"
#include "coll/core/collective.hpp"

namespace coll::detail {

/// One step of a team.
class meeting final : public numbered_call {
 public:
  using numbered_call::numbered_call;

  /// Once this rank has arrived. Returns whether the ranks agree.
  [[gnu::always_inline]] bool await(shm::team& ranks) {
    announce();
    if (!wait_with([&]() __attribute__((always_inline)) { return done_if(ranks.test() || is_over()); }, timeout()))
      time_out(timeout());
    rethrow_failure();
    note_unblocked();
    return !ranks.has_heard(shm::notice::disagrees);
  }

 private:
  /// `await` polls the team itself.
  progress advance() override { return progress::waiting; }
};

/// For a word or two, a call of memcpy would be a large part of the whole.
[[gnu::always_inline]] inline void copy_short(std::byte* to, const std::byte* from, std::size_t bytes) {
  bytes >= 8 && bytes <= 16 ? copy_short_runs<8>({to, 0, from, 0, bytes, 1}) : copy_bytes(to, from, bytes);
}

/// For a result `parts` times as long as the input, which may be the part `own` of it.
inline bool is_short(const short_call& call, std::size_t parts, std::size_t own = 0) {
  const auto in = reinterpret_cast<std::uintptr_t>(call.in);
  const auto out = reinterpret_cast<std::uintptr_t>(call.out);
  const std::size_t bytes = call.bytes();
  const std::size_t most = call.comm.short_bytes;
  return call.count != 0 && call.count <= most && bytes * (call.comm.team() != nullptr ? 1 : parts) <= most &&
         call.out_count == call.count * parts && in != 0 && out != 0 &&
         (in == out + own * bytes || in + bytes <= out || out + bytes * parts <= in);
}

/// Whether it is no team's, or a part of `bytes` passes through the slots in the plain way.
inline bool is_buffered(const short_call& call, shm::tuned operation, std::size_t bytes) {
  const shm::team* const ranks = call.comm.team();
  return ranks == nullptr || ranks->tuning.choose(operation, bytes) == shm::algorithm::buffered;
}

[[gnu::always_inline]] inline void publish_input(const short_call& call, const shm::team& ranks) {
  copy_short(ranks.outbox(call.bytes()), call.in, call.bytes());
}

/// As `shm::take`.
[[gnu::always_inline]] inline void take_short(std::byte* to, const std::byte* inbox, std::size_t bytes, bool claims) {
  claims&& bytes > sizeof(shm::mailbox::small) ? copy_claimed(to, inbox, bytes) : copy_short(to, inbox, bytes);
}

/// In a team, calls `publish` before the step and `collect` after it.
template <class Publish, class Collect, class ThroughMpi>
[[gnu::always_inline]] inline short_outcome run_short(const short_call& call, const signature& terms, Publish publish,
                                                      Collect collect, ThroughMpi through_mpi) {
  context& comm = call.comm;
  const collective_guard guard{comm, call.site};
  if (!comm.queue.is_empty() || !comm.works()) return short_outcome::declined;
  comm.note_path(nullptr, comm.team() != nullptr ? path::shared_memory : path::mpi);
  try {
    if (shm::team* const ranks = comm.team()) {
      publish(*ranks);
      ranks->sign(terms.digest(call.site));
      ranks->arrive();
      if (!meeting{comm, call.site}.await(*ranks)) return short_outcome::disagreed;
      collect(*ranks);
    } else {
      const watchdog::scope timed{comm.timer, call.site};
      check_mpi(through_mpi(comm.internal), call.site);
    }
    return short_outcome::done;
  } catch (...) {
    if (comm.size() > 1) comm.break_on_current_exception();
    throw;
  }
}

[[gnu::noinline]] COLL_DETAIL_INLINE short_outcome short_call::allreduce(const reducer& op) const {
  const shm::team* const team = comm.team();
  const bool is_one_step = team != nullptr ? shm::can_reduce(*team, op) && shm::folds_whole(*team, bytes())
                                           : mpi::reduces_by_itself(*op.type, comm.ranks);
  if (!is_one_step || !is_short(*this, 1)) return short_outcome::declined;
  return run_short(
      *this, {.element = &element, .reduction = op.type, .length = count},
      [&](const shm::team& ranks) { publish_input(*this, ranks); },
      [&](const shm::team& ranks) { shm::fold_inboxes(ranks, op, ranks.size(), in, out, bytes(), ranks.size() == 2); },
      [&](MPI_Comm ranks) {
        if (in != out) std::memcpy(out, in, bytes());
        return MPI_Allreduce(MPI_IN_PLACE, out, static_cast<int>(exact_quotient(bytes(), op.type->unit)),
                             op.type->native_datatype(site.where), mpi::predefined_op(op.type->kind), ranks);
      });
}

[[gnu::noinline]] COLL_DETAIL_INLINE short_outcome short_call::broadcast(any_integer given_root) const {
  if (!given_root.below(comm.size()) || !is_short(*this, 1) || !is_buffered(*this, shm::tuned::broadcast, bytes()))
    return short_outcome::declined;
  if (comm.team() != nullptr && bytes() > comm.team()->layout().short_bytes) return short_outcome::declined;
  const std::size_t root = given_root.magnitude();
  return run_short(
      *this, {.element = &element, .root = root, .length = count},
      [&](const shm::team& ranks) {
        if (ranks.rank() == root) publish_input(*this, ranks);
      },
      [&](const shm::team& ranks) {
        if (ranks.rank() != root) copy_short(out, ranks.inbox(root, bytes()), bytes());
      },
      [&](MPI_Comm ranks) {
        return MPI_Bcast(out, static_cast<int>(bytes()), MPI_BYTE, static_cast<int>(root), ranks);
      });
}

[[gnu::noinline]] COLL_DETAIL_INLINE short_outcome short_call::allgather() const {
  if (!is_short(*this, comm.ranks.size, comm.ranks.rank) || !is_buffered(*this, shm::tuned::allgather, bytes()))
    return short_outcome::declined;
  if (comm.team() == nullptr && mpi::is_swap(comm.ranks, 2 * bytes())) return short_outcome::declined;
  const auto length = static_cast<int>(bytes());
  std::byte* const own = out + comm.ranks.rank * bytes();
  return run_short(
      *this, {.form = equal_lengths, .element = &element, .length = count},
      [&](const shm::team& ranks) { publish_input(*this, ranks); },
      [&](const shm::team& ranks) {
        const std::size_t part = bytes();
        for (std::size_t rank = 0; rank != ranks.size(); ++rank)
          if (rank != ranks.rank()) take_short(out + rank * part, ranks.inbox(rank, part), part, ranks.size() == 2);
        if (own != in) copy_short(own, in, part);
      },
      [&](MPI_Comm ranks) {
        if (own != in) copy_short(own, in, bytes());
        return MPI_Allgather(MPI_IN_PLACE, length, MPI_BYTE, out, length, MPI_BYTE, ranks);
      });
}

[[gnu::noinline]] COLL_DETAIL_INLINE short_outcome short_call::alltoall() const {
  const std::size_t size = comm.ranks.size;
  const std::size_t part = exact_quotient(count, size) * element.size;
  if (in == out || !is_short(*this, 1) || part * size != bytes() || !is_buffered(*this, shm::tuned::alltoall, part))
    return short_outcome::declined;
  if (comm.team() != nullptr && part > comm.team()->layout().cell_bytes) return short_outcome::declined;
  const auto length = static_cast<int>(part);
  return run_short(
      *this, {.form = equal_lengths, .element = &element, .length = count},
      [&](shm::team& ranks) {
        for (std::size_t rank = 0; rank != size; ++rank)
          if (rank != ranks.rank()) copy_short(shm::cells{ranks, part}.for_rank(rank), in + rank * part, part);
      },
      [&](shm::team& ranks) {
        for (std::size_t rank = 0; rank != size; ++rank)
          if (rank != ranks.rank())
            take_short(out + rank * part, shm::cells{ranks, part}.from_rank(rank), part, rank == ranks.partner());
        copy_short(out + ranks.rank() * part, in + ranks.rank() * part, part);
      },
      [&](MPI_Comm ranks) { return MPI_Alltoall(in, length, MPI_BYTE, out, length, MPI_BYTE, ranks); });
}

[[gnu::noinline]] COLL_DETAIL_INLINE short_outcome short_call::barrier() const {
  if (!is_short(*this, 1)) return short_outcome::declined;
  return run_short(*this, {}, [](const shm::team&) {}, [](const shm::team&) {}, MPI_Barrier);
}

}  // namespace coll::detail
