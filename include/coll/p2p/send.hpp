// Sends a message to one rank.
#pragma once

#include "coll/comm/request.hpp"
#include "coll/data/rules.hpp"
#include "coll/p2p/message.hpp"

namespace coll {
namespace detail {

template <class Data>
struct owned_message final : request_storage {
  explicit owned_message(Data&& given) : data(std::move(given)) { borrows = false; }
  static bare<Data> take(request_storage& storage) { return std::move(static_cast<owned_message&>(storage).data); }

  bare<Data> data;
};

}  // namespace detail

/// Sends the elements of `data`, and returns when `data` may be changed. That may be only once the peer receives.
/// @throws argument_error for a bad rank or tag.
template <buffer Data, destination Peer>
void send(const communicator& comm, Data&& data, Peer peer, tag label = tag{0},
          std::source_location where = std::source_location::current()) {
  detail::send_message(detail::checked_destination(comm, peer, label, {"send", where}), detail::describe(data));
}

/// Sends the shape of `data` with its elements, for `recv_tensor`.
template <buffer Data, destination Peer>
void send_tensor(const communicator& comm, Data&& data, Peer peer, tag label = tag{0},
                 std::source_location where = std::source_location::current()) {
  const detail::address to = detail::checked_destination(comm, peer, label, {"send_tensor", where});
  const auto extents = detail::extent_list::of(detail::view_of(data).shape().extents());
  detail::send_message(to, detail::describe(data), &extents);
}

/// Starts `send`. The request borrows an lvalue; it owns a temporary, and hands it back.
template <buffer Data, destination Peer>
request_for<Data> isend(const communicator& comm, Data&& data, Peer peer, tag label = tag{0},
                        std::source_location where = std::source_location::current()) {
  const detail::address to = detail::checked_destination(comm, peer, label, {"isend", where});
  if constexpr (detail::temporary<Data>) {
    auto storage = std::make_unique<detail::owned_message<Data>>(std::forward<Data>(data));
    auto& held = *storage;
    return detail::make_request(detail::start_send(to, detail::describe(held.data), std::move(storage)), &held.take);
  } else {
    return detail::make_request(detail::start_send(to, detail::describe(data), nullptr));
  }
}

template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void send(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, to{rank}, [tag{t}])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void send_tensor(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, to{rank}, [tag{t}])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void isend(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, to{rank}, [tag{t}])

}  // namespace coll
