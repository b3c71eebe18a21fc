// Ranks whose process numbers mean nothing to each other. in_namespaces launches them.
#include <thread>

#include "support/testing.hpp"

TEST_CASE("namespaces: a late rank is not called dead") {
  const coll::communicator comm = testing::fresh();
  const int r = comm.rank(), p = comm.size(), previous = (r + p - 1) % p;
  const coll::graph_exchange<int> ring{comm, {{{(r + 1) % p, {0}}}, {{previous, {1}}}}};
  const auto delay = [&](int late) {
    if (r == late % p) std::this_thread::sleep_for(std::chrono::milliseconds{300});
  };
  std::vector field{r, -1};
  delay(0);
  CHECK(coll::allreduce_value(comm, 1) == p);
  delay(1);
  ring.exchange(field);
  CHECK(field[1] == previous);
  delay(1);
  coll::iallreduce(comm, field).wait();
  CHECK(field == std::vector(2, p * (p - 1) / 2));
}
