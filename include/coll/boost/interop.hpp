// What a program has told Boost.MPI about its types and functors holds for coll too, and communicators go both ways.
#pragma once

#include "coll/comm/communicator.hpp"
#include "coll/data/op.hpp"
// After coll's own include of MPI, which leaves out the C++ bindings.
#include <boost/mpi/communicator.hpp>
#include <boost/mpi/datatype.hpp>
#include <boost/mpi/operations.hpp>

namespace coll {
namespace detail {

template <class T>
  requires(bool{boost::mpi::is_mpi_datatype<T>::value})
struct marked_as_element<T> : std::true_type {};

template <class T>
struct op_traits<boost::mpi::minimum<T>> : known_op<op_kind::min, T> {};
template <class T>
struct op_traits<boost::mpi::maximum<T>> : known_op<op_kind::max, T> {};
template <class T>
struct op_traits<boost::mpi::logical_xor<T>> : known_op<op_kind::logical_xor, T> {};
template <class T>
struct op_traits<boost::mpi::bitwise_and<T>> : known_op<op_kind::bit_and, T> {};
template <class T>
struct op_traits<boost::mpi::bitwise_or<T>> : known_op<op_kind::bit_or, T> {};
template <class T>
struct op_traits<boost::mpi::bitwise_xor<T>> : known_op<op_kind::bit_xor, T> {};

template <class Op, class T>
  requires(bool{boost::mpi::is_commutative<Op, T>::value})
struct is_commutative<Op, T> : std::true_type {};

struct keeping_communicator : boost::mpi::communicator {
  explicit keeping_communicator(const coll::communicator& comm) {
    comm_ptr.reset(new MPI_Comm{comm.native()}, [comm](const MPI_Comm* handle) { delete handle; });
  }
};

}  // namespace detail

/// Boost's view of `comm.native()`, which it keeps alive. It costs no message. Sends and receives of built-in types on
/// it match coll's. The other way needs nothing: Boost's converts to an `MPI_Comm`.
[[nodiscard]] inline boost::mpi::communicator to_boost(const communicator& comm) {
  return detail::keeping_communicator{comm};
}

}  // namespace coll
