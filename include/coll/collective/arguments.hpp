// What the templates of collectives hand to the core.
#pragma once

#include <optional>

#include "coll/collective/counts.hpp"
#include "coll/core/interface.hpp"
#include "coll/data/any_op.hpp"
#include "coll/data/any_view.hpp"
#include "coll/data/widening.hpp"
#include "coll/memory/device.hpp"

namespace coll::detail {

struct operands {
  template <class In, class Out, class Op>
  operands(In& input, Out& output, Op& reduction);

  region in;
  region out;
  result_maker maker{};  ///< Set if the result is returned; `out` is then empty until it is made.
  std::vector<std::size_t>* result_counts = nullptr;  ///< Set if it is ragged.
  reducer op{};
  bool is_untyped = false;  ///< Whether the compiler could not check that the types and the reduction fit.
  widening wider;           ///< What `op` points to, if the output has a wider type than the input.
};

/// Says that a call's list of buffers has one for each rank.
struct parts_form {};

/// The arguments that are no buffers. A call reads `count_source`s only while it begins.
struct call_options {
  /// Each argument is known by its type. Second counts are those to receive.
  template <class... Arguments>
  call_options(const call_site& call, const Arguments&... arguments) : site(call) {
    (take(arguments), ...);
  }

  call_site site;
  std::optional<coll::root> root;
  std::optional<coll::axis> axis;
  std::optional<coll::join_axis> join_axis;
  count_source counts;
  count_source receive_counts;
  std::optional<queued_on> queue;
  bool has_parts = false;

 private:
  void take(parts_form) { has_parts = true; }
  void take(coll::root given) { root = given; }
  void take(std::optional<coll::axis> given) { axis = given; }
  void take(split_axis given) { axis = coll::axis{given.value()}; }
  void take(coll::join_axis given) { join_axis = given; }
  void take(const count_source& given) { (counts.is_given() ? receive_counts : counts) = given; }
};

// The operations. The core defines them, and source.hpp lists them.
class allreduce_call;
class axis_alltoall_call;
class axis_join_call;
class axis_split_call;
class barrier_call;
class broadcast_call;
class even_alltoall_call;
class even_join_call;
class even_split_call;
class exscan_call;
class parts_alltoall_call;
class parts_join_call;
class parts_split_call;
class ragged_alltoall_call;
class ragged_join_call;
class ragged_split_call;
class reduce_call;
class resizing_broadcast_call;
class scan_call;

/// For calls that name no axis and return their result.
template <buffer In>
using default_join_call = std::conditional_t<(ndim_of<In> > 1), axis_join_call, even_join_call>;
template <buffer In>
using default_split_call = std::conditional_t<(ndim_of<In> > 1), axis_split_call, even_split_call>;

/// A template, so that from headers alone a program compiles only the operations that it calls.
template <class Call>
struct launcher_of {
  /// `has_disagreed` is the outcome of a short call that went before.
  static void run(context& comm, operands& buffers, const call_options& options, bool has_disagreed);
  /// `buffers` and `options` lie in `storage`.
  static call_pointer start(const std::shared_ptr<context>& comm, operands& buffers, const call_options& options,
                            std::unique_ptr<request_storage> storage);
};

enum class short_outcome : std::uint8_t { declined, done, disagreed };

/// The commonest collectives on short contiguous host data, where describing and checking a call in full would take
/// longer than making it.
struct short_call {
  [[nodiscard]] short_outcome allreduce(const reducer& op) const;
  [[nodiscard]] short_outcome broadcast(any_integer given_root) const;
  [[nodiscard]] short_outcome allgather() const;
  [[nodiscard]] short_outcome alltoall() const;
  [[nodiscard]] short_outcome barrier() const;

  [[nodiscard]] std::size_t bytes() const { return count * element.size; }

  context& comm;
  const call_site& site;
  const element_type& element;
  const std::byte* in;
  std::size_t count;
  std::byte* out;
  std::size_t out_count;
};

}  // namespace coll::detail
