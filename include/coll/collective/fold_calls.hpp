// The collectives whose result has the shape of their input.
#pragma once

#include "coll/collective/buffer_call.hpp"
#include "coll/memory/buffer_sequence.hpp"

namespace coll::detail {

class same_shape_call : public buffer_call {
  using buffer_call::buffer_call;

 protected:
  void prepare() override {
    signature_.length = in_.count();
    sign();
    const bool writes = is_root();
    require_usable(true, writes);
    if (writes && (out_.bytes != in_.bytes || in_.extents.ndim > 1)) provide_output(in_.extents);
  }
};

class allreduce_call : public same_shape_call {
  using same_shape_call::same_shape_call;

  transfer transfer_data() final {
    if (size() != 1 || !in_.direct() || !out_.direct()) return {&patterns::allreduce, in_, out_, op()};
    read(in_, 0, in_.bytes, out_.address());
    return {&patterns::barrier};
  }
};

class reduce_call final : public same_shape_call {
  using same_shape_call::same_shape_call;

  transfer transfer_data() override { return {&patterns::reduce, in_, out_, op(), root()}; }
};

class scan_call final : public same_shape_call {
  using same_shape_call::same_shape_call;

  transfer transfer_data() override {
    return {&patterns::scan, in_, out_, op(), transfer::no_root, fold_scope::inclusive};
  }
};

class broadcast_call : public buffer_call {
  using buffer_call::buffer_call;

 protected:
  void prepare() override {
    signature_.length = in_.count();
    sign();
    require_usable(true, !is_root());
  }

 private:
  transfer transfer_data() final { return {&patterns::broadcast, in_, in_, {}, root()}; }
};

class barrier_call final : public buffer_call {
  using buffer_call::buffer_call;

  void prepare() override {}
  transfer transfer_data() override { return {&patterns::barrier}; }
};

/// Its reduction comes with the identity, as `reducer::identity`.
class exscan_call final : public same_shape_call {
  using same_shape_call::same_shape_call;

  void prepare() override {
    same_shape_call::prepare();
    if (op().identity == nullptr) site().fail({"the identity does not fit the element type, ", in_.element->name});
  }

  transfer transfer_data() override {
    return {&patterns::exscan, in_, out_, op(), transfer::no_root, fold_scope::exclusive};
  }

  void conclude() override {
    if (rank() == 0) fill(out_, op().identity);
  }
};

/// Adds to `Call` that the buffers are apart, and that ranks agree on the length of each.
template <class Call>
class fused_call final : public Call {
  using Call::Call;

  void prepare() override {
    const auto& buffers = *static_cast<const buffer_sequence*>(this->in_.chain);
    this->signature_.counts = buffers.lengths();
    buffers.require_writable_and_apart(*this->in_.element, this->site());
    for (std::size_t i = 0; this->comm_->chosen.full_checks && i != buffers.lengths().size(); ++i)
      require_on_host_as_claimed(buffers.buffer(i, *this->in_.element), this->site());
    Call::prepare();
  }
};

}  // namespace coll::detail
