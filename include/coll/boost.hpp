// coll inside a Boost.MPI program. Link the target coll::boost.
#pragma once

#include "coll/boost/interop.hpp"
#include "coll/boost/messages.hpp"
#include "coll/boost/reductions.hpp"
#include "coll/coll.hpp"
