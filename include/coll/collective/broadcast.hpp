// Copies one rank's data to all.
#pragma once

#include "coll/collective/launch.hpp"

namespace coll {

/// A container that a call may give other extents: a tensor without static ones, a string, or a vector of any library.
template <class B>
concept resizable_buffer =
    writable_buffer<B&> && storable_element<element_of<B&>> &&
    ((detail::is_a<B, tensor> && ndim_of<B&> == shape_of<B&>::ndim_dynamic && ndim_of<B&> != 0) || detail::resizes<B>);

/// Lets `broadcast` resize a container, which it borrows.
template <resizable_buffer Container>
class resized : detail::role {
 public:
  /// Off the root, its size and contents do not matter.
  explicit resized(Container& container) : value_(std::addressof(container)) {}

 private:
  friend detail::private_access;

  Container* value_;
};

/// Replaces `data` on every rank by the root's. Nothing is resized.
/// Ranks agree on the element type, the length and the root.
/// @throws argument_error, mismatch_error
template <in_place_buffer Data>
void broadcast(const communicator& comm, Data&& data, root at,
               std::source_location where = std::source_location::current()) {
  detail::run<detail::broadcast_call>(comm, {{"broadcast", where}, at}, data);
}

/// The same, for all buffers of `each(...)` in one pass. Ranks agree on the length of each.
template <element T>
void broadcast(const communicator& comm, buffer_list<T> buffers, root at,
               std::source_location where = std::source_location::current()) {
  detail::run<detail::broadcast_call>(comm, {{"broadcast", where}, at}, buffers);
}

/// The same, where the other ranks' containers take the root's length or shape.
template <resizable_buffer Container>
void broadcast(const communicator& comm, resized<Container> data, root at,
               std::source_location where = std::source_location::current()) {
  detail::run<detail::resizing_broadcast_call>(comm, {{"broadcast", where}, at}, *detail::value_of(data),
                                               detail::resizing{});
}

/// Starts `broadcast`. The request owns a temporary, and hands it back.
template <writable_buffer Data>
request_for<Data> ibroadcast(const communicator& comm, Data&& data, root at,
                             std::source_location where = std::source_location::current()) {
  return detail::start<detail::broadcast_call>(comm, {{"ibroadcast", where}, at}, std::forward<Data>(data));
}

/// Starts `broadcast` on the buffers of `each(...)`.
template <element T>
request<> ibroadcast(const communicator& comm, buffer_list<T> buffers, root at,
                     std::source_location where = std::source_location::current()) {
  return detail::start<detail::broadcast_call>(comm, {{"ibroadcast", where}, at}, std::move(buffers));
}

/// Starts `broadcast` into `resized(...)`. The request borrows the container.
template <resizable_buffer Container>
request<> ibroadcast(const communicator& comm, resized<Container> data, root at,
                     std::source_location where = std::source_location::current()) {
  return detail::start<detail::resizing_broadcast_call>(comm, {{"ibroadcast", where}, at}, *detail::value_of(data),
                                                        detail::resizing{});
}

template <class... Arguments, class Rule = detail::broken_in_place_rule<Arguments...>>
void broadcast(detail::last_resort, Arguments&&...) = delete;  // (comm, writable buffer, root)
template <class... Arguments, class Rule = detail::broken_in_place_rule<Arguments...>>
void ibroadcast(detail::last_resort, Arguments&&...) = delete;  // (comm, writable buffer, root)

}  // namespace coll
