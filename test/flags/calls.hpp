// Reductions whose results careless floating-point flags would change.
#pragma once

#include <coll/coll.hpp>
#include <complex>

/// `File` makes each file instantiate coll's templates for itself. The linker then keeps one copy of those.
template <int File>
struct calls {
  template <class T, class Op>
  static std::vector<T> reduced(const coll::communicator& comm, std::vector<T> values, Op op) {
    coll::allreduce(comm, values, op);
    return values;
  }

  static auto extremes(const coll::communicator& comm, const std::vector<float>& x, const std::vector<long double>& y,
                       const std::vector<std::pair<double, int>>& z) {
    return std::tuple{reduced(comm, x, coll::op::max), reduced(comm, y, coll::op::min),
                      reduced(comm, z, coll::op::minloc)};
  }

  static auto arithmetic(const coll::communicator& comm, const std::vector<float>& x, const std::vector<long double>& y,
                         const std::vector<std::complex<double>>& z) {
    return std::tuple{reduced(comm, x, coll::op::mean), reduced(comm, y, coll::op::mean),
                      reduced(comm, z, coll::op::prod)};
  }

  static double exact_sum(const coll::communicator& comm, std::vector<double> part) {
    return coll::sum(coll::from_locals(comm, part), coll::reproducible);
  }

  static std::vector<double> spaced(const coll::communicator& comm, double start, double stop, double step) {
    const auto all = coll::allgather(coll::arange<double>(comm, start, stop, step));
    return {all.begin(), all.end()};
  }
};
