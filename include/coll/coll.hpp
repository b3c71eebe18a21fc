// All of coll that needs nothing but MPI.
#pragma once

// First, so that a compiler's message about a role has a short chain of includes.
#include "coll/data/roles.hpp"

// The rest.
#include "coll/array/create.hpp"
#include "coll/array/gather.hpp"
#include "coll/array/reduce.hpp"
#include "coll/array/views.hpp"
#include "coll/collective/allgather.hpp"
#include "coll/collective/allreduce.hpp"
#include "coll/collective/alltoall.hpp"
#include "coll/collective/barrier.hpp"
#include "coll/collective/broadcast.hpp"
#include "coll/collective/bucketed_allreduce.hpp"
#include "coll/collective/copy.hpp"
#include "coll/collective/gather.hpp"
#include "coll/collective/reduce.hpp"
#include "coll/collective/reduce_scatter.hpp"
#include "coll/collective/scan.hpp"
#include "coll/collective/scatter.hpp"
#include "coll/collective/sparse_alltoall.hpp"
#include "coll/comm/communicator.hpp"
#include "coll/comm/environment.hpp"
#include "coll/comm/request.hpp"
#include "coll/comm/shared_buffer.hpp"
#include "coll/comm/wait.hpp"
#include "coll/data/as_view.hpp"
#include "coll/data/subview.hpp"
#include "coll/exchange/exchange_group.hpp"
#include "coll/exchange/graph_exchange.hpp"
#include "coll/exchange/grid.hpp"
#include "coll/exchange/halo.hpp"
#include "coll/exchange/id_links.hpp"
#include "coll/exchange/migration.hpp"
#include "coll/exchange/neighbor_exchange.hpp"
#include "coll/io/npy.hpp"
#include "coll/p2p/irecv.hpp"
#include "coll/p2p/probe.hpp"
#include "coll/p2p/recv.hpp"
#include "coll/p2p/send.hpp"
#include "coll/p2p/sendrecv.hpp"
#include "coll/version.hpp"

#ifndef COLL_SEPARATE_COMPILATION
#include "coll/definitions.hpp"
#endif
