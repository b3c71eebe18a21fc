// Messages of serialized objects.
#pragma once

#include "coll/boost/serialized.hpp"
#include "coll/p2p/irecv.hpp"
#include "coll/p2p/recv.hpp"
#include "coll/p2p/send.hpp"

namespace coll {
namespace detail {

template <class T>
status load_message(const communicator& comm, std::span<const char> bytes, status found, T& object,
                    const call_site& site) {
  if (found.source == no_rank) return {};
  if (!detail::unpack(comm, bytes, object))
    refuse_message(found, site, {"is no serialized ", serialized_type<T>().name});
  return {found.source, found.tag, 1};
}

template <class T>
struct incoming_object final : incoming_message<std::vector<char>> {
  incoming_object(const communicator& ranks, T& target, const call_site& where)
      : comm(ranks), object(target), site(where) {}

  void conclude() override { found = detail::load_message(comm, std::exchange(data, {}), found, object, site); }
  static status take(request_storage& storage) { return static_cast<incoming_object&>(storage).found; }

  communicator comm;
  T& object;
  call_site site;
};

}  // namespace detail

/// Sends an object as one message.
template <serializable T, destination Peer>
void send(const communicator& comm, serialized<T> object, Peer peer, tag label = tag{0},
          std::source_location where = std::source_location::current()) {
  coll::send(comm, detail::pack(comm, object.get(), {"send", where}), peer, label, where);
}

/// Starts that. The object is serialized at once, and may then change or go.
template <serializable T, destination Peer>
request<> isend(const communicator& comm, serialized<T> object, Peer peer, tag label = tag{0},
                std::source_location where = std::source_location::current()) {
  return coll::isend(comm, detail::pack(comm, object.get(), {"isend", where}), peer, label, where);
}

/// Replaces an object by one that was sent as `serialized`. The count of the status is 1, or 0 from `no_rank`.
/// @throws mismatch_error if the message holds anything else. It is consumed, and the object stays as it was.
template <deserializable T, source Peer = from<1>>
status recv(const communicator& comm, serialized<T> object, Peer peer = any_source, tag label = any_tag,
            std::source_location where = std::source_location::current()) {
  const auto [bytes, source, with] = coll::recv<char>(comm, peer, label, where);
  return detail::load_message(comm, bytes, {source, with}, object.get(), {"recv", where});
}

/// Starts that, as an `irecv` that sizes itself. The wait that sees it end fills the object, which it borrows.
template <deserializable T, source Peer = from<1>>
request<status> irecv(const communicator& comm, serialized<T> object, Peer peer = any_source, tag label = any_tag,
                      std::source_location where = std::source_location::current()) {
  using holder = detail::incoming_object<T>;
  const detail::address from = detail::checked_origin(comm, peer, label, {"irecv", where});
  return detail::make_request(holder::start(from, std::make_unique<holder>(comm, object.get(), from.site)),
                              &holder::take);
}

}  // namespace coll
