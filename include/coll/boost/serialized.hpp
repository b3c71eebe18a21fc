// Marks any object that Boost.Serialization knows for a call, and turns it into bytes and back.
#pragma once

#include <ranges>

#include "coll/comm/communicator.hpp"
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
  static constexpr element_type type{1, element_name<T>(), id, id, &mpi_datatype<char>, no_dtype};
  return type;
}

/// Appends an archive of the objects from `first` to `last`. The type's id comes first, because an archive reads past
/// its end if it is opened as another type.
template <class Iterator>
void pack(const communicator& comm, Iterator first, Iterator last, std::vector<char>& to, const call_site& site) {
  archive_bytes bytes;
  try {
    boost::mpi::packed_oarchive archive{comm.native(), bytes};
    const auto count = static_cast<std::uint64_t>(std::distance(first, last));
    archive << serialized_type<std::iter_value_t<Iterator>>().id << count;
    for (; first != last; ++first) archive << static_cast<const std::iter_value_t<Iterator>&>(*first);
  } catch (const std::exception& cause) {
    site.fail({"the object cannot be serialized: ", cause.what()});
  }
  if (bytes.size() > INT_MAX)
    site.fail({"the object takes ", bytes.size(), " bytes, but an archive holds less than 2 GiB"});
  to.insert(to.end(), bytes.begin(), bytes.end());
}

template <class T>
std::vector<char> pack(const communicator& comm, const T& object, const call_site& site) {
  std::vector<char> bytes;
  detail::pack(comm, std::addressof(object), std::addressof(object) + 1, bytes, site);
  return bytes;
}

/// Calls `load(archive, count)`, unless the bytes are not those of objects of type `T`. Returns whether it has.
template <class T, class Load>
bool open_archive(const communicator& comm, std::span<const char> bytes, Load load) {
  std::uint64_t id = 0;
  std::uint64_t count = 0;
  if (bytes.size() < sizeof id + sizeof count) return false;
  archive_bytes copy(bytes.begin(), bytes.end());
  boost::mpi::packed_iarchive archive{comm.native(), copy};
  archive >> id >> count;
  if (id == serialized_type<T>().id) load(archive, static_cast<std::size_t>(count));
  return id == serialized_type<T>().id;
}

template <class T>
bool unpack(const communicator& comm, std::span<const char> bytes, T& object) {
  return open_archive<T>(comm, bytes, [&](auto& archive, std::size_t) { archive >> object; });
}

/// Appends the objects of one archive, and returns how many they are.
template <class T>
std::size_t unpack_onto(const communicator& comm, std::span<const char> bytes, std::vector<T>& objects) {
  const std::size_t before = objects.size();
  open_archive<T>(comm, bytes, [&](auto& archive, std::size_t count) {
    // Objects that share a pointer's target find each other by address, so none moves while they are loaded.
    const auto loaded = std::make_unique<T[]>(count);
    for (std::size_t i = 0; i != count; ++i) archive >> loaded[i];
    objects.insert(objects.end(), std::make_move_iterator(loaded.get()), std::make_move_iterator(loaded.get() + count));
  });
  return objects.size() - before;
}

}  // namespace detail

/// What may be serialized. Boost itself tells whether it knows how.
template <class T>
concept serializable = std::is_object_v<T> && !std::is_pointer_v<T>;

/// What may be received into.
template <class T>
concept deserializable = serializable<T> && !std::is_const_v<T>;

/// What a call can make anew, to load it.
template <class T>
concept returnable_object = serializable<T> && std::default_initializable<std::remove_const_t<T>>;

/// A container of such.
template <class T>
concept object_range =
    serializable<T> && std::ranges::random_access_range<T&> && returnable_object<std::ranges::range_value_t<T&>>;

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

}  // namespace coll
