// Eigen's vectors, matrices and blocks are read by their real layout.
#include <Eigen/Geometry>

#include "support/testing.hpp"

using testing::flat, testing::world;

namespace {
struct body {
  Eigen::Vector3d place;
  int id;
};
}  // namespace

static_assert(coll::writable_buffer<Eigen::VectorXd> && coll::writable_buffer<Eigen::Matrix3f> &&
              !coll::writable_buffer<const Eigen::MatrixXd> && !coll::in_place_buffer<Eigen::MatrixXd> &&
              !coll::buffer<decltype(Eigen::MatrixXd{} + Eigen::MatrixXd{})>);

TEST_CASE("a column-major matrix meets a row-major one index by index") {
  Eigen::MatrixXi columns{{1, 2, 3}, {4, 5, 6}};
  Eigen::Matrix<int, 2, 3, Eigen::RowMajor> rows = 10 * columns;
  const Eigen::MatrixXi sum = 11 * columns;
  if (world().rank() == 0) coll::allreduce(world(), columns);
  else coll::allreduce(world(), rows);
  CHECK((world().rank() == 0 ? columns == sum : rows == sum));
}

TEST_CASE("blocks, rows, diagonals and maps touch their own elements only") {
  Eigen::MatrixXi m{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
  coll::allreduce(world(), m.block(1, 1, 2, 2));
  coll::allreduce(world(), m.row(0));
  coll::allreduce(world(), m.diagonal());
  CHECK(m == Eigen::MatrixXi{{4, 4, 6}, {4, 20, 12}, {7, 16, 36}});
  CHECK(flat(coll::allgather(world(), m.topRows(2).transpose(), coll::axis{1})) ==
        std::vector{4, 4, 4, 4, 4, 20, 4, 20, 6, 12, 6, 12});
  Eigen::Vector2d v{1, 2};
  CHECK(coll::allgather(world(), v) == std::vector<double>{1, 2, 1, 2});
  std::vector<int> storage{1, 2, 3, 4, 5};
  coll::allreduce(world(), Eigen::Map<Eigen::VectorXi, 0, Eigen::InnerStride<2>>{storage.data(), 3});
  CHECK(storage == std::vector{2, 2, 6, 4, 10});
}

static_assert(coll::element<Eigen::Vector3d> && coll::element<Eigen::Array<int, 2, 3>> && coll::element<body> &&
              coll::element<Eigen::Quaterniond> && coll::element<Eigen::Isometry3f> &&
              !coll::element<Eigen::VectorXd> && !coll::element<Eigen::Map<Eigen::Vector3d>> &&
              !coll::element<Eigen::Map<Eigen::Quaternionf>> && !coll::element<Eigen::Ref<Eigen::Vector2d>> &&
              !coll::element<Eigen::Matrix<int*, 2, 1>>);
static_assert(!coll::reduction<std::multiplies<>, Eigen::Matrix2d> && coll::ndim_of<Eigen::Matrix2d> == 2 &&
              coll::resizable_buffer<Eigen::MatrixXi> &&
              !coll::resizable_buffer<Eigen::Matrix<int, 3, Eigen::Dynamic>>);

TEST_CASE("fixed-size types are elements, and reduce coefficient by coefficient") {
  const int r = world().rank();
  const std::vector<Eigen::Matrix2i> mine(3, Eigen::Matrix2i{{1, 2 + r}, {3 - r, 4}});
  const auto reduced = [&](auto op) {
    auto values = mine;
    coll::allreduce(world(), values, op);
    return values[2];
  };
  CHECK(reduced(std::plus<Eigen::Matrix2i>{}) == Eigen::Matrix2i{{2, 5}, {5, 8}});
  CHECK(reduced(coll::op::prod) == Eigen::Matrix2i{{1, 6}, {6, 16}});
  CHECK(reduced(coll::op::max) == Eigen::Matrix2i{{1, 3}, {3, 4}});
  CHECK(reduced([](const auto& a, const auto& b) { return a * b; }) == Eigen::Matrix2i{{5, 11}, {11, 25}});
  CHECK(coll::allreduce_value(world(), Eigen::Vector3d{1.0 * r, 2, 3}, coll::op::mean) == Eigen::Vector3d{0.5, 2, 3});
  CHECK(coll::allgather(world(), body{{1.0 * r, 0, 0}, r})[1].place.x() == 1);

  std::vector<Eigen::Vector2f> joined(2);
  coll::allgather(world(), Eigen::Vector2f{1.0F * float(r), 5}, joined);
  CHECK(joined[1] == Eigen::Vector2f{1, 5});
  const std::array counts{1, 1}, offsets{0, 2};
  CHECK(coll::allgatherv(world(), std::vector{Eigen::Vector2f{1, 2}}, coll::placed(counts, offsets)).data[1].isZero(0));
  const coll::dist_array<Eigen::Vector3i, 1> spread{world(), {5}};
  CHECK(coll::sum(spread) == Eigen::Vector3i::Zero());
}

TEST_CASE("ranks must store their matrix elements in one order") {
  const coll::communicator comm = testing::fresh({.checks = coll::checks::full});
  std::vector<Eigen::Matrix2i> columns(1);
  std::vector<Eigen::Matrix<int, 2, 2, Eigen::RowMajor>> rows(1);
  CHECK_FAILS(coll::mismatch_error, "element type",
              comm.rank() == 0 ? coll::allreduce(comm, columns) : coll::allreduce(comm, rows));
}

TEST_CASE("a matrix takes the root's shape") {
  const Eigen::MatrixXi wanted{{1, 2, 3}, {4, 5, 6}};
  Eigen::MatrixXi m = world().rank() == 1 ? wanted : Eigen::MatrixXi{};
  coll::broadcast(world(), coll::resized(m), coll::root{1});
  CHECK(m == wanted);
}
