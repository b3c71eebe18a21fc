// Reduces the gradients of a model's layers in buckets, each as soon as its layers are ready.
#pragma once

#include "coll/collective/launch.hpp"

namespace coll {

/// What a `bucketed_allreduce` can be asked for. Ranks agree on it.
struct bucket_options {
  /// Any positive integer. Going from the last layer to the first, a bucket takes layers until it holds that much.
  detail::any_integer bucket_bytes = 4 << 20;
};

namespace detail {

class bucket_plan;

/// `op` points into `kept`.
std::shared_ptr<bucket_plan> make_bucket_plan(const communicator& comm, buffer_sequence layers,
                                              const element_type& element, reducer op, std::shared_ptr<void> kept,
                                              any_integer bucket_bytes, const call_site& site);

}  // namespace detail

/// An `allreduce` in place of the same buffers, the layers, step after step. It borrows them for as long as it lives.
///
/// Buckets start in their order, each in the `ready` call that leaves none of its layers or of an earlier bucket's
/// missing. They use a communicator of their own, so other collectives may come at any point of a step. Copies share
/// one state, which one thread at a time may use. Dropping it finishes the buckets that have started.
class bucketed_allreduce {
 public:
  /// Collective. Ranks agree on the element type, the length of each layer, the reduction and the options.
  /// @throws argument_error, mismatch_error
  template <element T, reduction<T> Op = op::sum_t>
    requires(!std::same_as<T, any_element>)
  bucketed_allreduce(const communicator& comm, buffer_list<T> layers, Op op = {}, const bucket_options& choices = {},
                     std::source_location where = std::source_location::current()) {
    const auto kept = std::make_shared<Op>(std::move(op));
    plan_ = detail::make_bucket_plan(comm, std::move(detail::private_access::value(layers)), detail::element_type_of<T>,
                                     detail::describe_reduction<T>(*kept), kept, choices.bucket_bytes,
                                     {"bucketed_allreduce", where});
  }

  bucketed_allreduce(const bucketed_allreduce&) = default;             ///< There is no move, so that none is empty.
  bucketed_allreduce& operator=(const bucketed_allreduce&) = default;  ///< Shares the state of the other.
  ~bucketed_allreduce() = default;                                     ///< Finishes the buckets that have started.

  [[nodiscard]] std::size_t layers() const;   ///< How many buffers it was given.
  [[nodiscard]] std::size_t buckets() const;  ///< How many calls a step makes.

  /// Hands over a layer, which must then be left alone until `wait` returns. Each rank may go in an order of its own.
  /// @throws argument_error on this rank alone, if there is no such layer or it is ready already. The step goes on.
  template <integer Layer>
  void ready(Layer layer, std::source_location where = std::source_location::current()) const {
    mark_ready(layer, {"ready", where});
  }

  /// Whether all layers are ready, and `wait` would return at once. It also advances all requests.
  [[nodiscard]] bool test() const;

  /// Ends the step, with all results in place. The next one may begin at once.
  /// @throws argument_error on this rank alone, if a layer is not ready. The step goes on.
  void wait(std::source_location where = std::source_location::current()) const;

 private:
  void mark_ready(detail::any_integer layer, const detail::call_site& site) const;

  std::shared_ptr<detail::bucket_plan> plan_;
};

}  // namespace coll
