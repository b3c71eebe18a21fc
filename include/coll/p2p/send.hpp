// Sends a message to one rank.
#pragma once

#include "coll/comm/each.hpp"
#include "coll/comm/request.hpp"
#include "coll/p2p/message.hpp"

namespace coll {
namespace detail {

/// Any rvalue may be what keeps its elements alive, so all are held.
template <class Data>
struct started_send final : request_storage {
  explicit started_send(Data&& given) : data(std::forward<Data>(given)) { borrows = !temporary<Data>; }

  static typename handed_back<Data>::type take([[maybe_unused]] request_storage& storage) {
    if constexpr (temporary<Data>) return std::move(static_cast<started_send&>(storage).data);
  }

  static request_for<Data> start(const address& to, Data&& data) {
    auto storage = std::make_unique<started_send>(std::forward<Data>(data));
    const region elements = detail::describe(storage->data);
    return detail::make_request(start_send(to, elements, std::move(storage)), &take);
  }

  Data data;
};

}  // namespace detail

/// Sends the elements of `data`, and returns when `data` may be changed. That may be only once the peer receives.
/// @throws argument_error for a bad rank or tag.
template <buffer Data, destination Peer>
void send(const communicator& comm, Data&& data, Peer peer, tag label = tag{0},
          std::source_location where = std::source_location::current()) {
  const detail::call_site site{"send", where};
  if (detail::send_plain(*detail::state_of(comm), {detail::as_plain(data, false), peer, label}, site)) return;
  detail::send_message(detail::checked_destination(comm, peer, label, site), detail::describe(data));
}

/// The same for all buffers of `each(...)`, as one message.
template <element T, destination Peer>
void send(const communicator& comm, buffer_list<T> buffers, Peer peer, tag label = tag{0},
          std::source_location where = std::source_location::current()) {
  detail::send_message(detail::checked_destination(comm, peer, label, {"send", where}), detail::describe(buffers));
}

/// Sends the shape of `data` with its elements, for `recv_tensor`.
template <buffer Data, destination Peer>
void send_tensor(const communicator& comm, Data&& data, Peer peer, tag label = tag{0},
                 std::source_location where = std::source_location::current()) {
  const detail::address to = detail::checked_destination(comm, peer, label, {"send_tensor", where});
  detail::extent_list extents;
  if constexpr (detail::run_time_buffer<Data>) extents = detail::extent_list::of(data.extents());
  else extents = detail::extent_list::of(detail::view_of(data).shape().extents());
  detail::send_message(to, detail::describe(data), &extents);
}

/// Starts `send`. The request borrows an lvalue; it owns a temporary, and hands it back.
template <buffer Data, destination Peer>
request_for<Data> isend(const communicator& comm, Data&& data, Peer peer, tag label = tag{0},
                        std::source_location where = std::source_location::current()) {
  const detail::address to = detail::checked_destination(comm, peer, label, {"isend", where});
  if constexpr (std::is_reference_v<Data>)
    return detail::make_request(detail::start_send(to, detail::describe(data), nullptr));
  else return detail::started_send<Data>::start(to, std::forward<Data>(data));
}

/// Starts `send` of the buffers of `each(...)`.
template <element T, destination Peer>
request<> isend(const communicator& comm, buffer_list<T> buffers, Peer peer, tag label = tag{0},
                std::source_location where = std::source_location::current()) {
  return detail::started_send<buffer_list<T>>::start(detail::checked_destination(comm, peer, label, {"isend", where}),
                                                     std::move(buffers));
}

template <class... Arguments, class Rule = detail::broken_send_rule<Arguments...>>
void send(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, to{rank}, [tag{t}])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void send_tensor(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, to{rank}, [tag{t}])
template <class... Arguments, class Rule = detail::broken_send_rule<Arguments...>>
void isend(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, to{rank}, [tag{t}])

}  // namespace coll
