// Sends a message to one rank.
#pragma once

#include <memory>

#include "coll/comm/communicator.hpp"
#include "coll/comm/request.hpp"
#include "coll/data/rules.hpp"
#include "coll/p2p/message.hpp"

namespace coll {
namespace detail {

template <class Data>
struct owned_message final : request_storage {
  template <class Given>
  explicit owned_message(std::in_place_t, Given&& given) : data(std::forward<Given>(given)) {
    borrows = false;
  }
  static Data take(request_storage& storage) { return std::move(static_cast<owned_message&>(storage).data); }

  Data data;
};

}  // namespace detail

/// Sends the elements of `data`, and returns when `data` may be changed. That may be only once the peer receives.
/// @throws argument_error for a bad rank or tag.
template <buffer Data, destination Peer>
void send(const communicator& comm, Data&& data, Peer peer, tag label = tag{0},
          std::source_location where = std::source_location::current()) {
  const detail::call_site site{"send", where};
  detail::context& state = *detail::state_of(comm);
  detail::send_message(state, detail::describe(data),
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
  detail::send_message(state, detail::describe(data),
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
    using owner = detail::owned_message<detail::bare<Data>>;
    auto storage = std::make_unique<owner>(std::in_place, std::forward<Data>(data));
    const detail::region elements = detail::describe(storage->data);
    return detail::request_access::make(detail::start_send(state, elements, to, std::move(storage), site),
                                        &owner::take);
  } else {
    return detail::request_access::make<void>(detail::start_send(state, detail::describe(data), to, nullptr, site));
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
