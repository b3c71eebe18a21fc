// Calls in the order of a stream.
#include <optional>

#include "path_testing.hpp"

using namespace testing;

TEST_CASE("a wider output is staged") {
  usual_and_small([](const coll::communicator& comm) {
    const int r = comm.rank(), p = comm.size(), n = 700;
    const own_stream stream;
    const coll::device_queue queue{comm, stream};
    // 256 + 1 is no bfloat16.
    const auto value = [](int rank, int i) { return float(rank == 0 ? 256 : i % 7); };
    const auto total = [&](int i) { return value(0, i) + float(p - 1) * value(1, i); };
    const auto in = upload(generated(n * p, [&](int i) { return coll::bfloat16{value(r, i)}; }));
    device_tensor<float> sums{n * p}, started{n * p}, shard{n};
    coll::allreduce(comm, in, sums);
    CHECK(comm.last_path() == (p == 1 ? coll::path::local : coll::path::staged));
    coll::iallreduce(comm, in, started).wait();
    coll::reduce_scatter(queue, in, shard);
    queue.synchronize();
    CHECK(download(sums) == generated(n * p, total));
    CHECK(download(started) == generated(n * p, total));
    CHECK(download(shard) == generated(n, [&](int i) { return total(r * n + i); }));
  });
}

TEST_CASE("a queue's calls lie between the stream's other work, and the host does not wait") {
  usual_and_small([](const coll::communicator& comm) {
    const int r = comm.rank(), p = comm.size(), n = 4 * 5 * 6, left = (r + p - 1) % p;
    const own_stream stream;
    const coll::device_queue queue{comm, stream};
    CHECK(queue.is_asynchronous() == (named_path(comm) != coll::path::staged && coll::detail::has_kernel()));
    const auto mine = upload(values_of(r, n)), long_one = upload(values_of(r, n * p));
    device_tensor<float> x{n}, largest{n}, least{n}, all{n * p}, dealt{n * p}, part{n}, shown{n}, passed{n},
        whole{n * p};
    field strided{3, 4, 5, 6};
    // The first step may allocate, for which CUDA may wait.
    for (const bool is_held : {false, true}) {
      std::optional<gate> held;
      if (is_held && queue.is_asynchronous()) held.emplace(stream);
      stream.copy(x.data(), mine), stream.copy(whole.data(), long_one);
      coll::allreduce(queue, x, largest, coll::op::max);
      CHECK(took_named_path(comm));
      coll::reduce(queue, x, least, coll::root{0}, coll::op::min);
      coll::allgather(queue, x, all);
      coll::alltoall(queue, whole, dealt);
      coll::reduce_scatter(queue, whole, part);
      coll::sendrecv(queue, x, coll::to{(r + 1) % p}, passed, coll::from{left});
      coll::allreduce(queue, x, strided.view());
      coll::broadcast(queue, x, coll::root{p - 1});
      stream.copy(shown.data(), x);
      coll::allreduce(queue, coll::each(x, whole));
      if (held) CHECK(cudaStreamQuery(stream) == cudaErrorNotReady);
      held.reset();
      queue.synchronize();
      CHECK(download(largest) == values_of(p - 1, n));
      if (r == 0) CHECK(download(least) == values_of(0, n));
      CHECK(download(all) == floats(n * p, [=](int i) { return value(i / n, i % n); }));
      CHECK(download(dealt) == floats(n * p, [=](int i) { return value(i / n, r * n + i % n); }));
      CHECK(download(part) == floats(n, [=](int i) { return total(p, r * n + i); }));
      CHECK(download(passed) == values_of(left, n));
      CHECK(strided.get() == totals_of(p, n));
      CHECK(download(shown) == values_of(p - 1, n));
      CHECK(download(x) == floats(n, [=](int i) { return p * value(p - 1, i); }));
      CHECK(download(whole) == totals_of(p, n * p));
    }
  });
}

TEST_CASE("a queue takes axis forms, and shares its communicator with other queues and calls") {
  usual_and_small([](const coll::communicator& comm) {
    const int r = comm.rank(), p = comm.size(), n = 90;
    const own_stream first, second;
    const coll::device_queue one{comm, first}, other{comm, second};
    auto x = upload(values_of(r, n)), y = x, z = x;
    device_tensor<float, 2> columns{n, p}, column{n, 1}, rows{n * p, 1};
    auto pending = coll::iallreduce(comm, z);
    coll::allgather(one, coll::as_view(x, n, 1), columns, coll::axis{1});
    coll::allreduce(other, y);
    coll::reduce_scatter(one, columns, column, coll::axis{1}, coll::op::max);
    coll::alltoall(one, columns, rows, coll::split_axis{1}, coll::join_axis{0});
    pending.wait(), one.synchronize(), other.synchronize();
    CHECK(download(column) == values_of(r, n));
    CHECK(download(rows) == floats(n * p, [=](int i) { return value(r, i % n); }));
    CHECK(download(y) == totals_of(p, n));
    CHECK(download(z) == totals_of(p, n));
  });
}

TEST_CASE("ranks compare a queue's calls first, on any transport" * several_ranks) {
  const own_stream stream;
  const coll::device_queue queue{gpus(), stream};
  const int r = gpus().rank(), p = gpus().size();
  auto x = upload(values_of(r, 20));
  CHECK_FAILS(coll::mismatch_error, "length", coll::allreduce(queue, coll::device_span<float>{x.data(), 20 - r}));
  CHECK_FAILS(coll::argument_error, "root 99", coll::broadcast(queue, x, coll::root{r == 1 ? 99 : 0}));
  coll::allreduce(queue, x);
  queue.synchronize();
  CHECK(download(x) == totals_of(p, 20));
}

TEST_CASE("a stream that is being captured is refused, and the capture goes on") {
  const own_stream stream;
  const coll::device_queue queue{gpus(), stream};
  auto x = upload(values_of(gpus().rank(), 20));
  const bool captures = gpus().rank() == 0;
  if (captures) REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
  CHECK_FAILS(coll::argument_error, "being captured into a CUDA graph", coll::allreduce(queue, x));
  if (captures) {
    CHECK_FAILS(coll::argument_error, "being captured", coll::sendrecv(queue, x, coll::to{0}, x, coll::from{0}));
    CHECK_FAILS(coll::argument_error, "being captured",
                coll::send(gpus(), coll::device_span{x}.on(stream), coll::to{0}));
    cudaGraph_t graph = nullptr;
    CHECK(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
    cudaGraphDestroy(graph);
  }
  coll::allreduce(queue, x);
  queue.synchronize();
  CHECK(download(x) == totals_of(gpus().size(), 20));
}

TEST_CASE("a queue's messages may be long, strided, in place, or beside a request") {
  usual_and_small([](const coll::communicator& comm) {
    const int r = comm.rank(), p = comm.size(), left = (r + p - 1) % p;
    const own_stream stream;
    const coll::device_queue queue{comm, stream};
    const coll::to right{(r + 1) % p};
    for (const int c : {1, 50})
      for (int layout = r; layout != r + 4; ++layout) {
        field x{layout, 2, 5, c, r}, y{layout / 2, 2, 5, c};
        auto beside = coll::ibarrier(comm);
        if (layout % 3 != 0) beside.wait();
        coll::sendrecv(queue, x.view(), right, y.view(), coll::from{left});
        coll::sendrecv(queue, x.view(), right, x.view(), coll::from{left}, coll::tag{7});
        queue.synchronize();
        beside.wait();
        CHECK(y.get() == values_of(left, 10 * c));
        CHECK(x.get() == values_of(left, 10 * c));
      }
  });
}

TEST_CASE("only the ranks that a queue's message names take part, and both learn of a mistake" * several_ranks) {
  const own_stream stream;
  const coll::communicator comm = shrunk();
  const coll::device_queue queue{comm, stream};
  const int r = comm.rank(), n = 2000;
  auto x = upload(values_of(r, n));
  device_tensor<float> y{n};
  const coll::device_span<float> nothing, shorter{y.data(), n - 1};
  CHECK_FAILS(coll::argument_error, "wildcard", coll::sendrecv(queue, x, coll::no_rank, y, coll::any_source));
  if (r == 0) coll::sendrecv(queue, x, coll::to{1}, y, coll::from{1});
  if (r == 1) coll::sendrecv(queue, nothing, coll::no_rank, y, coll::from{0}), queue.synchronize();
  if (r == 1) coll::sendrecv(queue, y, coll::to{0}, nothing, coll::no_rank);
  queue.synchronize();
  if (r < 2) CHECK(download(y) == values_of(0, n));
  if (r == 0) coll::sendrecv(queue, nothing, coll::no_rank, y, coll::from{1});
  if (r == 1) coll::sendrecv(queue, x, coll::to{0}, nothing, coll::no_rank);
  queue.synchronize();
  if (r == 0) CHECK(download(y) == values_of(1, n));
  plain_copy(y.data(), values_of(9, n).data(), n * sizeof(float));
  const char* const cause = "rank 0 sends 2000 of float with tag 0, but rank 1 receives 1999 of float with tag 0";
  if (r == 0) CHECK_FAILS(coll::mismatch_error, cause, coll::sendrecv(queue, x, coll::to{1}, y, coll::from{1}));
  if (r == 1) CHECK_FAILS(coll::mismatch_error, cause, coll::sendrecv(queue, x, coll::to{0}, shorter, coll::from{0}));
  queue.synchronize();
  if (r < 2) CHECK(download(y) == values_of(r == 0 ? 1 : 9, n));
}

TEST_CASE("a queue may have the thread's own default stream") {
  const coll::device_queue queue{gpus(), cudaStreamPerThread};
  const auto mine = upload(values_of(gpus().rank(), 50));
  device_tensor<float> x{50};
  REQUIRE(cudaMemcpyAsync(x.data(), mine.data(), 200, cudaMemcpyDefault, cudaStreamPerThread) == cudaSuccess);
  coll::allreduce(queue, x);
  queue.synchronize();
  CHECK(download(x) == totals_of(gpus().size(), 50));
}
