// It is built with -ffast-math, and comes first on the linker's line.
#include "calls.hpp"

template struct calls<0>;
