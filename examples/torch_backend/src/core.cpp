// The core of coll, compiled once.
#include <coll/source.hpp>
