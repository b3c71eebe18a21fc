// coll beside plain MPI and Boost.MPI. It is one translation unit, so that the library is compiled only once.
#include "arrays.hpp"
#include "axes.hpp"
#include "collectives.hpp"
#include "exchanges.hpp"
#include "fused.hpp"
#include "growth.hpp"
#include "halves.hpp"
#include "memory.hpp"
#include "messages.hpp"
#include "migration.hpp"
#include "overlap.hpp"
#include "programs.hpp"
#include "redistribution.hpp"
#include "run_time.hpp"
#include "shards.hpp"
#include "timeouts.hpp"
#include "tune.hpp"

int main(int argc, char** argv) {
  using namespace bench;
  return run_tool(
      argc, argv,
      {collectives(), shared(), fixed_root(), axes(), fused(), halves(), shards(), run_time(), messages(), timeouts(),
       overlap(), exchanges(), migrations(), redistributions(), arrays(), memory(), growth(), programs()},
      tune);
}
