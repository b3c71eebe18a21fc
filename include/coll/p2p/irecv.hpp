// Starts a receive.
#pragma once

#include "coll/comm/each.hpp"
#include "coll/comm/request.hpp"
#include "coll/data/results.hpp"
#include "coll/p2p/message.hpp"

namespace coll {

/// A buffer for `irecv`, with the caller's word that the message is no longer. If it is, Open MPI may write past the
/// buffer. It borrows an lvalue, and holds anything else.
template <writable_buffer Data>
class exactly : detail::role {
 public:
  /// A shorter message does no harm.
  explicit exactly(Data&& data) : value_{std::forward<Data>(data)} {}

 private:
  friend detail::private_access;

  Data value_;
};

/// Tells an lvalue from a temporary.
template <writable_buffer Data>
exactly(Data&&) -> exactly<Data>;

namespace detail {

template <class Data>
using receipt_for = std::conditional_t<temporary<Data>, received<bare<Data>>, status>;

template <class Data>
struct started_receive final : request_storage {
  explicit started_receive(Data&& given) : data(std::forward<Data>(given)) {}

  static receipt_for<Data> take(request_storage& storage) {
    auto& self = static_cast<started_receive&>(storage);
    if constexpr (temporary<Data>) return {std::move(self.data), self.found.source, self.found.tag, self.found.count};
    else return self.found;
  }

  static request<receipt_for<Data>> start(const address& from, Data&& data, bool is_exact = false) {
    auto storage = std::make_unique<started_receive>(std::forward<Data>(data));
    started_receive& held = *storage;
    return detail::make_request(
        start_receive(from, detail::describe(held.data), is_exact, held.found, std::move(storage)), &take);
  }

  Data data;
  status found;
};

/// For a receive that sizes itself.
template <class Vector>
struct incoming_message : request_storage {
  static message<Vector> take(request_storage& storage) {
    auto& self = static_cast<incoming_message&>(storage);
    return {std::move(self.data), self.found.source, self.found.tag};
  }

  static call_pointer start(const address& from, std::unique_ptr<incoming_message> storage) {
    incoming_message& held = *storage;
    held.borrows = false;
    return start_receive(from, element_type_of<element_of<Vector>>, maker_of(held.data), held.found,
                         std::move(storage));
  }

  Vector data;
  status found;
};

}  // namespace detail

/// Starts `recv`; `wait` returns the status. The request owns a temporary, and hands it back beside the status.
/// Dropping the request cancels it, unless a message has matched.
template <writable_buffer Data, source Peer = from<1>>
request<detail::receipt_for<Data>> irecv(const communicator& comm, Data&& data, Peer peer = any_source,
                                         tag label = any_tag,
                                         std::source_location where = std::source_location::current()) {
  return detail::started_receive<Data>::start(detail::checked_origin(comm, peer, label, {"irecv", where}),
                                              std::forward<Data>(data));
}

/// The same without the guard against a message that is too long, which on Open MPI saves a copy.
template <writable_buffer Data, source Peer = from<1>>
request<detail::receipt_for<Data>> irecv(const communicator& comm, exactly<Data> data, Peer peer = any_source,
                                         tag label = any_tag,
                                         std::source_location where = std::source_location::current()) {
  return detail::started_receive<Data>::start(detail::checked_origin(comm, peer, label, {"irecv", where}),
                                              std::forward<Data>(detail::private_access::value(data)), true);
}

/// Starts `recv` into the buffers of `each(...)`.
template <element T, source Peer = from<1>>
request<status> irecv(const communicator& comm, buffer_list<T> buffers, Peer peer = any_source, tag label = any_tag,
                      std::source_location where = std::source_location::current()) {
  return detail::started_receive<buffer_list<T>>::start(detail::checked_origin(comm, peer, label, {"irecv", where}),
                                                        std::move(buffers));
}

/// Starts `recv` into a new vector of the message's length. It matches only inside calls of coll. Later receives of
/// coll's leave its message to it, but one of plain MPI's may take it.
template <storable_element T, memory_space Space = host_memory, source Peer = from<1>>
request<message<vector_for<view<T, dims<1>, Space>>>> irecv(
    const communicator& comm, Peer peer = any_source, tag label = any_tag,
    std::source_location where = std::source_location::current()) {
  using holder = detail::incoming_message<detail::vector_of<T, Space>>;
  return detail::make_request(
      holder::start(detail::checked_origin(comm, peer, label, {"irecv", where}), std::make_unique<holder>()),
      &holder::take);
}

template <class... Arguments, class Rule = detail::broken_in_place_rule<Arguments...>>
void irecv(detail::last_resort, Arguments&&...) = delete;  // (comm, writable buffer, [from{rank}, [tag{t}]])

}  // namespace coll
