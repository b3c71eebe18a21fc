// Receives a message from one rank.
#pragma once

#include "coll/comm/communicator.hpp"
#include "coll/comm/request.hpp"
#include "coll/data/results.hpp"
#include "coll/data/rules.hpp"
#include "coll/p2p/status.hpp"
#include "coll/transport/pending_receive.hpp"

namespace coll {

/// Receives into the first elements of `data`, which may be longer than the message.
/// @throws argument_error for a bad rank or tag; mismatch_error for a message that does not fit, which is consumed.
template <in_place_buffer Data, source Peer = from<1>>
status recv(const communicator& comm, Data&& data, Peer peer = any_source, tag label = any_tag,
            std::source_location where = std::source_location::current()) {
  const detail::call_site site{"recv", where};
  detail::context& state = *detail::state_of(comm);
  const detail::address from = detail::checked_origin(state, detail::peer_of(peer), detail::value_of(label), site);
  const detail::region buffer = detail::describe(data);
  detail::require_writable(buffer, site);
  return detail::status_of<element_of<Data>>(detail::receive_blocking(state, buffer, from, site), site);
}

/// Receives into a new vector of the message's length.
template <storable_element T, memory_space Space = host_memory, source Peer = from<1>>
[[nodiscard]] message<vector_for<view<T, dims<1>, Space>>> recv(
    const communicator& comm, Peer peer = any_source, tag label = any_tag,
    std::source_location where = std::source_location::current()) {
  const detail::call_site site{"recv", where};
  detail::context& state = *detail::state_of(comm);
  const detail::address from = detail::checked_origin(state, detail::peer_of(peer), detail::value_of(label), site);
  if (from.peer == MPI_PROC_NULL) return {};
  detail::incoming claimed{state, from, false, site};
  const detail::arrival& found = claimed.message();
  message<detail::vector_of<T, Space>> result{detail::vector_of<T, Space>(found.bytes / sizeof(T)), found.source,
                                              found.tag};
  claimed.into(detail::describe(result.data), true);
  return result;
}

/// Receives what `send_tensor` sent, into a new tensor of its shape.
/// @throws mismatch_error if it has another element type or number of axes, or was sent by `send`. It is consumed.
template <storable_element T, std::size_t N, memory_space Space = host_memory, source Peer = from<1>>
  requires(N <= max_axes)
[[nodiscard]] message<tensor<T, dims<N>, Space>> recv_tensor(
    const communicator& comm, Peer peer = any_source, tag label = any_tag,
    std::source_location where = std::source_location::current()) {
  const detail::call_site site{"recv_tensor", where};
  detail::context& state = *detail::state_of(comm);
  const detail::address from = detail::checked_origin(state, detail::peer_of(peer), detail::value_of(label), site);
  if (from.peer == MPI_PROC_NULL) return {};
  detail::incoming claimed{state, from, true, site};
  const detail::arrival& found = claimed.message();
  tensor<T, dims<1>, Space> elements{found.bytes / sizeof(T)};
  const detail::extent_list sent = claimed.into(detail::describe(elements), true).extents;
  if (sent.ndim != N || sent.product(0, N) != elements.size())
    found.refuse(site, {"has shape ", detail::shape_text(sent), ", which is no tensor of ", N, " axes of ",
                        detail::element_name<T>()});
  return {{std::move(elements), detail::to_shape<dims<N>>(sent)}, found.source, found.tag};
}

namespace detail {

template <class Data>
class started_receive final : public pending_receive {
 public:
  started_receive(const communicator& comm, Data&& data, address from, const call_site& site)
      : pending_receive(state_of(comm), site), data_(std::forward<Data>(data)) {
    const region buffer = detail::describe(data_);
    require_writable(buffer, site);
    start(buffer, from);
  }

  static auto take(pending& work) {
    auto& self = static_cast<started_receive&>(work);
    const status found = status_of<element_of<Data>>(self.message(), self.site_);
    if constexpr (temporary<Data>)
      return received<bare<Data>>{std::move(self.data_), found.source, found.tag, found.count};
    else return found;
  }

 private:
  Data data_;
};

}  // namespace detail

/// Starts `recv`; `wait` returns the status. The request owns a temporary, and hands it back beside the status.
/// Dropping the request cancels it, unless a message has matched.
template <writable_buffer Data, source Peer = from<1>>
request<std::conditional_t<viewable_buffer<Data>, status, received<std::remove_cvref_t<Data>>>> irecv(
    const communicator& comm, Data&& data, Peer peer = any_source, tag label = any_tag,
    std::source_location where = std::source_location::current()) {
  const detail::call_site site{"irecv", where};
  const detail::address from =
      detail::checked_origin(*detail::state_of(comm), detail::peer_of(peer), detail::value_of(label), site);
  using holder = detail::started_receive<Data>;
  return detail::request_access::make(detail::pending_pointer{new holder{comm, std::forward<Data>(data), from, site}},
                                      &holder::take);
}

/// @cond
template <class... Arguments, class Rule = detail::broken_in_place_rule<Arguments...>>
void recv(detail::last_resort, Arguments&&...) = delete;  // (comm, writable buffer, [from{rank}, [tag{t}]])
template <class... Arguments, class Rule = detail::broken_in_place_rule<Arguments...>>
void irecv(detail::last_resort, Arguments&&...) = delete;  // (comm, writable buffer, [from{rank}, [tag{t}]])
/// @endcond

}  // namespace coll
