// Where a transfer's input and output are the same elements. Each rank finds that out for itself.
#pragma once

#include "coll/backend/backend.hpp"
#include "coll/memory/same_place.hpp"

namespace coll::detail {

/// Whether this rank's result, or in a gather or an alltoall the part of it from `rank`, takes the place of what this
/// rank has for `rank`. Only in an alltoall may that be another rank.
[[gnu::noinline]] inline bool is_in_place(const transfer& task, std::size_t rank) {
  const transfer_kind kind = task.kind->id;
  if (!task.plays_root(rank)) return false;
  if (kind == transfer_kind::gather) return same_place(task.in.whole(), task.out[rank]);
  if (kind == transfer_kind::alltoall) return same_place(task.in[rank], task.out[rank]);
  return (kind == transfer_kind::scatter || kind == transfer_kind::reduce_scatter) &&
         same_place(task.in[rank], task.out.whole());
}

}  // namespace coll::detail
