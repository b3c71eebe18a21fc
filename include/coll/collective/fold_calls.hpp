// The collectives whose result has the shape of their input.
#pragma once

#include "coll/collective/buffer_call.hpp"

namespace coll::detail {

class same_shape_call : public buffer_call {
  using buffer_call::buffer_call;

 protected:
  void prepare() override {
    sign_length();
    const bool writes = is_root();
    require_usable(true, writes);
    if (writes && (out_.count() != in_.count() || in_.extents.ndim > 1)) provide_output(in_.extents);
  }
};

class allreduce_call final : public same_shape_call {
  using same_shape_call::same_shape_call;

  transfer transfer_data() override {
    if (size() != 1 || !in_.direct() || !out_.direct() || op().widens()) return {&patterns::allreduce, in_, out_, op()};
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

class broadcast_call final : public buffer_call {
  using buffer_call::buffer_call;

  void prepare() override {
    sign_length();
    require_usable(true, !is_root());
  }

  transfer transfer_data() override { return {&patterns::broadcast, in_, in_, {}, root()}; }
};

class barrier_call final : public buffer_call {
  using buffer_call::buffer_call;

  [[nodiscard]] std::size_t input_bytes() const override { return 0; }
  void prepare() override {}
  transfer transfer_data() override { return {&patterns::barrier}; }
};

/// Its reduction comes with the identity, as `reducer::identity`.
class exscan_call final : public same_shape_call {
  using same_shape_call::same_shape_call;

  void prepare() override {
    same_shape_call::prepare();
    if (op().identity == nullptr) site().fail({"the identity does not fit the element type, ", out_.element->name});
  }

  transfer transfer_data() override {
    return {&patterns::exscan, in_, out_, op(), transfer::no_root, fold_scope::exclusive};
  }

  void conclude() override {
    if (rank() == 0) fill(out_, op().identity);
  }
};

/// The other ranks' containers take the root's extents, which ranks exchange first.
class resizing_broadcast_call final : public buffer_call {
  using buffer_call::buffer_call;

  [[nodiscard]] bool exchanges_sizes() const override { return true; }

  void prepare() override {
    number_of_axes_ = {in_.extents.ndim};
    signature_.shape = &number_of_axes_;
    sign("resized");
    require_usable(is_root(), false);
  }

  transfer exchange_sizes() override { return exchange_root_shape(); }

  transfer transfer_data() override {
    if (!is_root()) provide_output(root_shape());
    const region& data = is_root() ? in_ : out_;
    return {&patterns::broadcast, data, data, {}, root()};
  }

  extent_list number_of_axes_;
};

}  // namespace coll::detail
