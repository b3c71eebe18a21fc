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
  return bench::run_tool(argc, argv,
                         {bench::collectives(), bench::shared(), bench::fixed_root(), bench::axes(), bench::fused(),
                          bench::halves(), bench::shards(), bench::run_time(), bench::messages(), bench::timeouts(),
                          bench::overlap(), bench::exchanges(), bench::migrations(), bench::redistributions(),
                          bench::arrays(), bench::memory(), bench::growth(), bench::programs()},
                         bench::tune);
}
