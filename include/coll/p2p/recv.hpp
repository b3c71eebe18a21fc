// Receives a message from one rank.
#pragma once

#include "coll/comm/each.hpp"
#include "coll/data/results.hpp"
#include "coll/p2p/message.hpp"

namespace coll {

/// Receives into the first elements of `data`, which may be longer than the message.
/// @throws argument_error for a bad rank or tag; mismatch_error for a message that does not fit, which is consumed.
template <in_place_buffer Data, source Peer = from<1>>
status recv(const communicator& comm, Data&& data, Peer peer = any_source, tag label = any_tag,
            std::source_location where = std::source_location::current()) {
  const detail::call_site site{"recv", where};
  if (status found;
      detail::receive_plain(*detail::state_of(comm), {detail::as_plain(data, true), peer, label}, site, found))
    return found;
  return detail::receive_message(detail::checked_origin(comm, peer, label, site), detail::describe(data));
}

/// The same, into the buffers of `each(...)`, one after another.
template <element T, source Peer = from<1>>
status recv(const communicator& comm, buffer_list<T> buffers, Peer peer = any_source, tag label = any_tag,
            std::source_location where = std::source_location::current()) {
  return detail::receive_message(detail::checked_origin(comm, peer, label, {"recv", where}), detail::describe(buffers));
}

/// Receives into a new vector of the message's length.
template <storable_element T, memory_space Space = host_memory, source Peer = from<1>>
[[nodiscard]] message<vector_for<view<T, dims<1>, Space>>> recv(
    const communicator& comm, Peer peer = any_source, tag label = any_tag,
    std::source_location where = std::source_location::current()) {
  const detail::address from = detail::checked_origin(comm, peer, label, {"recv", where});
  detail::vector_of<T, Space> elements;
  const status found = detail::receive_message(from, detail::element_type_of<T>, detail::maker_of(elements), nullptr);
  return {std::move(elements), found.source, found.tag};
}

/// Receives what `send_tensor` sent, into a new tensor of its shape.
/// @throws mismatch_error if it has another element type or number of axes, or was sent by `send`. It is consumed.
template <storable_element T, std::size_t N, memory_space Space = host_memory, source Peer = from<1>>
  requires(N <= max_axes)
[[nodiscard]] message<tensor<T, dims<N>, Space>> recv_tensor(
    const communicator& comm, Peer peer = any_source, tag label = any_tag,
    std::source_location where = std::source_location::current()) {
  const detail::address from = detail::checked_origin(comm, peer, label, {"recv_tensor", where});
  if (from.peer == MPI_PROC_NULL) return {};
  tensor<T, dims<1>, Space> elements;
  detail::extent_list sent;
  const status found = detail::receive_message(from, detail::element_type_of<T>, detail::maker_of(elements), &sent);
  if (sent.ndim != N || sent.product(0, N) != elements.size())
    detail::refuse_message(found, from.site,
                           {"has shape ", detail::shape_text(sent), ", which is no tensor of ", N, " axes of ",
                            detail::element_name<T>()});
  return {{std::move(elements), detail::to_shape<dims<N>>(sent)}, found.source, found.tag};
}

template <class... Arguments, class Rule = detail::broken_in_place_rule<Arguments...>>
void recv(detail::last_resort, Arguments&&...) = delete;  // (comm, writable buffer, [from{rank}, [tag{t}]])

}  // namespace coll
