// What the manual's samples may use without saying so.
#pragma once

#include <chrono>
#include <coll/coll.hpp>
#include <cstdio>
#include <map>
#include <string>
#include <tuple>
#include <vector>

extern const coll::communicator comm;
