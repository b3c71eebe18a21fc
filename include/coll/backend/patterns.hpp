// The kinds of transfer, and their algorithms.
#pragma once

#include "coll/backend/mpi/move.hpp"
#include "coll/backend/mpi/reduce.hpp"
#include "coll/backend/shm/move.hpp"
#include "coll/backend/shm/reduce.hpp"

namespace coll::detail::patterns {

inline constexpr pattern barrier{transfer_kind::barrier, &shm::barrier, &mpi::barrier};
inline constexpr pattern broadcast{transfer_kind::broadcast, &shm::broadcast, &mpi::broadcast};
inline constexpr pattern allreduce{transfer_kind::fold, &shm::fold, &mpi::allreduce_or_scan, &shm::fold_for_all};
inline constexpr pattern size_table{transfer_kind::fold, &shm::fold_words, &mpi::allreduce_or_scan, &shm::fold_for_all};
inline constexpr pattern reduce{transfer_kind::fold, &shm::fold, &mpi::reduce_or_exscan, &shm::fold_for_all};
inline constexpr pattern scan{transfer_kind::fold, &shm::fold, &mpi::allreduce_or_scan, &shm::fold_prefixes};
inline constexpr pattern exscan{transfer_kind::fold, &shm::fold, &mpi::reduce_or_exscan, &shm::fold_prefixes};
inline constexpr pattern reduce_scatter{transfer_kind::reduce_scatter, &shm::reduce_scatter, &mpi::reduce_scatter};
inline constexpr pattern allgather{transfer_kind::gather, &shm::gather, &mpi::allgather};
inline constexpr pattern gather{transfer_kind::gather, &shm::gather, &mpi::gather};
inline constexpr pattern scatter{transfer_kind::scatter, &shm::unless_skewed<shm::scatter>, &mpi::scatter};
inline constexpr pattern alltoall{transfer_kind::alltoall, &shm::unless_skewed<shm::alltoall>, &mpi::alltoall};

}  // namespace coll::detail::patterns
