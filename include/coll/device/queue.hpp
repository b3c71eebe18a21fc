// Calls that are ordered on a stream, as kernels are.
#pragma once

#include "coll/collective/launch.hpp"
#include "coll/comm/device_support.hpp"
#include "coll/device/span.hpp"
#include "coll/p2p/message.hpp"

namespace coll {
namespace detail::inline COLL_DETAIL_BACKEND {

struct queue_state {
  /// From now on, the queue's stream stands for the region's own.
  [[nodiscard]] region adopt(region buffer, const call_site& site) const {
    if (buffer.chain != nullptr && buffer.device == nullptr && reaches_device(buffer)) {
      // The buffers of such a list are staged one by one, each after its own stream.
      if (runtime::is_capturing(stream)) site.fail({is_being_captured});
      runtime::wait(stream);
    }
    buffer.stream = stream;
    return buffer;
  }

  template <class Call, class In, class Out = in_place, class Op = no_reduction>
  void run(call_options options, In& in, Out&& out = {}, Op op = {}) const {
    operands buffers{in, out, op};
    buffers.in = adopt(buffers.in, options.site);
    buffers.out.stream = stream;
    options.queue = queued_on{stream};
    launcher_of<Call>::run(*state_of(comm), buffers, options, false);
  }

  communicator comm;
  device_stream given;
  device_stream stream = runtime::portable(given);  ///< NCCL launches from a thread of its own.
  bool is_asynchronous = false;
};

}  // namespace detail::inline COLL_DETAIL_BACKEND

inline namespace COLL_DETAIL_BACKEND {

/// A communicator and a stream. A call on it comes after the work that the stream holds, and before what it is given
/// later. It returns once all ranks have made it and are known to agree, without waiting for the device.
///
/// Its calls count among the collectives of the communicator. Copies are the same queue, and the stream must outlive
/// them.
class device_queue {
 public:
  /// Collective. It sets up the path for the current device, on which the stream must be.
  /// @throws argument_error on all ranks if the stream is being captured into a graph; device_error
  device_queue(const communicator& comm, device_stream stream,
               std::source_location where = std::source_location::current())
      : value_{comm, stream} {
    // It takes the kernel for reductions on any path.
    const device_span<float> nothing;
    value_.run<detail::allreduce_call>({{"device_queue", where}}, nothing, detail::in_place{}, op::max);
    detail::device_backend* const paths = detail::device_backend_of(*detail::state_of(comm));
    value_.is_asynchronous = paths != nullptr && paths->has_taken_last_call();
  }

  [[nodiscard]] const communicator& comm() const { return value_.comm; }  ///< As it was given.
  [[nodiscard]] device_stream stream() const { return value_.given; }     ///< As it was given.

  /// False where calls have to block until their results are there. Even if true, those block that no path takes, as
  /// with a reduction of your own.
  [[nodiscard]] bool is_asynchronous() const { return value_.is_asynchronous; }

  /// Waits for the stream. Unlike CUDA's own call, it notices a rank that is lost, NCCL's errors, and the timeout.
  /// @throws device_error, timeout_error, error
  void synchronize(std::source_location where = std::source_location::current()) const {
    const detail::call_site site{"synchronize", where};
    if (detail::runtime::is_capturing(stream())) site.fail({detail::is_being_captured});
    detail::await_device_work(*detail::state_of(comm()), site);
    try {
      detail::runtime::wait(stream());
    } catch (const device_error&) {
      detail::rethrow_at(site);
    }
  }

 private:
  friend detail::private_access;

  detail::queue_state value_;
};

/// A device buffer, or an `any_view`. With one on the host, the call blocks.
template <class B>
concept queued_buffer = device_buffer<B> || detail::run_time_buffer<B>;

/// One of those for the result of a call on `In`.
template <class Out, class In>
concept device_output_for = queued_buffer<Out> && output_for<Out, In>;

}  // namespace COLL_DETAIL_BACKEND

/// `allreduce` in place, in the order of a queue.
template <in_place_buffer Data, reduction_for<Data> Op = op::sum_t>
  requires queued_buffer<Data>
void allreduce(const device_queue& queue, Data&& data, Op op = {},
               std::source_location where = std::source_location::current()) {
  detail::value_of(queue).run<detail::allreduce_call>({{"allreduce", where}}, data, detail::in_place{}, std::move(op));
}

/// The same, into `out`.
template <queued_buffer In, reduction_output_for<In> Out, reduction_into<In, Out> Op = op::sum_t>
  requires queued_buffer<Out>
void allreduce(const device_queue& queue, In&& in, Out&& out, Op op = {},
               std::source_location where = std::source_location::current()) {
  detail::value_of(queue).run<detail::allreduce_call>({{"allreduce", where}}, in, out, std::move(op));
}

/// The same, in place, for all buffers of `each(...)`.
template <element T, reduction<T> Op = op::sum_t>
void allreduce(const device_queue& queue, buffer_list<T> buffers, Op op = {},
               std::source_location where = std::source_location::current()) {
  detail::value_of(queue).run<detail::allreduce_call>({{"allreduce", where}}, buffers, detail::in_place{},
                                                      std::move(op));
}

/// `broadcast`, in the order of a queue.
template <in_place_buffer Data>
  requires queued_buffer<Data>
void broadcast(const device_queue& queue, Data&& data, root at,
               std::source_location where = std::source_location::current()) {
  detail::value_of(queue).run<detail::broadcast_call>({{"broadcast", where}, at}, data);
}

/// The same, for all buffers of `each(...)`.
template <element T>
void broadcast(const device_queue& queue, buffer_list<T> buffers, root at,
               std::source_location where = std::source_location::current()) {
  detail::value_of(queue).run<detail::broadcast_call>({{"broadcast", where}, at}, buffers);
}

/// `reduce` in place, in the order of a queue.
template <in_place_buffer Data, reduction_for<Data> Op = op::sum_t>
  requires queued_buffer<Data>
void reduce(const device_queue& queue, Data&& data, root at, Op op = {},
            std::source_location where = std::source_location::current()) {
  detail::value_of(queue).run<detail::reduce_call>({{"reduce", where}, at}, data, detail::in_place{}, std::move(op));
}

/// The same, into the root's `out`. Elsewhere `out` is ignored and may be empty.
template <queued_buffer In, reduction_output_for<In> Out, reduction_into<In, Out> Op = op::sum_t>
  requires queued_buffer<Out>
void reduce(const device_queue& queue, In&& in, Out&& out, root at, Op op = {},
            std::source_location where = std::source_location::current()) {
  detail::value_of(queue).run<detail::reduce_call>({{"reduce", where}, at}, in, out, std::move(op));
}

/// `allgather` of inputs of one length, in the order of a queue.
template <queued_buffer In, device_output_for<In> Out>
void allgather(const device_queue& queue, In&& in, Out&& out,
               std::source_location where = std::source_location::current()) {
  detail::value_of(queue).run<detail::even_join_call>({{"allgather", where}}, in, out);
}

/// The same along an axis, on which the inputs may differ.
template <queued_buffer In, device_output_for<In> Out>
void allgather(const device_queue& queue, In&& in, Out&& out, axis along,
               std::source_location where = std::source_location::current()) {
  detail::value_of(queue).run<detail::axis_join_call>({{"allgather", where}, along}, in, out);
}

/// `reduce_scatter` into outputs of one length, in the order of a queue.
template <queued_buffer In, reduction_output_for<In> Out, reduction_into<In, Out> Op = op::sum_t>
  requires queued_buffer<Out>
void reduce_scatter(const device_queue& queue, In&& in, Out&& out, Op op = {},
                    std::source_location where = std::source_location::current()) {
  detail::value_of(queue).run<detail::even_split_call>({{"reduce_scatter", where}}, in, out, std::move(op));
}

/// The same along an axis, on which the extent of `out` is this rank's share.
template <queued_buffer In, reduction_output_for<In> Out, reduction_into<In, Out> Op = op::sum_t>
  requires queued_buffer<Out>
void reduce_scatter(const device_queue& queue, In&& in, Out&& out, axis along, Op op = {},
                    std::source_location where = std::source_location::current()) {
  detail::value_of(queue).run<detail::axis_split_call>({{"reduce_scatter", where}, along}, in, out, std::move(op));
}

/// `alltoall` of equal parts, in the order of a queue.
template <queued_buffer In, device_output_for<In> Out>
void alltoall(const device_queue& queue, In&& in, Out&& out,
              std::source_location where = std::source_location::current()) {
  detail::value_of(queue).run<detail::even_alltoall_call>({{"alltoall", where}}, in, out);
}

/// The same, where it splits one axis and joins another.
template <queued_buffer In, device_output_for<In> Out>
void alltoall(const device_queue& queue, In&& in, Out&& out, split_axis split, join_axis join,
              std::source_location where = std::source_location::current()) {
  detail::value_of(queue).run<detail::axis_alltoall_call>({{"alltoall", where}, split, join}, in, out);
}

/// `sendrecv`, in the order of a queue. Only the ranks that it names take part, and each message matches only a queue's
/// `sendrecv` that has exactly its length. The two buffers may be the same one. Either peer may be `no_rank`.
/// @throws argument_error for a bad rank, tag or overlap; mismatch_error on both ends of a message that does not fit.
template <queued_buffer Sent, destination To, in_place_buffer Room, source From>
  requires queued_buffer<Room>
void sendrecv(const device_queue& queue, Sent&& sent, To to_peer, Room&& room, From from_peer, tag label = tag{0},
              std::source_location where = std::source_location::current()) {
  const detail::queue_state& state = detail::value_of(queue);
  const detail::address to = detail::checked_destination(state.comm, to_peer, label, {"sendrecv", where});
  const detail::address from = detail::checked_origin(state.comm, from_peer, label, to.site);
  if (from.peer == MPI_ANY_SOURCE) to.site.fail({"on a queue, the source cannot be a wildcard"});
  detail::send_and_receive_queued(to, state.adopt(detail::describe(sent), to.site), from,
                                  state.adopt(detail::describe(room), to.site));
}

}  // namespace coll
