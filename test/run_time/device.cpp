// An any_view of device memory.
#include <coll/device.hpp>

#include "support/testing.hpp"

TEST_CASE("an any_view on a device works in collectives, in messages and on a queue") {
  const coll::communicator& comm = testing::world();
  const int rank = comm.rank(), size = comm.size();
  const auto first = [](int of) { return std::vector<float>{1.0F + of, -1, 2.0F + of, -1}; };
  auto data = coll::to_device(first(rank));
  const auto fetched = [&] { return testing::flat(coll::to_host(data)); };
  const coll::any_view odd = coll::any_view{data.data(), coll::dtype::float32, {2}, {2}}.on(nullptr);
  coll::allreduce(comm, odd, coll::any_op{coll::op::max});
  CHECK(fetched() == first(size - 1));

  std::vector<float> host{1.0F + rank, 2.0F + rank};
  const coll::any_view on_host{host.data(), coll::dtype::float32, {2}};
  coll::sendrecv(comm, on_host, coll::to{(rank + 1) % size}, odd, coll::from{(rank + size - 1) % size});
  CHECK(fetched() == first((rank + size - 1) % size));

  const coll::device_queue queue{comm, coll::device_stream{}};
  coll::allreduce(queue, odd, coll::op::min);
  coll::broadcast(queue, on_host, coll::root{0});
  queue.synchronize();
  CHECK(fetched() == first(0));
  CHECK(host == std::vector<float>{1, 2});
}
