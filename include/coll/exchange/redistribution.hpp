// Moves an array from one division into blocks to another.
#pragma once

#include "coll/collective/launch.hpp"
#include "coll/exchange/grid.hpp"
#include "coll/exchange/plan_types.hpp"

namespace coll {
namespace detail {

/// Axes that it lacks have start 0 and extent 1.
using any_block = index_block<max_axes>;

struct block_pair {
  std::size_t ndim = 0;
  std::array<any_block, 2> sides;
};

/// `back` runs the adjoint.
class redistribution_interface {
 public:
  virtual void run(bool back, operands& buffers, const call_site& site) = 0;
  /// `buffers` lie in `storage`.
  virtual call_pointer start(bool back, operands& buffers, const call_site& site,
                             std::unique_ptr<request_storage> storage) = 0;

 protected:
  ~redistribution_interface() = default;
};

std::shared_ptr<redistribution_interface> make_redistribution(const communicator& comm, const block_pair& mine,
                                                              const element_type& element, const call_site& site);

}  // namespace detail

/// A buffer of `T` whose first `Axes` axes choose a cell of a block; any further axes are the cell's components.
template <class B, class T, std::size_t Axes>
concept block_buffer_of = buffer_of<B, T> && ndim_of<B> >= Axes;

/// What a redistribution is made from. Either block may be empty.
template <std::size_t N>
  requires grid_axes<N>
struct redistribution_options {
  index_block<N> from{};  ///< The cells that this rank has.
  index_block<N> to{};    ///< The cells that it wants.
};

/// Gives each rank the cells of its `to` block, from the ranks that have them in their `from` blocks. All ranks run it
/// in the same order, one run at a time, on as many components. Copies and the adjoint share one plan.
///
/// Each run throws `argument_error`, having sent nothing, if a buffer has the wrong shape, if the two overlap without
/// being the same, or if the plan is empty or already running.
template <storable_element T, std::size_t N>
  requires grid_axes<N>
class redistribution {
  template <class In, class Out>
  static constexpr bool takes = [] {
    if constexpr (block_buffer_of<In, T, N> && block_buffer_of<Out, T, N>)
      return writable_buffer<Out> && ndim_of<In> == ndim_of<Out>;
    else return false;
  }();

 public:
  /// Empty, until another is assigned to it.
  redistribution() = default;

  /// Collective. The `from` blocks must fill one box, with each cell in just one, and the `to` blocks the same box.
  /// @throws mismatch_error on all ranks if blocks overlap or leave a gap, or if ranks differ in `T` or `N`;
  /// argument_error on all ranks for a block that is too large.
  redistribution(const communicator& comm, const redistribution_options<N>& blocks,
                 std::source_location where = std::source_location::current())
      : plan_(detail::make_redistribution(comm, {N, {widened(blocks.from), widened(blocks.to)}},
                                          detail::element_type_of<T>, {"redistribution", where})),
        blocks_(blocks) {}

  /// The block of this rank's input.
  [[nodiscard]] const index_block<N>& from() const { return blocks_.from; }
  /// The block of its output.
  [[nodiscard]] const index_block<N>& to() const { return blocks_.to; }

  /// Runs it into `out`, which has the extents of `to()` and then the components of `in`.
  template <class In, in_place_buffer Out>
    requires takes<In, Out>
  void operator()(In&& in, Out&& out, std::source_location where = std::source_location::current()) const {
    run(in, out, {"redistribution", where});
  }

  /// Runs it, and returns the output in the memory space of `in`.
  template <block_buffer_of<T, N> In>
  [[nodiscard]] tensor_for<In> operator()(In&& in, std::source_location where = std::source_location::current()) const {
    detail::new_tensor<In> out;
    run(in, out, {"redistribution", where});
    return std::move(out.value);
  }

  /// Starts a run into `out`. The request borrows lvalues and owns temporaries. Until it ends, `in` must not change.
  template <class In, class Out>
    requires takes<In, Out>
  request_for<Out> start(In&& in, Out&& out, std::source_location where = std::source_location::current()) const {
    return launch(std::forward<In>(in), std::forward<Out>(out), {"redistribution", where});
  }

  /// Starts a run; `wait` returns the output.
  template <block_buffer_of<T, N> In>
  request<tensor_for<In>> start(In&& in, std::source_location where = std::source_location::current()) const {
    return launch(std::forward<In>(in), detail::new_tensor<In>{}, {"redistribution", where});
  }

  /// The way back, which is both its inverse and its gradient. Making it costs no message.
  [[nodiscard]] redistribution adjoint() const {
    (void)plan();
    redistribution result = *this;
    result.blocks_ = {blocks_.to, blocks_.from};
    result.back_ = !back_;
    return result;
  }

  /// Whether it holds a plan.
  explicit operator bool() const noexcept { return plan_ != nullptr; }

  void operator()(...) const = delete;  // (buffer of T with N axes or more, [writable one with as many, no temporary])
  void start(...) const = delete;       // (buffer of T with N axes or more, [writable one with as many])

 private:
  static detail::any_block widened(const index_block<N>& cells) {
    detail::any_block result;
    for (std::size_t axis = 0; axis != max_axes; ++axis) {
      result.start[axis] = axis < N ? cells.start[axis] : 0;
      result.extents[axis] = axis < N ? cells.extents[axis] : 1;
    }
    return result;
  }

  [[nodiscard]] detail::redistribution_interface& plan() const { return detail::built(plan_, "redistribution"); }

  template <class In, class Out>
  void run(In& in, Out& out, const detail::call_site& site) const {
    detail::no_reduction none;
    detail::operands buffers{in, out, none};
    plan().run(back_, buffers, site);
  }

  template <class In, class Out>
  [[nodiscard]] auto launch(In&& in, Out&& out, const detail::call_site& site) const {
    using holder = detail::started_call<In, Out, detail::no_reduction>;
    detail::redistribution_interface& links = plan();
    auto* const held = new holder{site, std::forward<In>(in), std::forward<Out>(out), {}};
    return detail::make_request(links.start(back_, held->buffers, site, std::unique_ptr<detail::request_storage>{held}),
                                &holder::take);
  }

  std::shared_ptr<detail::redistribution_interface> plan_;
  redistribution_options<N> blocks_;
  bool back_ = false;
};

}  // namespace coll
