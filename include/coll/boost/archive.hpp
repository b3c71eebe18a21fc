// Turns objects into bytes and back, with Boost.MPI's archives.
#pragma once

#include <climits>
#include <span>

#include "coll/comm/communicator.hpp"
// After coll's own include of MPI, which leaves out the C++ bindings.
#include <boost/mpi/packed_iarchive.hpp>
#include <boost/mpi/packed_oarchive.hpp>

namespace coll::detail {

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

}  // namespace coll::detail
