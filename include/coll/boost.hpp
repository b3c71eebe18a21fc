// coll inside a Boost.MPI program. Link the target coll::boost.
#pragma once

#include "coll/boost/interop.hpp"
#include "coll/boost/serialized.hpp"
#include "coll/coll.hpp"
