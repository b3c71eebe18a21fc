// k-means, as a template over coll's concepts: the points may be any matrix of real numbers, in any layout.
// The centers must match those of a run on one rank, and those that the points were drawn around.
#include <algorithm>
#include <array>
#include <cmath>
#include <coll/coll.hpp>
#include <concepts>
#include <cstdio>
#include <limits>
#include <utility>
#include <vector>

namespace {

template <class T>
using matrix = coll::tensor<T, coll::dims<2>>;

/// One point in each row: a tensor, a view, an mdspan, an Eigen matrix.
template <class B>
concept point_matrix = coll::buffer<B> && coll::ndim_of<B> == 2 && std::floating_point<coll::element_of<B>>;

template <class Point, class T>
std::size_t nearest(const Point& point, const matrix<T>& centers) {
  std::pair best{std::numeric_limits<T>::infinity(), std::size_t{0}};
  for (std::size_t c = 0; c != centers.extent(0); ++c) {
    T distance = 0;
    for (std::size_t j = 0; j != point.size(); ++j) distance += (point(j) - centers(c, j)) * (point(j) - centers(c, j));
    best = std::min(best, {distance, c});
  }
  return best.second;
}

/// Moves the centers until no point changes sides. Each rank passes its own points, and the same centers.
template <point_matrix Points, class T = coll::element_of<Points>>
matrix<T> kmeans(const coll::communicator& comm, const Points& points, matrix<T> centers) {
  const auto x = coll::as_view(points);
  const std::size_t k = centers.extent(0);
  std::vector<std::size_t> labels(x.extent(0), k);
  for (bool has_changed = true; has_changed;) {
    matrix<T> sums{centers.shape()};
    std::vector<std::size_t> counts(k);
    has_changed = false;
    for (std::size_t i = 0; i != x.extent(0); ++i) {
      const std::size_t c = nearest(coll::subview(x, i), centers);
      has_changed |= std::exchange(labels[i], c) != c;
      ++counts[c];
      for (std::size_t j = 0; j != x.extent(1); ++j) sums(c, j) += x(i, j);
    }
    coll::allreduce(comm, sums);
    coll::allreduce(comm, counts);
    coll::allreduce(comm, has_changed, coll::op::logical_or);
    for (std::size_t c = 0; c != k; ++c)
      for (std::size_t j = 0; counts[c] != 0 && j != x.extent(1); ++j)
        centers(c, j) = sums(c, j) / static_cast<T>(counts[c]);
  }
  return centers;
}

double distance(const matrix<double>& a, const matrix<double>& b) {
  double largest = 0;
  for (std::size_t i = 0; i != a.size(); ++i) largest = coll::op::max(largest, std::abs(a[i] - b[i]));
  return largest;
}

}  // namespace

int main(int argc, char** argv) {
  const coll::environment env{argc, argv};
  const coll::communicator comm = env.world();

  // Clouds around four corners of a tetrahedron. The first four points are the first guess.
  constexpr std::size_t count = 4001;
  matrix<double> corners{4, 3};
  for (std::size_t j = 0; j != 3; ++j) corners(j, j) = 3;
  matrix<double> points{count, 3};
  for (std::size_t i = 0; i != points.size(); ++i)
    points[i] = corners[i % corners.size()] + std::sin(static_cast<double>(i * i));
  const matrix<double> guess = coll::to_tensor(coll::subview(points, coll::slice{0, 4}));

  // Every p-th row is a strided view, so nothing is copied.
  const auto mine = coll::subview(points, coll::slice{comm.rank(), coll::all, comm.size()});
  const matrix<double> centers = kmeans(comm, mine, guess);

  const double from_serial = distance(centers, kmeans(env.self(), points, guess));
  const double from_corners = distance(centers, corners);
  if (comm.rank() == 0)
    std::printf("the centers at %d ranks are within %.1e of those at one, and %.2f of the true ones\n", comm.size(),
                from_serial, from_corners);
  return from_serial < 1e-12 && from_corners < 0.1 ? 0 : 1;
}
