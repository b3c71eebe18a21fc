// The collectives whose result has the shape of their input.
#pragma once

#include "coll/collective/buffer_call.hpp"

namespace coll::detail {

class same_shape_call : public buffer_call {
 public:
  using buffer_call::buffer_call;

 protected:
  void prepare(const context& comm) override {
    signature_.length = in_.count();
    sign_common(comm);
    const bool writes = is_root(comm);
    require_usable(true, writes);
    if (writes && (out_.bytes != in_.bytes || in_.extents.ndim > 1)) provide_output(in_.extents);
  }
};

class allreduce_call : public same_shape_call {
 public:
  using same_shape_call::same_shape_call;

  static short_outcome run_short(const short_call& call, const reducer& op) { return call.allreduce(op); }

 private:
  void transfer(const channel& via) final { via.allreduce(in_, out_, op()); }
};

template <>
inline constexpr bool has_short_form<allreduce_call> = true;

class reduce_call final : public same_shape_call {
 public:
  using same_shape_call::same_shape_call;

 private:
  void transfer(const channel& via) override { via.reduce(in_, out_, op(), root()); }
};

class scan_call final : public same_shape_call {
 public:
  using same_shape_call::same_shape_call;

 private:
  void transfer(const channel& via) override { via.scan(in_, out_, op(), fold_scope::inclusive); }
};

class broadcast_call : public same_shape_call {
 public:
  using same_shape_call::same_shape_call;

  static short_outcome run_short(const short_call& call, const call_options& options) {
    return call.broadcast(value_of(*options.root));
  }

 protected:
  void prepare(const context& comm) override {
    signature_.length = in_.count();
    sign_common(comm);
    require_usable(true, !is_root(comm));
  }

 private:
  void transfer(const channel& via) final { via.broadcast(in_, root()); }
};

template <>
inline constexpr bool has_short_form<broadcast_call> = true;

class barrier_call final : public buffer_call {
 public:
  using buffer_call::buffer_call;

  static short_outcome run_short(const short_call& call, const call_options&) { return call.barrier(); }

 private:
  void prepare(const context&) override {}
  void transfer(const channel& via) override { via.barrier(); }
};

template <>
inline constexpr bool has_short_form<barrier_call> = true;

/// Its reduction comes with the identity, as `reducer::identity`.
class exscan_call final : public same_shape_call {
 public:
  using same_shape_call::same_shape_call;

 private:
  void prepare(const context& comm) override {
    same_shape_call::prepare(comm);
    if (op().identity == nullptr) site().fail({"the identity does not fit the element type, ", in_.element->name});
  }

  void transfer(const channel& via) override {
    is_first_ = via.rank() == 0;
    via.scan(in_, out_, op(), fold_scope::exclusive);
  }

  void conclude() override {
    if (is_first_) fill(out_, op().identity);
    same_shape_call::conclude();
  }

  bool is_first_ = false;
};

}  // namespace coll::detail
