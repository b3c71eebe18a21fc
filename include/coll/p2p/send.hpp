// Sends a message to one rank.
#pragma once

#include <memory>

#include "coll/comm/communicator.hpp"
#include "coll/comm/request.hpp"
#include "coll/data/rules.hpp"
#include "coll/transport/send.hpp"

namespace coll {

/// Sends the elements of `data`, and returns when `data` may be changed. That may be only once the peer receives.
/// @throws argument_error for a bad rank or tag.
template <buffer Data, destination Peer>
void send(const communicator& comm, Data&& data, Peer peer, tag label = tag{0},
          std::source_location where = std::source_location::current()) {
  const detail::call_site site{"send", where};
  detail::context& state = *detail::state_of(comm);
  detail::send_blocking(state, detail::describe(data),
                        detail::checked_destination(state, detail::peer_of(peer), detail::value_of(label), site),
                        nullptr, site);
}

/// Sends the shape of `data` with its elements, for `recv_tensor`.
template <buffer Data, destination Peer>
void send_tensor(const communicator& comm, Data&& data, Peer peer, tag label = tag{0},
                 std::source_location where = std::source_location::current()) {
  const detail::call_site site{"send_tensor", where};
  detail::context& state = *detail::state_of(comm);
  const auto extents = detail::extent_list::of(detail::view_of(data).shape().extents());
  detail::send_blocking(state, detail::describe(data),
                        detail::checked_destination(state, detail::peer_of(peer), detail::value_of(label), site),
                        &extents, site);
}

/// Starts `send`. The request borrows an lvalue; it owns a temporary, and hands it back.
template <buffer Data, destination Peer>
request_for<Data> isend(const communicator& comm, Data&& data, Peer peer, tag label = tag{0},
                        std::source_location where = std::source_location::current()) {
  const detail::call_site site{"isend", where};
  const auto& state = detail::state_of(comm);
  const detail::address to = detail::checked_destination(*state, detail::peer_of(peer), detail::value_of(label), site);
  if constexpr (detail::temporary<Data>) {
    using owned = detail::bare<Data>;
    const auto owner = std::make_shared<owned>(std::forward<Data>(data));
    return detail::request_access::make<owned>(
        detail::pending_pointer{new detail::pending_send{state, detail::describe(*owner), to, owner, site}},
        [](detail::pending& work) {
          return std::move(*static_cast<owned*>(static_cast<detail::pending_send&>(work).owned()));
        });
  } else {
    return detail::request_access::make<void>(
        detail::pending_pointer{new detail::pending_send{state, detail::describe(data), to, nullptr, site}});
  }
}

/// @cond
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void send(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, to{rank}, [tag{t}])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void send_tensor(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, to{rank}, [tag{t}])
template <class... Arguments, class Rule = detail::broken_rule<Arguments...>>
void isend(detail::last_resort, Arguments&&...) = delete;  // (comm, buffer, to{rank}, [tag{t}])
/// @endcond

}  // namespace coll
