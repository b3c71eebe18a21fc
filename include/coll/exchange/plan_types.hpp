// What the templates of plans hand to the core.
#pragma once

#include "coll/comm/communicator.hpp"
#include "coll/exchange/numbers.hpp"
#include "coll/memory/keepalive.hpp"

namespace coll {

struct graph_options;

namespace detail {

enum class run_kind : std::uint8_t { exchange, adjoint, accumulate, combine, allreduce, migrate };

/// The plan behind a handle whose class is named `kind`.
template <class Plan>
Plan& built(const std::shared_ptr<Plan>& plan, const char* kind) {
  if (!plan) throw argument_error{text({kind, ": the plan is empty; first assign one that has been built"})};
  return *plan;
}

/// A halo, a mesh or a group of them. A call is `open`; for each member `begin_member` and its fields; then `run` or
/// `start`.
class field_plan_interface {
 public:
  virtual void open(run_kind kind) = 0;
  /// `op` is what the run does with the values that arrive. For accumulate, its identity is what ghosts become.
  virtual void begin_member(const reducer& op) = 0;
  virtual void add(const region& cells) = 0;
  virtual void run() = 0;
  /// `kept` holds the reduction's callable, and fields that are temporaries.
  virtual call_pointer start(keepalive kept) = 0;

 protected:
  ~field_plan_interface() = default;
};

struct halo_widths {
  number_span interior;
  number_span lower;
  number_span upper;
  bool corners = false;
  std::span<const bool> overlap;
};

class grid_layout;
using field_plan_pointer = std::shared_ptr<field_plan_interface>;

field_plan_pointer make_halo_plan(const grid_layout& ranks, const halo_widths& given, const element_type& element,
                                  const call_site& site);
field_plan_pointer make_graph_plan(const communicator& comm, const graph_options& given, const element_type& element,
                                   const call_site& site);
field_plan_pointer make_group_plan(std::span<const field_plan_pointer> given, const call_site& site);

/// The plan of a neighbor exchange. `back` runs its adjoint.
class neighbor_plan_interface {
 public:
  [[nodiscard]] virtual const extent_list& output_extents(bool back, std::size_t index) const = 0;
  virtual void run(bool back, std::span<const region> inputs, std::span<const region> outputs) = 0;
  /// The regions of the outputs lie in `storage`.
  virtual call_pointer start(bool back, std::span<const region> inputs, std::span<const region> outputs,
                             std::unique_ptr<request_storage> storage) = 0;

 protected:
  ~neighbor_plan_interface() = default;
};

struct neighbor_list {
  std::span<const any_integer> peers;
  std::span<const extent_list> shapes;
};

using neighbor_plan_pointer = std::shared_ptr<neighbor_plan_interface>;

neighbor_plan_pointer make_neighbor_plan(const communicator& comm, const element_type& element, neighbor_list sent,
                                         neighbor_list received, const call_site& site);

}  // namespace detail
}  // namespace coll
