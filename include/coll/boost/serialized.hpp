// Carries any object that Boost.Serialization knows, where the program asks for that.
#pragma once

#include "coll/collective/launch.hpp"
#include "coll/comm/communicator.hpp"
#include "coll/p2p/recv.hpp"
#include "coll/p2p/send.hpp"
// After coll's own include of MPI, which leaves out the C++ bindings.
#include <boost/mpi/packed_iarchive.hpp>
#include <boost/mpi/packed_oarchive.hpp>

namespace coll {
namespace detail {

using archive_bytes = boost::mpi::packed_oarchive::buffer_type;

/// A serialized type, as ranks compare it.
template <class T>
const element_type& serialized_type() {
  constexpr std::uint64_t id = mix(element_id<T>, hash_text("serialized"));
  static constexpr element_type type{1, element_name<T>(), id, id, &mpi_datatype<char>};
  return type;
}

/// The type's id comes first, because an archive reads past its end if it is opened as another type.
template <class T>
archive_bytes pack(const communicator& comm, const T& object, const call_site& site) {
  archive_bytes bytes;
  try {
    boost::mpi::packed_oarchive archive{comm.native(), bytes};
    archive << serialized_type<T>().id << object;
  } catch (const std::exception& cause) {
    site.fail({"the object cannot be serialized: ", cause.what()});
  }
  if (bytes.size() > INT_MAX)
    site.fail({"the object takes ", bytes.size(), " bytes, but an archive holds less than 2 GiB"});
  return bytes;
}

/// Returns false, and leaves `object` alone, if the bytes are not those of a `T`.
template <class T>
bool unpack(const communicator& comm, std::span<const char> bytes, T& object) {
  std::uint64_t id = 0;
  if (bytes.size() < sizeof id) return false;
  archive_bytes copy(bytes.begin(), bytes.end());
  boost::mpi::packed_iarchive archive{comm.native(), copy};
  archive >> id;
  if (id != serialized_type<T>().id) return false;
  archive >> object;
  return true;
}

}  // namespace detail

/// What may be serialized. Boost itself tells whether it knows how.
template <class T>
concept serializable = std::is_object_v<T> && !std::is_pointer_v<T>;

/// What may be received into.
template <class T>
concept deserializable = serializable<T> && !std::is_const_v<T>;

/// Marks an object for serialization in one call. It borrows the object.
template <serializable T>
class serialized {
 public:
  explicit serialized(T& object) : object_(std::addressof(object)) {}  ///< An object to send or to receive into.
  [[nodiscard]] T& get() const { return *object_; }                    ///< The object.

 private:
  T* object_;
};

/// A temporary can be sent.
template <serializable T>
serialized(const T&&) -> serialized<const T>;

namespace detail {

/// Packs the object where `contributes(root)`, and lets all ranks learn of a failure, a bad root or another type.
template <class T, class Contributes>
archive_bytes pack_together(const communicator& comm, const T& object, const call_options& options,
                            Contributes contributes) {
  archive_bytes bytes;
  agree(*state_of(comm), options.site, [&](signature& call) {
    call.element = &serialized_type<T>();
    if (options.root) call.root = to_size(checked_rank(value_of(*options.root), comm.size(), "root", options.site));
    if (contributes(call.root)) bytes = pack(comm, object, options.site);
  });
  return bytes;
}

template <class T>
std::vector<T> join_serialized(const communicator& comm, const T& object, const call_options& options) {
  const archive_bytes mine = pack_together(comm, object, options, [](std::size_t) { return true; });
  const auto [bytes, counts] = run<ragged_join_call>(comm, options, mine, returned<ragged<std::vector<char>>>{});
  std::vector<T> objects;
  objects.reserve(counts.size());
  for (std::span<const char> rest{bytes}; const std::size_t count : counts) {
    T next{};
    unpack(comm, rest.first(count), next);
    objects.push_back(std::move(next));
    rest = rest.subspan(count);
  }
  return objects;
}

}  // namespace detail

/// Sends an object as one message.
template <serializable T, destination Peer>
void send(const communicator& comm, serialized<T> object, Peer peer, tag label = tag{0},
          std::source_location where = std::source_location::current()) {
  coll::send(comm, detail::pack(comm, object.get(), {"send", where}), peer, label, where);
}

/// Replaces an object by one that was sent as `serialized`. The count of the status is 1, or 0 from `no_rank`.
/// @throws mismatch_error if the message holds anything else. It is consumed, and the object stays as it was.
template <deserializable T, source Peer = from<1>>
status recv(const communicator& comm, serialized<T> object, Peer peer = any_source, tag label = any_tag,
            std::source_location where = std::source_location::current()) {
  const auto [bytes, source, with] = coll::recv<char>(comm, peer, label, where);
  if (source == no_rank) return {};
  if (!detail::unpack(comm, bytes, object.get()))
    detail::call_site{"recv", where}.fail<mismatch_error>({"the message from rank ", source, " with tag ", with,
                                                           " is no serialized ", detail::serialized_type<T>().name});
  return {source, with, 1};
}

/// Replaces the object on every rank by the root's. Ranks agree on its type and the root.
/// @throws argument_error, mismatch_error on all ranks.
template <deserializable T>
void broadcast(const communicator& comm, serialized<T> object, root at,
               std::source_location where = std::source_location::current()) {
  const detail::call_options options{{"broadcast", where}, at};
  const auto is_root = [&](std::size_t rank) { return rank == detail::to_size(comm.rank()); };
  detail::archive_bytes bytes = detail::pack_together(comm, object.get(), options, is_root);
  std::size_t size = bytes.size();
  detail::run<detail::broadcast_call>(comm, options, size);
  bytes.resize(size);
  detail::run<detail::broadcast_call>(comm, options, bytes);
  if (detail::value_of(at) != comm.rank()) detail::unpack(comm, bytes, object.get());
}

/// On the root, all ranks' objects in rank order; elsewhere nothing.
template <serializable T>
  requires std::default_initializable<std::remove_const_t<T>>
[[nodiscard]] std::vector<std::remove_const_t<T>> gather(const communicator& comm, serialized<T> object, root at,
                                                         std::source_location where = std::source_location::current()) {
  return detail::join_serialized(comm, object.get(), {{"gather", where}, at});
}

/// All ranks' objects, in rank order.
template <serializable T>
  requires std::default_initializable<std::remove_const_t<T>>
[[nodiscard]] std::vector<std::remove_const_t<T>> allgather(
    const communicator& comm, serialized<T> object, std::source_location where = std::source_location::current()) {
  return detail::join_serialized(comm, object.get(), {{"allgather", where}});
}

}  // namespace coll
