// The part of a neighbor exchange that does not depend on its types.
#pragma once

#include <memory>
#include <span>

#include "coll/data/overlap.hpp"
#include "coll/data/readable.hpp"
#include "coll/exchange/plan_run.hpp"

namespace coll::detail {

/// Moves one buffer over each link.
class buffer_run : public plan_run {
 public:
  using plan_run::plan_run;

  /// The caller has checked the buffers. The regions of the outputs must outlive the run.
  void start(bool back, std::span<const region> inputs, std::span<const region> outputs) {
    inputs_ = inputs;
    outputs_ = outputs;
    launch({.kind = back ? run_kind::adjoint : run_kind::exchange});
  }

 private:
  using way = placed_link::way;

  void pack() final {
    for (std::size_t i = 0; i != inputs_.size(); ++i) {
      const region& in = inputs_[i];
      const placed_link& link = sends()[i];
      if (link.travels == way::packed) read(in, 0, in.bytes, outbox(link));
      if (link.travels == way::alone) {
        // An input that is also an output is copied before any receive can write to it.
        const auto is_same = [&](const region& out) { return same_elements(in, out); };
        mpi::batch& calls = lone_calls();
        calls.send(calls.source(in, 0, in.bytes, std::any_of(outputs_.begin(), outputs_.end(), is_same)), in.bytes,
                   to_size(link.rank));
      }
      settle(in);
    }
    for (std::size_t i = 0; i != outputs_.size(); ++i) {
      if (receives()[i].travels != way::alone) continue;
      mpi::batch& calls = lone_calls();
      calls.receive(calls.target(outputs_[i], 0, outputs_[i].bytes), outputs_[i].bytes, to_size(receives()[i].rank));
    }
  }

  void unpack() final {
    for (std::size_t i = 0; i != outputs_.size(); ++i) {
      if (receives()[i].travels == way::packed) write(outputs_[i], 0, outputs_[i].bytes, inbox(receives()[i]));
      settle(outputs_[i]);
    }
  }

  std::span<const region> inputs_;
  std::span<const region> outputs_;
};

/// A plan and a direction. Copies share the plan. Errors name where it was built.
class neighbor_plan {
  struct state;

 public:
  struct side {
    std::span<const any_integer> peers;
    std::span<const extent_list> shapes;
  };

  /// A template, so that only programs with such a plan compile its state.
  template <class State = state>
  neighbor_plan(const communicator& comm, const element_type& element, side sent, side received, const call_site& site)
      : shared_(std::make_shared<State>(comm, element, sent, received, site)) {}

  [[nodiscard]] neighbor_plan reversed() const {
    neighbor_plan result = *this;
    result.back_ = !back_;
    return result;
  }

  [[nodiscard]] plan& links() const { return shared_->links; }

  template <class Shape>
  [[nodiscard]] Shape output_shape(std::size_t index) const {
    return to_shape<Shape>(receives()[index].extents);
  }

  void start(buffer_run& run, std::span<const region> inputs, std::span<const region> outputs) const {
    require_shapes(inputs, links().sends(back_), "input");
    require_shapes(outputs, receives(), "output");
    for (const region& in : inputs) require_readable(in, site());
    for (std::size_t i = 0; i != outputs.size(); ++i) {
      require_writable(outputs[i], site());
      if (receives()[i].rank != no_rank) require_apart(inputs, outputs, i);
    }
    if (state_of(links().comm())->chosen().full_checks)
      for (const auto& buffers : {inputs, outputs})
        for (const region& buffer : buffers) require_on_host_as_claimed(buffer, site());
    run.start(back_, inputs, outputs);
  }

  void run(std::span<const region> inputs, std::span<const region> outputs) const {
    start(shared_->blocking, inputs, outputs);
    shared_->blocking.wait();
  }

 private:
  struct state {
    state(const communicator& comm, const element_type& element, side sent, side received, const call_site& site)
        : links(comm, element, link_depth::one, site, [&](route& ends, signature&) {
            const auto list = [&](side given, const char* role, std::vector<link_end>& listed) {
              for (std::size_t i = 0; i != given.peers.size(); ++i) {
                checked_size(given.shapes[i], element.size, site);
                listed.push_back({checked_peer(given.peers[i], comm.size(), role, site), given.shapes[i]});
              }
            };
            list(sent, "destination", ends.sends);
            list(received, "source", ends.receives);
          }) {}

    plan links;
    buffer_run blocking{links};
  };

  [[nodiscard]] const call_site& site() const { return links().site(); }
  [[nodiscard]] const std::vector<placed_link>& receives() const { return links().receives(back_); }

  void require_shapes(std::span<const region> buffers, const std::vector<placed_link>& ends, const char* role) const {
    for (std::size_t i = 0; i != buffers.size(); ++i)
      if (ends[i].extents.ndim != 0 && buffers[i].extents != ends[i].extents)
        site().fail({role, " ", i, " has shape ", shape_text(buffers[i].extents), ", but the plan has ",
                     shape_text(ends[i].extents)});
  }

  void require_apart(std::span<const region> inputs, std::span<const region> outputs, std::size_t index) const {
    for (const region& in : inputs) require_same_or_apart(in, outputs[index], site());
    for (std::size_t other = 0; other != index; ++other)
      if (receives()[other].rank != no_rank && overlap(outputs[other], outputs[index]))
        site().fail({"outputs ", other, " and ", index, " overlap"});
  }

  std::shared_ptr<state> shared_;
  bool back_ = false;
};

}  // namespace coll::detail
