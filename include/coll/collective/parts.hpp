// One buffer for each rank, in place of a whole that holds them all.
#pragma once

#include "coll/collective/launch.hpp"

namespace coll {

/// A range of buffers whose elements outlive the expression: an lvalue, or a range of views.
template <class Range>
concept part_range = requires(Range& range) { std::end(range); } && buffer<detail::item_of<Range>> &&
                     !detail::temporary<detail::item_of<Range>> &&
                     (std::is_reference_v<Range> || !detail::owns_elements<detail::bare<detail::item_of<Range>>> ||
                      std::ranges::enable_borrowed_range<Range> || std::ranges::enable_view<Range>);

/// What `parts` makes of a range of `B`s. Like a view, it borrows them as they are when it is made.
template <buffer B>
class buffer_parts {
 public:
  /// No parts, for a rank that is not the root.
  buffer_parts() = default;

 private:
  friend detail::private_access;

  buffer_list<element_of<B>> value_;
};

namespace detail {

template <class A, class B>
struct one_part<A, buffer_parts<B>> {
  using type = B&;
};

template <class A, class B>
concept fits_parts = buffer<A> && may_have_same_elements<A, B&>;

template <class B>
buffer_list<element_of<B>>& list_of(buffer_parts<B>& given) {
  return private_access::value(given);
}

/// A list has the type of its first buffer, which an `any_view` without a dtype must not decide.
inline void add_untyped_parts(buffer_sequence& list, std::span<region> all) {
  for (std::size_t i = 1; i < all.size(); ++i) share_element_type(all[0], all[i]);
  for (region& part : all) share_element_type(all[0], part), list.add(part);
}

}  // namespace detail

/// The buffers of a range, one for each rank, as the output of a gather or allgather, the input of a scatter or
/// reduce_scatter, or either side of an alltoall. Their lengths may differ. All ranks of such a call pass parts.
template <part_range Range>
[[nodiscard]] buffer_parts<std::remove_reference_t<detail::item_of<Range>>> parts(Range&& buffers) {
  using item = std::remove_reference_t<detail::item_of<Range>>;
  buffer_parts<item> result;
  detail::buffer_sequence& list = detail::private_access::value(detail::list_of(result));
  if constexpr (requires { std::size(buffers); }) list.reserve(static_cast<std::size_t>(std::size(buffers)));
  [[maybe_unused]] detail::small_list<detail::region, detail::run_time_buffer<item> ? 8 : 1> untyped;
  for (auto&& next : list.kept.keep(std::forward<Range>(buffers))) {
    auto& part = list.kept.keep(std::forward<decltype(next)>(next));
    if constexpr (detail::run_time_buffer<item>) untyped.push_back(detail::describe(part));
    else if constexpr (writable_buffer<item>) list.add(detail::view_of(part));
    else list.add(detail::describe(part));
  }
  if constexpr (detail::run_time_buffer<item>) detail::add_untyped_parts(list, untyped);
  return result;
}

template <class Range>
  requires(!part_range<Range>)
void parts(Range&&) = delete;  // (a range of buffers that outlive the call)

/// Gives every rank the input of rank r as its part r, which has that length. `in` may be this rank's own part.
/// @throws argument_error, mismatch_error
template <writable_buffer B, detail::fits_parts<B> In>
void allgather(const communicator& comm, In&& in, buffer_parts<B> out,
               std::source_location where = std::source_location::current()) {
  detail::run<detail::parts_join_call>(comm, {{"allgather", where}, detail::parts_form{}}, in, detail::list_of(out));
}

/// Starts `allgather` into parts.
template <writable_buffer B, detail::fits_parts<B> In>
request<> iallgather(const communicator& comm, In&& in, buffer_parts<B> out,
                     std::source_location where = std::source_location::current()) {
  return detail::start<detail::parts_join_call>(comm, {{"iallgather", where}, detail::parts_form{}},
                                                std::forward<In>(in), std::move(detail::list_of(out)));
}

/// As `allgather` into parts, for the root alone. Elsewhere the parts are ignored, and there may be none.
template <writable_buffer B, detail::fits_parts<B> In>
void gather(const communicator& comm, In&& in, buffer_parts<B> out, root at,
            std::source_location where = std::source_location::current()) {
  detail::run<detail::parts_join_call>(comm, {{"gather", where}, detail::parts_form{}, at}, in, detail::list_of(out));
}

/// Starts `gather` into parts.
template <writable_buffer B, detail::fits_parts<B> In>
request<> igather(const communicator& comm, In&& in, buffer_parts<B> out, root at,
                  std::source_location where = std::source_location::current()) {
  return detail::start<detail::parts_join_call>(comm, {{"igather", where}, detail::parts_form{}, at},
                                                std::forward<In>(in), std::move(detail::list_of(out)));
}

/// Returns the root's part r on rank r. Off the root the parts are ignored, and there may be none.
/// @throws argument_error, mismatch_error
template <returnable_buffer B>
[[nodiscard]] vector_for<B> scatter(const communicator& comm, buffer_parts<B> in, root at,
                                    std::source_location where = std::source_location::current()) {
  return detail::run<detail::parts_split_call>(comm, {{"scatter", where}, detail::parts_form{}, at},
                                               detail::list_of(in), detail::returned<vector_for<B>>{});
}

/// The same, into `out`, which has that part's length. On the root it may be that part.
template <buffer B, detail::fits_parts<B> Out>
  requires in_place_buffer<Out>
void scatter(const communicator& comm, buffer_parts<B> in, Out&& out, root at,
             std::source_location where = std::source_location::current()) {
  detail::run<detail::parts_split_call>(comm, {{"scatter", where}, detail::parts_form{}, at}, detail::list_of(in), out);
}

/// Starts `scatter` of parts; `wait` returns the result.
template <returnable_buffer B>
request<vector_for<B>> iscatter(const communicator& comm, buffer_parts<B> in, root at,
                                std::source_location where = std::source_location::current()) {
  return detail::start<detail::parts_split_call>(comm, {{"iscatter", where}, detail::parts_form{}, at},
                                                 std::move(detail::list_of(in)), detail::returned<vector_for<B>>{});
}

/// Starts `scatter` of parts into `out`.
template <buffer B, detail::fits_parts<B> Out>
  requires writable_buffer<Out>
request_for<Out> iscatter(const communicator& comm, buffer_parts<B> in, Out&& out, root at,
                          std::source_location where = std::source_location::current()) {
  return detail::start<detail::parts_split_call>(comm, {{"iscatter", where}, detail::parts_form{}, at},
                                                 std::move(detail::list_of(in)), std::forward<Out>(out));
}

/// Returns the reduction of all ranks' part r on rank r. Ranks agree on the length of each part.
/// @throws argument_error, mismatch_error
template <returnable_buffer B, reduction_for<B> Op = op::sum_t>
[[nodiscard]] vector_for<B> reduce_scatter(const communicator& comm, buffer_parts<B> in, Op op = {},
                                           std::source_location where = std::source_location::current()) {
  return detail::run<detail::parts_split_call>(comm, {{"reduce_scatter", where}, detail::parts_form{}},
                                               detail::list_of(in), detail::returned<vector_for<B>>{}, std::move(op));
}

/// The same, into `out`, which has the length of this rank's part, and may be that part.
template <buffer B, detail::fits_parts<B> Out, reduction_for<B> Op = op::sum_t>
  requires in_place_buffer<Out>
void reduce_scatter(const communicator& comm, buffer_parts<B> in, Out&& out, Op op = {},
                    std::source_location where = std::source_location::current()) {
  detail::run<detail::parts_split_call>(comm, {{"reduce_scatter", where}, detail::parts_form{}}, detail::list_of(in),
                                        out, std::move(op));
}

/// Starts `reduce_scatter` of parts; `wait` returns the result.
template <returnable_buffer B, reduction_for<B> Op = op::sum_t>
request<vector_for<B>> ireduce_scatter(const communicator& comm, buffer_parts<B> in, Op op = {},
                                       std::source_location where = std::source_location::current()) {
  return detail::start<detail::parts_split_call>(comm, {{"ireduce_scatter", where}, detail::parts_form{}},
                                                 std::move(detail::list_of(in)), detail::returned<vector_for<B>>{},
                                                 std::move(op));
}

/// Starts `reduce_scatter` of parts into `out`.
template <buffer B, detail::fits_parts<B> Out, reduction_for<B> Op = op::sum_t>
  requires writable_buffer<Out>
request_for<Out> ireduce_scatter(const communicator& comm, buffer_parts<B> in, Out&& out, Op op = {},
                                 std::source_location where = std::source_location::current()) {
  return detail::start<detail::parts_split_call>(comm, {{"ireduce_scatter", where}, detail::parts_form{}},
                                                 std::move(detail::list_of(in)), std::forward<Out>(out), std::move(op));
}

/// Sends part r of `in` to rank r, and receives part r of `out` from it. The two may be the same buffer. Each part has
/// the length of its peer's.
/// @throws argument_error, mismatch_error
template <writable_buffer Received, detail::fits_parts<Received> Sent>
void alltoall(const communicator& comm, buffer_parts<Sent> in, buffer_parts<Received> out,
              std::source_location where = std::source_location::current()) {
  detail::run<detail::parts_alltoall_call>(comm, {{"alltoall", where}, detail::parts_form{}}, detail::list_of(in),
                                           detail::list_of(out));
}

/// The same, where `in` is cut into equal parts.
template <writable_buffer B, detail::fits_parts<B> In>
void alltoall(const communicator& comm, In&& in, buffer_parts<B> out,
              std::source_location where = std::source_location::current()) {
  detail::run<detail::parts_alltoall_call>(comm, {{"alltoall", where}, detail::parts_form{}}, in, detail::list_of(out));
}

/// The same, where `out` is cut into equal parts.
template <buffer B, detail::fits_parts<B> Out>
  requires in_place_buffer<Out>
void alltoall(const communicator& comm, buffer_parts<B> in, Out&& out,
              std::source_location where = std::source_location::current()) {
  detail::run<detail::parts_alltoall_call>(comm, {{"alltoall", where}, detail::parts_form{}}, detail::list_of(in), out);
}

/// Starts `alltoall` between parts.
template <writable_buffer Received, detail::fits_parts<Received> Sent>
request<> ialltoall(const communicator& comm, buffer_parts<Sent> in, buffer_parts<Received> out,
                    std::source_location where = std::source_location::current()) {
  return detail::start<detail::parts_alltoall_call>(comm, {{"ialltoall", where}, detail::parts_form{}},
                                                    std::move(detail::list_of(in)), std::move(detail::list_of(out)));
}

/// Starts `alltoall` into parts.
template <writable_buffer B, detail::fits_parts<B> In>
request<> ialltoall(const communicator& comm, In&& in, buffer_parts<B> out,
                    std::source_location where = std::source_location::current()) {
  return detail::start<detail::parts_alltoall_call>(comm, {{"ialltoall", where}, detail::parts_form{}},
                                                    std::forward<In>(in), std::move(detail::list_of(out)));
}

/// Starts `alltoall` of parts into `out`.
template <buffer B, detail::fits_parts<B> Out>
  requires writable_buffer<Out>
request_for<Out> ialltoall(const communicator& comm, buffer_parts<B> in, Out&& out,
                           std::source_location where = std::source_location::current()) {
  return detail::start<detail::parts_alltoall_call>(comm, {{"ialltoall", where}, detail::parts_form{}},
                                                    std::move(detail::list_of(in)), std::forward<Out>(out));
}

}  // namespace coll
