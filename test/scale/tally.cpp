// Stands in for operator new and for MPI's functions, and counts their calls.
#include "tally.hpp"

#include <malloc.h>
#include <mpi.h>

#include <algorithm>
#include <coll/core/retirement.hpp>
#include <cstddef>
#include <cstdlib>
#include <new>

using scale::counted;

namespace {

std::int64_t bytes_of(std::int64_t count, MPI_Datatype type) {
  int size = 0;
  if (count != 0) PMPI_Type_size(type, &size);
  return count * size;
}

std::int64_t ranks_of(MPI_Comm comm) {
  int size = 0;
  PMPI_Comm_size(comm, &size);
  return size;
}

/// Off the root, counts may be null.
std::int64_t sum_of(const int* counts, MPI_Comm comm) {
  std::int64_t total = 0;
  for (int rank = 0; counts != nullptr && rank != ranks_of(comm); ++rank) total += counts[rank];
  return total;
}

/// It comes last in a block, since SimGrid frees some with its own operator delete.
std::int64_t& size_of(void* block) {
  return static_cast<std::int64_t*>(block)[malloc_usable_size(block) / sizeof(std::int64_t) - 1];
}

void collectives(std::int64_t bytes) { ++counted.collectives, counted.bytes += bytes; }

struct message_count {
  void operator()(std::int64_t bytes) const {
    if (tag == coll::detail::private_tag::two_level) ++counted.level_messages;
    else ++counted.messages, counted.bytes += bytes;
  }

  int tag;
};

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void* operator new(std::size_t bytes) {
  void* const block = std::malloc(bytes + sizeof(std::int64_t));
  if (block == nullptr) throw std::bad_alloc{};
  ++counted.allocations;
  counted.heap += size_of(block) = std::int64_t(bytes);
  counted.peak_heap = std::max(counted.peak_heap, counted.heap);
  return block;
}
void* operator new[](std::size_t bytes) { return operator new(bytes); }
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept { return operator new(bytes); }
void* operator new[](std::size_t bytes, const std::nothrow_t&) noexcept { return operator new(bytes); }
void operator delete(void* memory) noexcept {
  if (memory == nullptr) return;
  counted.heap -= size_of(memory);
  std::free(memory);
}
void operator delete(void* memory, std::size_t) noexcept { operator delete(memory); }
void operator delete[](void* memory) noexcept { operator delete(memory); }
void operator delete[](void* memory, std::size_t) noexcept { operator delete(memory); }

#define SCALE_LIST(...) __VA_ARGS__
#define SCALE_COUNT(kind, name, parameters, arguments, moved) \
  extern "C" int MPI_##name parameters {                      \
    kind(moved);                                              \
    return PMPI_##name arguments;                             \
  }
#define SCALE_BOTH(kind, name, started, parameters, arguments, moved) \
  SCALE_COUNT(kind, name, parameters, arguments, moved)               \
  SCALE_COUNT(kind, started, (SCALE_LIST parameters, MPI_Request * request), (SCALE_LIST arguments, request), moved)
#define SCALE_SEND(name, started)                                                                                      \
  SCALE_BOTH(message_count{tag}, name, started,                                                                        \
             (const void* in, int n, MPI_Datatype type, int to, int tag, MPI_Comm comm), (in, n, type, to, tag, comm), \
             bytes_of(n, type))
#define SCALE_REDUCTION(name, started, counts, elements)                                         \
  SCALE_BOTH(collectives, name, started,                                                         \
             (const void* in, void* out, counts n, MPI_Datatype type, MPI_Op op, MPI_Comm comm), \
             (in, out, n, type, op, comm), bytes_of(elements, type))
#define SCALE_MOVE(name, started, more_parameters, more_arguments)                                                  \
  SCALE_BOTH(                                                                                                       \
      collectives, name, started,                                                                                   \
      (const void* in, int n, MPI_Datatype type, void* out, int m, MPI_Datatype other, SCALE_LIST more_parameters), \
      (in, n, type, out, m, other, SCALE_LIST more_arguments),                                                      \
      std::max(bytes_of(n, type), bytes_of(m, other)) * ranks_of(comm))

SCALE_SEND(Send, Isend)
SCALE_SEND(Ssend, Issend)
SCALE_REDUCTION(Allreduce, Iallreduce, int, n)
SCALE_REDUCTION(Scan, Iscan, int, n)
SCALE_REDUCTION(Exscan, Iexscan, int, n)
SCALE_REDUCTION(Reduce_scatter_block, Ireduce_scatter_block, int, ranks_of(comm) * n)
SCALE_REDUCTION(Reduce_scatter, Ireduce_scatter, const int*, sum_of(n, comm))
SCALE_MOVE(Allgather, Iallgather, (MPI_Comm comm), (comm))
SCALE_MOVE(Alltoall, Ialltoall, (MPI_Comm comm), (comm))
SCALE_MOVE(Gather, Igather, (int root, MPI_Comm comm), (root, comm))
SCALE_MOVE(Scatter, Iscatter, (int root, MPI_Comm comm), (root, comm))
SCALE_BOTH(collectives, Barrier, Ibarrier, (MPI_Comm comm), (comm), 0)
SCALE_BOTH(collectives, Bcast, Ibcast, (void* data, int n, MPI_Datatype type, int root, MPI_Comm comm),
           (data, n, type, root, comm), bytes_of(n, type))
SCALE_BOTH(collectives, Reduce, Ireduce,
           (const void* in, void* out, int n, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm),
           (in, out, n, type, op, root, comm), bytes_of(n, type))
SCALE_BOTH(collectives, Allgatherv, Iallgatherv,
           (const void* in, int n, MPI_Datatype type, void* out, const int* counts, const int* starts,
            MPI_Datatype other, MPI_Comm comm),
           (in, n, type, out, counts, starts, other, comm), bytes_of(sum_of(counts, comm), other))
SCALE_COUNT(collectives, Comm_dup, (MPI_Comm comm, MPI_Comm* made), (comm, made), 0)
SCALE_COUNT(collectives, Comm_split, (MPI_Comm comm, int color, int key, MPI_Comm* made), (comm, color, key, made), 0)
SCALE_COUNT(collectives, Comm_split_type, (MPI_Comm comm, int kind, int key, MPI_Info info, MPI_Comm* made),
            (comm, kind, key, info, made), 0)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
