// Elements, buffers, shapes and views.
#include <complex>
#include <deque>
#include <limits>
#include <list>
#include <optional>
#include <set>
#include <span>
#include <sstream>
#include <string_view>

#include "support/testing.hpp"

using coll::all, coll::argument_error, coll::dims, coll::dyn, coll::shape, coll::slice;
using testing::flat, testing::generated;

namespace {

enum class colour : std::uint16_t { red };
struct particle {
  double position[3];
  std::array<float, 2> spin;
  std::pair<int, colour> kind;
  std::complex<double> phase;
  bool alive = true;
};
struct cell {
  particle members[4];
  unsigned flags : 3;
};
struct marker {};
struct derived : marker, particle {
  int extra;
};
struct table {
  float values[60][50];
};
template <class Field>
struct holds {
  int before[3];
  Field field;
  double after;
};
template <class Field>
struct ends_with {
  particle first;
  Field field;
};
union either {
  int number;
  int* address;
};
class opaque {
 public:
  explicit opaque(int value) : value_(value) {}
  [[nodiscard]] int value() const { return value_; }

 private:
  int value_;
};
class approved : public opaque {
  using opaque::opaque;
};
struct reference_holder {
  const int& value;
};
struct every_other {
  std::vector<int> storage;
};
struct named_alike {
  int id;
  [[maybe_unused]] friend void describe(const named_alike&) {}
  [[maybe_unused]] friend void view_of(const named_alike&) {}
};
struct own_array {
  [[nodiscard]] int* data() { return items.data(); }
  [[nodiscard]] const int* data() const { return items.data(); }
  [[nodiscard]] std::size_t size() const { return items.size(); }
  std::vector<int> items;
};
struct strided_range {
  [[nodiscard]] int* data() const;
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::size_t stride(int) const;
};

template <class Field>
constexpr bool is_refused_anywhere = !coll::element<Field> && !coll::element<holds<Field>> &&
                                     !coll::element<ends_with<Field>> && !coll::element<holds<ends_with<Field[2]>>> &&
                                     !coll::element<std::array<Field, 2>> && !coll::element<std::pair<int, Field>>;

template <class... Arguments>
concept can_allreduce = requires(const coll::communicator& comm, Arguments&&... arguments) {
  coll::allreduce(comm, std::forward<Arguments>(arguments)...);
};

}  // namespace

template <>
inline constexpr bool coll::enable_element<approved> = true;

template <>
struct coll::buffer_traits<every_other> {
  static auto view(every_other& b) { return coll::subview(b.storage, slice{all, all, 2}); }
};

static_assert(coll::element<bool> && coll::element<std::byte> && coll::element<colour> && coll::element<const int> &&
              coll::element<long double> && coll::element<coll::bfloat16> && coll::element<int[2][3]>);
static_assert(coll::element<particle> && coll::element<cell> && coll::element<derived> && coll::element<table> &&
              coll::element<approved> && coll::element<holds<particle>>);
static_assert(is_refused_anywhere<int*> && is_refused_anywhere<void (*)()> && is_refused_anywhere<std::span<int>> &&
              is_refused_anywhere<std::string_view> && is_refused_anywhere<std::string> &&
              is_refused_anywhere<std::optional<int*>> && is_refused_anywhere<either> && is_refused_anywhere<opaque> &&
              is_refused_anywhere<int particle::*> && is_refused_anywhere<coll::view<int, dims<1>>>);
static_assert(!coll::element<marker> && !coll::element<coll::root> && !coll::element<coll::to<1>> &&
              !coll::element<slice> && !coll::element<reference_holder> && !coll::element<volatile int>);

static_assert(coll::writable_buffer<std::vector<particle>> && coll::writable_buffer<int (&)[2][3]> &&
              coll::writable_buffer<double&> && coll::writable_buffer<const std::span<int>> &&
              coll::writable_buffer<std::string> && coll::writable_buffer<every_other>);
static_assert(coll::buffer<const std::vector<int>&> && !coll::writable_buffer<const std::vector<int>&> &&
              !coll::writable_buffer<std::span<const int>> && !coll::writable_buffer<const coll::tensor<int, dims<1>>>);
static_assert(!coll::buffer<std::vector<bool>> && !coll::buffer<std::list<int>> && !coll::buffer<std::deque<int>> &&
              !coll::buffer<int*> && !coll::buffer<std::vector<std::vector<int>>> && !coll::buffer<strided_range>);

static_assert(coll::reduction<std::plus<>, std::complex<float>> &&
              coll::reduction<decltype(coll::op::bit_or), std::byte> &&
              coll::reduction<decltype(coll::op::min), std::pair<double, int>> &&
              coll::reduction<int (*)(int, int), int>);
static_assert(!coll::reduction<decltype(coll::op::mean), int> && !coll::reduction<std::bit_and<>, float> &&
              !coll::reduction<decltype(coll::op::max), std::complex<float>> &&
              !coll::reduction<std::plus<int>, float> && !coll::reduction<int (*)(int, int), double> &&
              !coll::reduction<std::less<>, int> && !coll::reduction<coll::op::sum_t, bool> &&
              !coll::reduction<coll::op::sum_t, particle> && !coll::reduction<coll::tensor<int, shape<2, 2>>, int>);

static_assert(can_allreduce<std::vector<int>&> && can_allreduce<std::span<int>> && can_allreduce<int, int&> &&
              !can_allreduce<std::vector<int>> && !can_allreduce<int> && !can_allreduce<const int&> &&
              !can_allreduce<std::vector<long>&, std::vector<int>&> && !can_allreduce<int&, coll::root> &&
              !can_allreduce<std::string&, std::vector<std::string>&> && !can_allreduce<int*&>);
static_assert(!can_allreduce<std::vector<int>&, std::vector<int>> && !can_allreduce<int&, int> &&
              can_allreduce<std::vector<int>&, std::span<int>> && can_allreduce<own_array&> &&
              !can_allreduce<own_array> && !can_allreduce<every_other> && !can_allreduce<coll::tensor<int, dims<1>>>);
static_assert(!std::constructible_from<coll::root, double> && !std::constructible_from<coll::tag, bool> &&
              !std::constructible_from<coll::to<1>, float> && !std::convertible_to<int, coll::axis> &&
              !std::constructible_from<dims<2>, int, double> && std::constructible_from<coll::root, std::size_t>);

TEST_CASE("mpi_datatype is the predefined type, or else one of the element's size that is made once") {
  CHECK(coll::mpi_datatype<float>() == MPI_FLOAT);
  CHECK(coll::mpi_datatype<const long long>() == MPI_LONG_LONG);
  CHECK(coll::mpi_datatype<bool>() == MPI_CXX_BOOL);
  CHECK(coll::mpi_datatype<std::byte>() == MPI_BYTE);
  CHECK(coll::mpi_datatype<colour>() == MPI_UNSIGNED_SHORT);
  CHECK(coll::mpi_datatype<std::complex<double>>() == MPI_CXX_DOUBLE_COMPLEX);
  const auto extent = [](MPI_Datatype type) {
    MPI_Aint lower = 0, length = 0;
    MPI_Type_get_extent(type, &lower, &length);
    return static_cast<std::size_t>(length);
  };
  CHECK(extent(coll::mpi_datatype<cell>()) == sizeof(cell));
  CHECK(extent(coll::mpi_datatype<std::array<double, 3>>()) == 24);
  CHECK(coll::mpi_datatype<cell>() == coll::mpi_datatype<const cell>());
}

TEST_CASE("a shape takes its dyn extents or all of them, and checks each") {
  CHECK(shape<32, dyn>{5} == shape<dyn, 5>{32, 5U});
  CHECK(dims<3>{2, 3, 4}.extent(-1) == 4);
  CHECK(shape<>{}.size() == 1);
  CHECK_FAILS(argument_error, "axis 1 cannot have extent -3", dims<2>(2, -3));
  CHECK_FAILS(argument_error, "the type says 32", shape<32, dyn>(31, 5));
  CHECK_FAILS(argument_error, "overflows", dims<2>(1LL << 40, 1LL << 40));
  CHECK_FAILS(argument_error, "overflows", coll::tensor<double, dims<1>>(1LL << 62));
  CHECK_FAILS(argument_error, "types.cpp", (void)dims<2>(2, 3).extent(2));
}

TEST_CASE("a tensor is zeroed, row-major, and a value") {
  coll::tensor<int, shape<2, dyn>> t{3};
  CHECK(flat(t) == std::vector<int>(6, 0));
  t(1, 2) = 7;
  auto copy = t;
  t(0, 1) = 1;
  CHECK(flat(copy) == std::vector{0, 0, 0, 0, 0, 7});
  CHECK(copy != t);
  const coll::view<const int, dims<2>> seen = t;
  CHECK(seen(0, 1) == 1);
  const auto moved = std::move(copy);
  CHECK(moved[5] == 7);
  CHECK(coll::tensor<bool, shape<>>{}() == false);
}

TEST_CASE("as_view, subview and transpose see the right elements") {
  auto values = generated(24, [](int i) { return i; });
  const auto table = coll::as_view(values, 4, 6);
  CHECK(flat(coll::subview(table, slice{1, 99, 2}, slice{-2, all})) == std::vector{10, 11, 22, 23});
  CHECK(flat(coll::subview(table, slice{all, all, -2}, 1)) == std::vector{19, 7});
  CHECK(flat(coll::subview(table, -1)) == std::vector{18, 19, 20, 21, 22, 23});
  CHECK(coll::subview(table, slice{3, 1}).empty());
  CHECK(coll::transpose(table)(5, 1) == 11);
  CHECK(coll::transpose(coll::as_view(values, 2, 3, 4), 1, -1, 0)(2, 3, 1) == 23);
  CHECK(coll::as_view(values, coll::column_major, 4, 6)(1, 2) == 9);
  CHECK(coll::as_view<shape<dyn, 12>>(values, 2)(1, 0) == 12);
  CHECK_FAILS(argument_error, "5 x 5 has 25 elements, but the buffer has 24", (void)coll::as_view(values, 5, 5));
  CHECK_FAILS(argument_error, "without gaps", (void)coll::as_view(coll::transpose(table), 24));
  CHECK_FAILS(argument_error, "step is 0", (void)coll::subview(table, slice{0, 1, 0}));
  CHECK_FAILS(argument_error, "out of range", (void)coll::subview(table, 4));
  CHECK_FAILS(argument_error, "types.cpp", (void)coll::subview(table, all, 6));
  CHECK_FAILS(argument_error, "given twice", (void)coll::transpose(table, 0, -2));
}

TEST_CASE("buffer_traits makes a type a buffer") {
  every_other mine{{1, 2, 3, 4, 5}};
  CHECK(coll::allgather(testing::world(), mine) == std::vector{1, 3, 5});
}

TEST_CASE("overlap is found exactly, whatever the strides") {
  testing::dice roll{1};
  auto ids = generated(6 * 7 * 5, [](int i) { return i; });
  const auto part = [&] {
    const auto cut = [&] { return slice{roll(-7, 7), roll(-7, 7), std::array{1, 1, 2, 3, -1, -2}[roll(0, 5)]}; };
    const slice first = cut(), second = cut(), third = cut();
    return coll::transpose(coll::subview(coll::as_view(ids, 6, 7, 5), first, second, third), 1, 2, 0);
  };
  int overlapping = 0;
  for (int trial = 0; trial != 20000; ++trial) {
    const auto a = part(), b = part();
    const auto in_a = flat(a), in_b = flat(b);
    const bool expected = std::find_first_of(in_a.begin(), in_a.end(), in_b.begin(), in_b.end()) != in_a.end();
    overlapping += expected;
    REQUIRE(coll::detail::overlap(coll::detail::describe(a), coll::detail::describe(b)) == expected);
  }
  CHECK(overlapping > 20);
}

TEST_CASE("an output is refused just if two of its elements share a byte") {
  testing::dice roll{2};
  std::vector<std::int32_t> memory(400);
  int repeating = 0;
  for (int trial = 0; trial != 5000; ++trial) {
    const coll::view<std::int32_t, coll::dims<3>> cells{
        &memory[200], coll::dims<3>{roll(1, 4), roll(1, 4), roll(1, 4)}, {roll(-20, 20), roll(-20, 20), roll(-9, 9)}};
    std::set<const std::int32_t*> places;
    for (const std::int32_t& cell : cells) places.insert(&cell);
    repeating += places.size() != cells.size();
    REQUIRE(coll::detail::repeats_elements(coll::detail::describe(cells)) == (places.size() != cells.size()));
  }
  CHECK((repeating > 500 && repeating < 4500));
}

TEST_CASE("a view is a range in row-major order of its indices") {
  auto values = generated(24, [](int i) { return i; });
  const auto turned =
      coll::transpose(coll::subview(coll::as_view(values, 2, 3, 4), all, slice{all, all, -2}, slice{1, 3}));
  static_assert(std::forward_iterator<decltype(turned.begin())>);
  CHECK(std::vector<int>(turned.begin(), turned.end()) == std::vector{9, 21, 1, 13, 10, 22, 2, 14});
  const auto none = coll::subview(turned, all, slice{1, 1});
  CHECK(none.begin() == none.end());
  for (int& value : coll::subview(turned, 0, 0, 0)) value = -1;
  CHECK(coll::subview(values, slice{1, all, 4})[2] == -1);
  CHECK((std::ostringstream{} << turned.shape()).str() == "2 x 2 x 2");
}

TEST_CASE("copy and to_tensor follow the indices, whatever the layouts") {
  auto values = generated(6, [](int i) { return i; });
  const auto turned = coll::transpose(coll::as_view(values, 2, 3));
  const auto copy = coll::to_tensor(turned);
  CHECK(copy.shape() == shape<3, 2>{});
  CHECK(flat(copy) == std::vector{0, 3, 1, 4, 2, 5});
  coll::tensor<int, dims<2>> padded{std::array{3, 3}};
  coll::copy(values, coll::subview(padded, all, slice{1, all}));
  CHECK(flat(padded) == std::vector{0, 0, 1, 0, 2, 3, 0, 4, 5});
  CHECK_FAILS(argument_error, "3 x 2, but the output 2 x 3", coll::copy(copy, coll::as_view(values, 2, 3)));
  CHECK_FAILS(argument_error, "shape 6, but the output 3 x 3", coll::copy(values, padded));
  CHECK_FAILS(argument_error, "overlap", coll::copy(turned, values));
}

TEST_CASE("a halo knows the interior of a field") {
  const coll::halo<int, 2> halo{coll::grid<2>{testing::world()},
                                {.interior = {1, 2}, .width = {2, 0}, .upper_width = {0, 1}}};
  auto values = generated(18, [](int i) { return i; });
  CHECK(flat(halo.interior(coll::as_view(values, 3, 3, 2))) == std::vector{12, 13, 14, 15});
  CHECK_FAILS(argument_error, "shape 3 x 6, but", (void)halo.interior(coll::as_view(values, 3, 6)));
}

TEST_CASE("an element's own functions may have the names of coll's") {
  const named_alike mine{7};
  CHECK(coll::allgather(testing::world(), mine).at(0).id == 7);
}

TEST_CASE("the identity of exscan must fit the elements") {
  const auto first_of = []<class T>(T element, auto identity) {
    coll::exscan(testing::world(), element, +identity, coll::op::max);
    return element;
  };
  using limits = std::numeric_limits<double>;
  CHECK(first_of(std::uint8_t{}, 255) == 255);
  CHECK(first_of(0.0F, 0.1) == 0.1F);
  CHECK(first_of(0.0F, -limits::infinity()) == -limits::infinity());
  CHECK_FAILS(argument_error, "identity does not fit the element type, uint8_t", first_of(std::uint8_t{}, 256));
  CHECK_FAILS(argument_error, "identity does not fit", first_of(0U, -1));
  CHECK_FAILS(argument_error, "identity does not fit", first_of(0, 1U << 31U));
  CHECK_FAILS(argument_error, "identity does not fit", first_of(0.0F, limits::lowest()));
}
