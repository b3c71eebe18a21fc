// Slices, parts and rows in device memory.
#include "device/path_testing.hpp"
#include "shards/trials.hpp"

using namespace testing;

TEST_CASE("slices, parts and rows on a device agree with the model") {
  device_tensor<unsigned> held;
  const shards::memory on_device{[&](const shards::words& values) { return (held = upload(values)).data(); },
                                 [&] { return download(held); },
                                 [](const coll::any_view& elements) { return elements.on(nullptr); }};
  usual_and_small([&](const coll::communicator& comm) { shards::run_trials(comm, on_device, 40); });
}

TEST_CASE("slices and parts take the named path") {
  const coll::communicator& comm = gpus();
  const int r = comm.rank(), p = comm.size(), n = 301;
  auto whole = upload(values_of(r, n * p));
  const coll::device_span<float> mine{whole.data() + r * n, n};
  coll::reduce_scatter(comm, whole, mine);
  CHECK(took_named_path(comm));
  coll::allgather(comm, mine, whole);
  CHECK(took_named_path(comm, false));
  CHECK(download(whole) == totals_of(p, n * p));

  auto list = generated(p, [&](int q) { return upload(values_of(r, n + q)); });
  coll::allgather(comm, list[r], coll::parts(list));
  CHECK(took_named_path(comm, false));
  for (int q = 0; q != p; ++q) CHECK(download(list[q]) == values_of(q, n + q));
  CHECK(download(coll::scatter(comm, coll::parts(list), coll::root{0})) == values_of(r, n + r));
}
