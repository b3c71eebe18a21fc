// Device memory in every call of coll: CUDA, Thrust's vectors, and Thrust's CPU systems.
#pragma once

#include "coll/coll.hpp"
#include "coll/device/memory.hpp"
#include "coll/device/setup.hpp"
#include "coll/device/span.hpp"
