// Each call of torch.distributed, as a call of coll.
#pragma once

#include <torch/version.h>

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "group.hpp"
#include "messages.hpp"

namespace coll_torch {

class backend final : public c10d::Backend {
  using handle = c10::intrusive_ptr<c10d::Work>;
  using lists = std::vector<tensors>;
  using splits = std::vector<std::int64_t>;
  using kind = c10d::OpType;
  using comm_t = const coll::communicator&;

 public:
  backend(int rank, int size, std::shared_ptr<group> ranks) : Backend(rank, size), group_(std::move(ranks)) { init(); }
  ~backend() override { group_->close(); }

  // NOLINTNEXTLINE(readability-const-return-type): as in the base
  const std::string getBackendName() const override { return "coll"; }
  void setSequenceNumberForGroup() override {}
  std::uint64_t getSequenceNumberForGroup() override { return calls_; }
  void abort() override { group_->close(); }

  void shutdown() override {
    group_->close();
    group_->run_until(nullptr);
  }

  handle barrier(const c10d::BarrierOptions& options) override {
    return run(kind::BARRIER, options, {}, [](comm_t comm, views&) { coll::barrier(comm); });
  }

  handle broadcast(tensors& data, const c10d::BroadcastOptions& options) override {
    return run(kind::BROADCAST, options, data, [data, root = options.rootRank](comm_t comm, views& v) {
      coll::broadcast(comm, comm.rank() == root ? v.in(only(data)) : v.out(only(data)), coll::root{root});
    });
  }

  handle allreduce(tensors& data, const c10d::AllreduceOptions& options) override {
    return run(kind::ALLREDUCE, options, data,
               [data, how = options.reduceOp](comm_t comm, views& v) { allreduce_one(comm, v, only(data), how); });
  }

  handle allreduce_coalesced(tensors& data, const c10d::AllreduceCoalescedOptions& options) override {
    return run(kind::ALLREDUCE_COALESCED, options, data, [data, how = options.reduceOp](comm_t comm, views& v) {
      agree_on_number(comm, data.size(), data.size());
      for (const at::Tensor& tensor : data) allreduce_one(comm, v, tensor, how);
    });
  }

  handle reduce(tensors& data, const c10d::ReduceOptions& options) override {
    return run(kind::REDUCE, options, data,
               [data, how = options.reduceOp, root = options.rootRank](comm_t comm, views& v) {
                 const coll::any_op op = reduction_of(how, only(data));
                 const coll::any_view out = v.out(only(data));
                 coll::reduce(comm, v.in(only(data), how), out, coll::root{root}, op);
               });
  }

  handle allgather(lists& out, tensors& in, const c10d::AllgatherOptions& options) override {
    return run(kind::ALLGATHER, options, joined(out), [out, in](comm_t comm, views& v) {
      coll::allgather(comm, v.in(only(in)), coll::parts(v.out(only(out))));
    });
  }

  handle _allgather_base(at::Tensor& out, at::Tensor& in, const c10d::AllgatherOptions& options) override {
    return run(kind::_ALLGATHER_BASE, options, {out},
               [out, in](comm_t comm, views& v) { coll::allgather(comm, v.in(in), v.out(out)); });
  }

  /// `out` has a list for each rank, with a tensor for each of `in`.
  handle allgather_coalesced(lists& out, tensors& in, const c10d::AllgatherOptions& options) override {
    return run(kind::ALLGATHER_COALESCED, options, joined(out), [out, in](comm_t comm, views& v) {
      for (const tensors& list : out)
        require(list.size() == in.size(), "there are ", in.size(), " inputs, but a list of ", list.size(), " outputs");
      agree_on_number(comm, in.size(), in.size());
      for (std::size_t i = 0; i != in.size(); ++i) {
        tensors column;
        for (const tensors& list : out) column.push_back(list[i]);
        coll::allgather(comm, v.in(in[i]), coll::parts(v.out(column)));
      }
    });
  }

  handle allgather_into_tensor_coalesced(tensors& out, tensors& in, const c10d::AllgatherOptions& options) override {
    return run(kind::COALESCED, options, out, [out, in](comm_t comm, views& v) {
      agree_on_number(comm, in.size(), out.size());
      for (std::size_t i = 0; i != in.size(); ++i) coll::allgather(comm, v.in(in[i]), v.out(out[i]));
    });
  }

  handle gather(lists& out, tensors& in, const c10d::GatherOptions& options) override {
    return run(kind::GATHER, options, joined(out),
               [out = joined(out), in, root = options.rootRank](comm_t comm, views& v) {
                 coll::gather(comm, v.in(only(in)), coll::parts(v.out(out)), coll::root{root});
               });
  }

  handle scatter(tensors& out, lists& in, const c10d::ScatterOptions& options) override {
    return run(kind::SCATTER, options, out, [out, in = joined(in), root = options.rootRank](comm_t comm, views& v) {
      coll::scatter(comm, coll::parts(v.in(in)), v.out(only(out)), coll::root{root});
    });
  }

  handle reduce_scatter(tensors& out, lists& in, const c10d::ReduceScatterOptions& options) override {
    return run(kind::REDUCE_SCATTER, options, out, [out, in, how = options.reduceOp](comm_t comm, views& v) {
      const coll::any_op op = reduction_of(how, only(out));
      coll::reduce_scatter(comm, coll::parts(v.in(only(in), how)), v.out(only(out)), op);
    });
  }

  handle _reduce_scatter_base(at::Tensor& out, at::Tensor& in, const c10d::ReduceScatterOptions& options) override {
    return run(kind::_REDUCE_SCATTER_BASE, options, {out},
               [out, in, how = options.reduceOp](comm_t comm, views& v) { reduce_scatter_one(comm, v, in, out, how); });
  }

  handle reduce_scatter_tensor_coalesced(tensors& out, tensors& in,
                                         const c10d::ReduceScatterOptions& options) override {
    return run(kind::COALESCED, options, out, [out, in, how = options.reduceOp](comm_t comm, views& v) {
      agree_on_number(comm, in.size(), out.size());
      for (std::size_t i = 0; i != in.size(); ++i) reduce_scatter_one(comm, v, in[i], out[i], how);
    });
  }

  /// Some ranks may give splits and others none, so all make the ragged call.
  handle alltoall_base(at::Tensor& out, at::Tensor& in, splits& out_rows, splits& in_rows,
                       const c10d::AllToAllOptions& options) override {
    return run(kind::ALLTOALL_BASE, options, {out}, [out, in, out_rows, in_rows](comm_t comm, views& v) {
      coll::alltoallv(comm, v.in(in), v.out(out), counts_of(in, in_rows, comm.size()),
                      counts_of(out, out_rows, comm.size()));
    });
  }

  handle alltoall(tensors& out, tensors& in, const c10d::AllToAllOptions& options) override {
    return run(kind::ALLTOALL, options, out, [out, in](comm_t comm, views& v) {
      coll::alltoall(comm, coll::parts(v.in(in)), coll::parts(v.out(out)));
    });
  }

  handle send(tensors& data, int peer, int tag) override { return start(data, coll::to{peer}, tag); }
  handle recv(tensors& data, int peer, int tag) override { return start(data, coll::from{peer}, tag); }
  handle recvAnysource(tensors& data, int tag) override { return start(data, coll::any_source, tag); }

  void startCoalescing() override { batching_thread_ = std::this_thread::get_id(); }

  handle endCoalescing() override {
    require(batching_thread_.exchange({}) == std::this_thread::get_id(), "coalescing has not been started");
    const auto wait_for_all = [batch = std::exchange(batch_, {})](comm_t, views&) {
      for (const handle& next : batch) next->wait();
    };
    return group_->submit(kind::COALESCED, {}, wait_for_all, true);
  }

  bool supportsTensorAlloc(c10::DeviceIndex) override { return true; }

  /// Collective. The ranks of a node reduce such tensors where they lie.
  at::Tensor allocateTensor(long count, at::TensorOptions options) override {
    const auto memory = std::make_shared<coll::shared_buffer<std::byte>>();
    const auto bytes = count * static_cast<long>(options.dtype().itemsize());
    const auto allocate = [&](comm_t comm, views&) { *memory = {comm, bytes}; };
    group_->submit(kind::UNKNOWN, {}, allocate, false)->wait(kNoTimeout);
    const at::Tensor tensor = at::from_blob(memory->data(), {count}, [memory](void*) {}, options);
    // This version's DistributedDataParallel takes a complex bucket for a real one, unless it has allocated it itself.
    constexpr bool expects_real = TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR == 13;
    return expects_real && tensor.is_complex() ? at::view_as_real(tensor).flatten() : tensor;
  }

 private:
  template <class Options>
  handle run(kind of_call, const Options& options, tensors result, collective call) {
    ++calls_;
    // A thread that makes the call itself cannot stop waiting.
    const bool in_background = options.asyncOp || options.timeout > kNoTimeout;
    const handle started = group_->submit(of_call, std::move(result), std::move(call), in_background);
    if (!options.asyncOp) started->wait(options.timeout);
    return noted(started);
  }

  template <class Peer>
  handle start(const tensors& data, Peer peer, int tag) {
    const auto started = c10::make_intrusive<message>(group_->communicator(), only(data), peer, coll::tag{tag});
    messages.add(started);
    return noted(started);
  }

  handle noted(const handle& started) {
    if (batching_thread_ == std::this_thread::get_id()) batch_.push_back(started);
    return started;
  }

  static void allreduce_one(comm_t comm, views& v, const at::Tensor& data, const c10d::ReduceOp& how) {
    const coll::any_op op = reduction_of(how, data);
    const coll::any_view out = v.out(data);
    coll::allreduce(comm, v.in(data, how), out, op);
  }

  static void reduce_scatter_one(comm_t comm, views& v, const at::Tensor& in, const at::Tensor& out,
                                 const c10d::ReduceOp& how) {
    const coll::any_op op = reduction_of(how, in);
    coll::reduce_scatter(comm, v.in(in, how), v.out(out), op);
  }

  /// A coalesced call is a call for each tensor, and a rank with fewer would leave the others waiting.
  static void agree_on_number(comm_t comm, std::size_t inputs, std::size_t outputs) {
    require(inputs == outputs, "there are ", inputs, " inputs, but ", outputs, " outputs");
    std::array<std::int64_t, 2> bounds{-static_cast<std::int64_t>(inputs), static_cast<std::int64_t>(inputs)};
    coll::allreduce(comm, bounds, coll::op::max);
    if (-bounds[0] != bounds[1])
      throw coll::mismatch_error{c10::str("ranks disagree on the number of tensors: ", -bounds[0], " to ", bounds[1])};
  }

  /// In elements, since the rows of an input and an output may differ. Without `rows`, the parts are equal.
  static splits counts_of(const at::Tensor& whole, splits rows, int ranks) {
    require(whole.dim() != 0, "a tensor without axes cannot be split");
    const std::int64_t length = whole.size(0);
    require(!rows.empty() || length % ranks == 0, "the tensor's ", length, " rows do not divide among ", ranks,
            " ranks");
    if (rows.empty()) rows.assign(static_cast<std::size_t>(ranks), length / ranks);
    std::int64_t left = length;
    for (const std::int64_t count : rows) left = count >= 0 && count <= left ? left - count : -1;
    require(left == 0, "the split sizes ", at::IntArrayRef{rows}, " do not add up to the tensor's ", length, " rows");
    for (std::int64_t& count : rows) count *= length == 0 ? 0 : whole.numel() / length;
    return rows;
  }

  static tensors joined(const lists& all) {
    tensors result;
    for (const tensors& list : all) result.insert(result.end(), list.begin(), list.end());
    return result;
  }

  std::shared_ptr<group> group_;
  std::atomic<std::uint64_t> calls_{0};
  std::atomic<std::thread::id> batching_thread_;
  std::vector<handle> batch_;  ///< What that thread has started since `startCoalescing`.
};

}  // namespace coll_torch
