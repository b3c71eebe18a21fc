// Every public name that <coll/device.hpp> adds, as in names.cpp.
#include <coll/device.hpp>
#include <tuple>

#include "pins.hpp"

using namespace pins;

using span = coll::device_span<float>;
template <std::size_t N>
using on_device = coll::tensor<float, coll::dims<N>, coll::device_memory>;
extern span d;
extern coll::device_stream stream;

static_assert(coll::memory_space<coll::device_memory> && coll::device_buffer<span> && !coll::device_buffer<floats>);
GIVES((coll::device_memory{stream}.stream()), CUstream_st*);
IS(std::tuple<span::element_type, span::value_type>, std::tuple<float, float>);
GIVES((std::array{coll::device_span{v.data(), 3}, coll::device_span{lvalue<on_device<2>>()}, d.on(stream), span{}}),
      std::array<span, 4>);
GIVES((std::tuple{d.data(), d.size(), d.empty(), d.stream()}), std::tuple<float*, std::size_t, bool, CUstream_st*>);
GIVES((coll::as_view(d, 2, 3).on(stream)), coll::view<float, coll::dims<2>, coll::device_memory>);

GIVES((coll::to_device(t)), on_device<2>);
GIVES((coll::to_host(d)), tensor<1>);
GIVES((coll::to_device(a)), coll::dist_array<float, 2, coll::device_memory>);
GIVES((coll::to_host(coll::to_device(a))), array<2>);
GIVES((coll::allgather(comm, d)), on_device<1>);
GIVES((coll::recv<float, coll::device_memory>(comm)), coll::message<on_device<1>>);
GIVES((coll::recv_tensor<float, 2, coll::device_memory>(comm)), coll::message<on_device<2>>);
GIVES((coll::arange<float, coll::device_memory>(comm, 5)), coll::dist_array<float, 1, coll::device_memory>);

GIVES((coll::select_device(comm)), int);
GIVES((coll::uses_cuda_aware_mpi(comm)), bool);
GIVES((coll::force_staging(), coll::force_staging(false)), void);

using shared = coll::shared_buffer<float, coll::device_memory>;
extern const coll::device_queue queue;

static_assert(coll::device_buffer<shared&> && std::movable<shared> && coll::device_output_for<span&, span&>);
GIVES((std::tuple{shared{comm, 3}.is_shared(), lvalue<shared>().data(), shared{}.size(), shared{}.empty()}),
      std::tuple<bool, float*, std::size_t, bool>);
GIVES((std::tuple{coll::device_queue{comm, stream}.is_asynchronous(), queue.stream(), queue.comm()}),
      std::tuple<bool, CUstream_st*, coll::communicator>);
GIVES((queue.synchronize()), void);
GIVES((coll::allreduce(queue, d), coll::allreduce(queue, d, d, coll::op::max),
       coll::allreduce(queue, coll::each(d, d))),
      void);
GIVES((coll::broadcast(queue, d, coll::root{0}), coll::broadcast(queue, coll::each(d, d), coll::root{0})), void);
GIVES((coll::reduce(queue, d, coll::root{0}), coll::reduce(queue, d, d, coll::root{0}, coll::op::max)), void);
GIVES((coll::allgather(queue, d, d), coll::allgather(queue, d, d, coll::axis{0})), void);
GIVES((coll::reduce_scatter(queue, d, d), coll::reduce_scatter(queue, d, d, coll::axis{0}, coll::op::max)), void);
GIVES((coll::alltoall(queue, d, d), coll::alltoall(queue, d, d, coll::split_axis{0}, coll::join_axis{1})), void);
GIVES((coll::sendrecv(queue, d, coll::to{0}, d, coll::no_rank, coll::tag{1})), void);

GIVES((pins::lvalue<const coll::any_view>().on(coll::device_stream{})), coll::any_view);
static_assert(coll::queued_buffer<coll::any_view> && !coll::queued_buffer<pins::floats>);
