#pragma once

#include "coll/core/call_sequence.hpp"
#include "coll/data/linkage.hpp"

namespace coll::detail {

COLL_DETAIL_INLINE void agree(context& comm, const call_site& site, callback<signature&> check) {
  call_sequence::run(comm, site, &check, [](call_sequence&) {});
}

}  // namespace coll::detail
