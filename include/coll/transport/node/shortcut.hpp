// Collectives that work straight on the ranks' buffers, where those are shared memory.
#pragma once

#include "coll/transport/node/fold.hpp"

namespace coll::detail::node {

/// A call that returns false has touched no buffer, and then all ranks go through the slots. It is an interface so
/// that only programs that make shared buffers compile the code behind it.
class shortcut {
 public:
  virtual bool fold(team& ranks, const fold_task& task) = 0;
  virtual bool reduce_scatter(team& ranks, const partition& in, const region& out, const reducer& op) = 0;
  virtual bool broadcast(team& ranks, const region& data, std::size_t root) = 0;
  virtual bool gather(team& ranks, const region& in, const partition* out) = 0;
  virtual bool alltoall(team& ranks, const partition& in, const partition& out) = 0;

 protected:
  ~shortcut() = default;
};

}  // namespace coll::detail::node
