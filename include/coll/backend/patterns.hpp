// The kinds of transfer, and their algorithms.
#pragma once

#include "coll/backend/mpi/direct_fold.hpp"
#include "coll/backend/mpi/move.hpp"
#include "coll/backend/mpi/sizes.hpp"
#include "coll/backend/two_level/alltoall.hpp"
#include "coll/backend/two_level/broadcast.hpp"
#include "coll/backend/two_level/parts.hpp"
#include "coll/backend/two_level/scan.hpp"

namespace coll::detail::patterns {

inline constexpr pattern barrier{transfer_kind::barrier, &shm::barrier, &mpi::barrier, &two_level::barrier};
inline constexpr pattern broadcast{transfer_kind::broadcast, &shm::loans::or_else<shm::broadcast>, &mpi::broadcast,
                                   &two_level::broadcast};
inline constexpr pattern allreduce{transfer_kind::fold, &shm::fold, &mpi::direct_fold::or_else<mpi::allreduce_or_scan>,
                                   &two_level::allreduce, &shm::fold_for_all};
inline constexpr pattern size_table{transfer_kind::fold, &shm::fold_words, &mpi::exchange_sizes, &two_level::allreduce,
                                    &shm::fold_for_all};
inline constexpr pattern reduce{transfer_kind::fold, &shm::fold, &mpi::direct_fold::or_else<mpi::reduce_or_exscan>,
                                &two_level::reduce, &shm::fold_for_all};
inline constexpr pattern scan{transfer_kind::fold, &shm::fold, &mpi::direct_fold::or_else<mpi::allreduce_or_scan>,
                              &two_level::scan, &shm::fold_prefixes};
inline constexpr pattern exscan{transfer_kind::fold, &shm::fold, &mpi::direct_fold::or_else<mpi::reduce_or_exscan>,
                                &two_level::scan, &shm::fold_prefixes};
inline constexpr pattern reduce_scatter{transfer_kind::reduce_scatter, &shm::reduce_scatter,
                                        &mpi::direct_fold::or_else<mpi::reduce_scatter>, &two_level::reduce_scatter};
inline constexpr pattern allgather{transfer_kind::gather, &shm::loans::or_else<shm::gather>, &mpi::allgather,
                                   &two_level::gather};
inline constexpr pattern gather{transfer_kind::gather, &shm::loans::or_else<shm::gather>, &mpi::gather,
                                &two_level::gather};
inline constexpr pattern scatter{transfer_kind::scatter, &shm::loans::or_else<shm::unless_skewed<shm::scatter>>,
                                 &mpi::scatter, &two_level::scatter};
inline constexpr pattern alltoall{transfer_kind::alltoall, &shm::loans::or_else<shm::unless_skewed<shm::alltoall>>,
                                  &mpi::alltoall, &two_level::alltoall};

}  // namespace coll::detail::patterns
