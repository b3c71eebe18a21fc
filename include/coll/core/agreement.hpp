// The one way in which all ranks learn of an error that any of them finds.
#pragma once

#include "coll/core/request_handle.hpp"
#include "coll/core/signature.hpp"
#include "coll/data/callback.hpp"

namespace coll::detail {

/// Collective. If `check` throws an error of coll on any rank, or fills in signatures that differ, all ranks throw and
/// the communicator still works. What the signature points to must outlive this call.
void agree(context& comm, const call_site& site, callback<signature&> check);

}  // namespace coll::detail
