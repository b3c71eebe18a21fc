// Distributed arrays in device memory, against the same arrays on the host.
#include <coll/device.hpp>

#include "sharpy.hpp"

using coll::all, coll::axis, coll::device_memory, coll::slice;
using testing::flat;

TEST_CASE("the cases of sharpy") {
  for (const coll::communicator& comm : testing::usual_and_shrunk())
    sharpy::check_table<device_memory>(
        comm, [](const auto& buffer) { return flat(coll::to_host(buffer)); },
        [](auto view, float value) {
          const coll::view<float, coll::shape<>, device_memory> first{view.data(), {}};
          coll::allreduce(coll::communicator{MPI_COMM_SELF}, value, first);
        });
}

TEST_CASE("every call gives on a device what it gives on the host") {
  for (const coll::communicator& comm : testing::usual_and_shrunk()) {
    const auto entry = [](std::size_t i, std::size_t j) { return (i * 101 + j) % 97; };
    const coll::dist_array<float, 2> host{comm, {101, 101}, entry};
    const coll::dist_array<float, 2, device_memory> device{comm, {101, 101}, entry, axis{1}};
    const auto check = [&](auto call) {
      CHECK(flat(coll::allgather(coll::to_host(call(device)))) == flat(coll::allgather(call(host))));
    };
    const auto strided = [](const auto& a) { return coll::subview(a, slice{all, all, -3}, slice{5, all, 2}); };
    check([&](const auto& a) { return strided(a).reshape(-1, 6); });
    check([&](const auto& a) { return coll::transpose(a).redistribute(axis{1}); });
    check([&](const auto& a) { return coll::sum(strided(a), axis{0}); });
    check([&](const auto& a) { return coll::sum(a, axis{1}); });
    check([&](const auto& a) { return coll::sum(a, axis{1}, coll::reproducible); });
    check([&](const auto& a) { return coll::from_root(comm, coll::gather(a, coll::root{0}), coll::root{0}); });
    check([&](const auto& a) {
      a.assign(coll::transpose(a));
      return a;
    });
    CHECK(coll::at(device, 3, 7) == entry(7, 3));

    const coll::dist_array<float, 2, device_memory> copy = coll::to_device(strided(host));
    CHECK(copy.block(comm.rank()) == strided(host).block(comm.rank()));
    const auto back = coll::full(comm, 0.0F, copy.shape(), axis{1});
    back.assign(copy);
    CHECK(coll::allgather(back) == coll::allgather(strided(host)));
  }
}
