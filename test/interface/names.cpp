// Every public name of <coll/coll.hpp>, with its arguments and its result. A line here changes only in a major version.
#include <array>
#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <ostream>
#include <string>
#include <tuple>

#include "pins.hpp"

using namespace std::chrono_literals;
using namespace pins;
using std::size_t;

static_assert(COLL_VERSION / 100 % 100 == COLL_VERSION_MINOR);
static_assert(std::array{COLL_VERSION_MAJOR, COLL_VERSION_MINOR, COLL_VERSION_PATCH} == std::array{PACKAGE_VERSION});

namespace {

class opaque {
  [[maybe_unused]] int hidden_;
};
struct image {
  floats pixels;
};

}  // namespace

template <>
inline constexpr bool coll::enable_element<opaque> = true;
template <>
struct coll::buffer_traits<image> {
  [[maybe_unused]] static auto view(image& picture) { return coll::as_view(picture.pixels, 2, 3); }
};

// Errors

template <class... Errors>
constexpr bool are_errors = (std::derived_from<Errors, coll::error> && ...);
static_assert(
    std::derived_from<coll::error, std::runtime_error> &&
    are_errors<coll::argument_error, coll::mismatch_error, coll::timeout_error, coll::mpi_error, coll::device_error>);
GIVES((coll::mpi_error{"text", 1}.code()), int);

// Roles and integers

static_assert(coll::integer<unsigned char> && !coll::integer<bool> && !coll::integer<double>);
static_assert(coll::root{1U}.value() == 1 && coll::tag{2L}.value() == 2 && coll::axis{-1}.value() == -1 &&
              coll::split_axis{0}.value() == 0 && coll::join_axis{1}.value() == 1);
GIVES((coll::to{1, coll::no_rank}), coll::to<2>);
GIVES((coll::from{}), coll::from<0>);
GIVES((coll::axes{0, -1}), coll::axes<2>);
GIVES((coll::no_rank), const coll::no_rank_t&);
GIVES((coll::any_source), const coll::from<1>&);
GIVES((coll::any_tag), const coll::tag&);
static_assert(coll::rank_value<coll::no_rank_t> && std::convertible_to<coll::no_rank_t, int>);
static_assert(coll::destination<coll::to<1>> && coll::destination<coll::no_rank_t> && !coll::destination<int>);
static_assert(coll::source<coll::from<1>> && coll::source<coll::no_rank_t> && !coll::source<coll::to<1>>);
static_assert(coll::located_integer{3}.where().line() == __LINE__ && coll::loose_integer{3U} == 3);
static_assert(coll::per_axis<2>{1, 2U}[1] == 2 && coll::per_axis<1>{coll::shape<4>{}}.values()[0] == 4);
GIVES((*coll::optional_per_axis<2>{1, 2}), coll::per_axis<2>&&);
static_assert(coll::integer_range<std::list<short>> && coll::count_list<int[3]> && !coll::count_list<floats>);
static_assert(std::convertible_to<std::list<short>, coll::index_list> &&
              std::derived_from<coll::index_list, std::vector<std::int64_t>>);

// Elements and reductions

static_assert(coll::element<coll::bfloat16> && coll::element<opaque> && !coll::element<int*>);
static_assert(coll::storable_element<float> && !coll::storable_element<const float> && coll::bfloat16{1.5} == 1.5F);
GIVES((coll::mpi_datatype<opaque>()), MPI_Datatype);
GIVES((std::tuple{coll::op::sum, coll::op::prod, coll::op::min, coll::op::max, coll::op::mean}),
      std::tuple<coll::op::sum_t, coll::op::prod_t, coll::op::min_t, coll::op::max_t, coll::op::mean_t>);
GIVES((std::tuple{coll::op::logical_and, coll::op::logical_or, coll::op::logical_xor}),
      std::tuple<coll::op::logical_and_t, coll::op::logical_or_t, coll::op::logical_xor_t>);
GIVES((std::tuple{coll::op::bit_and, coll::op::bit_or, coll::op::bit_xor}),
      std::tuple<coll::op::bit_and_t, coll::op::bit_or_t, coll::op::bit_xor_t>);
static_assert(coll::op::max(1, 2) == 2 && coll::op::commutative{std::plus{}}(1, 2) == 3);
static_assert(coll::reduction<int (*)(int, int), int> && !coll::reduction<coll::op::sum_t, bool>);
static_assert(coll::reduction_for<coll::op::mean_t, floats> && !coll::pairwise_reduction<coll::op::mean_t, float>);
static_assert(coll::identity_for<int, floats> && !coll::identity_for<float, std::vector<int>>);

// Buffers

static_assert(coll::buffer<const floats&> && coll::buffer<image> && !coll::buffer<std::list<float>>);
static_assert(coll::writable_buffer<floats> && !coll::writable_buffer<const floats&> && coll::buffer_of<floats, float>);
static_assert(coll::in_place_buffer<floats&> && coll::in_place_buffer<view<2>> && !coll::in_place_buffer<floats>);
static_assert(coll::viewable_buffer<const floats&> && !coll::viewable_buffer<floats> && coll::returnable_buffer<int>);
static_assert(coll::output_for<floats&, float> && !coll::output_for<floats, float> && !coll::output_for<int&, float>);
static_assert(coll::request_output_for<floats, float> && !coll::request_output_for<const floats&, float>);
static_assert(coll::memory_space<coll::host_memory> && coll::ndim_of<float> == 0 && coll::ndim_of<image&> == 2);
IS(coll::element_of<const floats&>, float);
IS(coll::shape_of<int (&)[2][3]>, coll::shape<2, 3>);
IS(coll::space_of<floats>, coll::host_memory);
IS(coll::view_for<const floats&>, coll::view<const float, coll::dims<1>, coll::host_memory>);
IS(coll::vector_for<tensor<2>&>, floats);
IS(coll::vector_for<bool>, coll::tensor<bool, coll::dims<1>>);
IS(coll::tensor_for<float>, tensor<1>);
IS(coll::result_for<std::span<const float>>, floats);
IS(coll::result_for<view<1>>, tensor<1>);
IS(coll::request_for<floats&>, coll::request<>);
IS(coll::request_for<floats>, coll::request<floats>);

static_assert(coll::buffer_range<std::vector<floats>&> && !coll::buffer_range<std::vector<floats>>);
GIVES((coll::each(lvalue<std::vector<floats>>())), coll::buffer_list<float>);
GIVES((coll::each(v, t)), coll::buffer_list<float>);
static_assert(std::same_as<coll::buffer_list<float>::value_type, float>);
GIVES((lvalue<coll::buffer_list<float>>().add(v), lvalue<coll::buffer_list<float>>().reserve(2)), void);

using shared = coll::shared_buffer<float>;
extern shared weights;
IS(shared::value_type, float);
static_assert(std::movable<shared> && !std::copyable<shared> && std::default_initializable<shared>);
static_assert(coll::in_place_buffer<shared&> && !coll::in_place_buffer<shared>);
GIVES((shared{comm, 3U}[0]), float&);
GIVES((std::tuple{weights.data(), weights.begin(), weights.end(), weights.size(), weights.empty(),
                  weights.is_shared()}),
      std::tuple<float*, float*, float*, size_t, bool, bool>);
GIVES((coll::iallreduce(comm, temporary<shared>())), coll::request<shared>);

// Shapes, views and tensors

using wide = coll::shape<4, coll::dyn>;
static_assert(coll::any_shape<wide> && wide::ndim == 2 && wide::ndim_dynamic == 1 && wide::static_extents[0] == 4);
static_assert(wide{5} == coll::dims<2>{std::array{4, 5}} && wide{4, 5}.extent(-1) == 5 && wide{5}.size() == 20);
static_assert(coll::max_axes >= 8);
GIVES((wide{}.extents()), const std::array<size_t, 2>&);
GIVES((lvalue<std::ostream>() << wide{}), std::ostream&);

IS(std::tuple<tensor<2>::value_type, tensor<2>::shape_type, tensor<2>::space_type>,
   std::tuple<float, coll::dims<2>, coll::host_memory>);
static_assert(std::regular<tensor<2>> && std::constructible_from<tensor<2>, int, size_t> &&
              std::constructible_from<tensor<2>, coll::dims<2>> &&
              std::constructible_from<tensor<2>, std::array<int, 2>> &&
              std::constructible_from<tensor<2>, tensor<1>, coll::dims<2>> && std::convertible_to<tensor<2>&, view<2>>);
GIVES((std::forward_as_tuple(t(0, 1), t[1], t.shape())), std::tuple<float&, float&, const coll::dims<2>&>);
GIVES((std::tuple{t.data(), t.begin(), t.end(), t.size(), t.extent(0), t.empty()}),
      std::tuple<float*, float*, float*, size_t, size_t, bool>);

using line = coll::view<const float, coll::dims<1>>;
extern line seen;
IS(std::tuple<line::element_type, line::value_type, line::shape_type, line::space_type, line::strides_type>,
   std::tuple<const float, float, coll::dims<1>, coll::host_memory, std::array<std::ptrdiff_t, 1>>);
static_assert(std::semiregular<line> && std::forward_iterator<line::iterator> && std::convertible_to<view<1>, line>);
GIVES((line{v.data(), coll::dims<1>{2}} = line{v.data(), coll::dims<1>{2}, {-1}}), line&);
GIVES((std::forward_as_tuple(seen(0), seen[0], seen.shape(), seen.strides())),
      std::tuple<const float&, const float&, const coll::dims<1>&, const line::strides_type&>);
GIVES((std::tuple{seen.data(), seen.begin(), seen.end(), seen.size(), seen.extent(0), seen.empty(), seen.space()}),
      std::tuple<const float*, line::iterator, line::iterator, size_t, size_t, bool, coll::host_memory>);

GIVES((coll::as_view(t)), view<2>);
GIVES((coll::as_view(v, 2, 3U, 4L)), view<3>);
GIVES((coll::as_view(v, wide{5})), coll::view<float, wide>);
GIVES((coll::as_view<wide>(v, 5)), coll::view<float, wide>);
GIVES((coll::as_view<coll::shape<6>>(v)), coll::view<float, coll::shape<6>>);
GIVES((coll::as_view(v, coll::column_major, 2, 3)), view<2>);
GIVES((coll::column_major), const coll::column_major_t&);
GIVES((coll::transpose(t)), view<2>);
GIVES((coll::transpose(t, 1, 0)), view<2>);
GIVES((coll::subview(t, coll::slice{1, coll::all, 2})), view<2>);
GIVES((coll::subview(t, 1)), view<1>);
GIVES((coll::subview(coll::as_view<wide>(v), coll::all, -1)), coll::view<float, coll::shape<4>>);
static_assert(coll::selector<coll::slice> && coll::slice_end<coll::all_t> && !coll::slice_end<coll::slice>);
static_assert(coll::located_slice{coll::all}.where().line() == __LINE__);
GIVES((coll::copy(v, t)), void);
GIVES((coll::to_tensor(seen)), tensor<1>);

// Starting

extern coll::environment env;
GIVES((coll::environment{lvalue<int>(), lvalue<char**>(), {.threads = coll::threads::multiple}}), coll::environment);
GIVES((coll::environment{coll::environment_options{}}), coll::environment);
static_assert(coll::threads::single < coll::threads::funneled && coll::threads::funneled < coll::threads::serialized);
GIVES((std::tuple{env.world(), env.self(), comm.split(0), comm.split(0U, 1L), comm.split_by_node()}),
      std::tuple<coll::communicator, coll::communicator, coll::communicator, coll::communicator, coll::communicator>);
GIVES((coll::communicator{
          MPI_COMM_WORLD,
          {.checks = coll::checks::full, .transport = coll::transport::mpi, .timeout = 30s, .ranks_per_node = 2}}),
      coll::communicator);
GIVES((comm.options() = {coll::checks::standard, coll::transport::automatic, coll::no_timeout}),
      coll::communicator_options&);
GIVES((std::tuple{comm.rank(), comm.size(), comm.node_rank(), comm.native(), comm.uses_shared_memory()}),
      std::tuple<int, int, int, MPI_Comm, bool>);
GIVES((comm.describe()), std::string);
static_assert(std::copyable<coll::communicator> && std::equality_comparable<coll::communicator>);

// Requests

extern coll::request<floats> pending;
GIVES((std::tuple{pending.test(), pending.wait()}), std::tuple<bool, floats>);
static_assert(std::movable<coll::request<>> && !std::copyable<coll::request<>> &&
              std::convertible_to<coll::request<floats>, coll::request<void>>);
static_assert(coll::any_request<coll::request<>> && coll::request_range<std::list<coll::request<int>>>);
GIVES((coll::wait_all(pending, coll::ibarrier(comm))), void);
GIVES((coll::wait_all(lvalue<std::vector<coll::request<>>>())), void);
GIVES((coll::wait_any(lvalue<std::vector<coll::request<>>>())), size_t);

// Point to point. Structured bindings rely on the order of members, and so do designated initializers.

static_assert(coll::status{.source = 1, .tag = 2, .count = size_t{3}}.count == 3);
static_assert(coll::message<int>{.data = 1, .source = 2, .tag = 3}.tag == 3);
static_assert(coll::received<int>{.data = 1, .source = 2, .tag = 3, .count = size_t{4}}.count == 4);
static_assert(sizeof(coll::message<int>) == 3 * sizeof(int) &&
              sizeof(coll::status) == 2 * sizeof(int) + sizeof(size_t));

constexpr coll::to right{1};
constexpr coll::from left{0};
constexpr coll::tag label{7};
BOTH_GIVE(coll::send, coll::isend, (comm, v, right), void);
BOTH_GIVE(coll::send, coll::isend, (comm, t, coll::no_rank, label), void);
BOTH_GIVE(coll::recv, coll::irecv, (comm, v), coll::status);
BOTH_GIVE(coll::recv, coll::irecv, (comm, v, left, label), coll::status);
GIVES((coll::isend(comm, temporary<floats>(), right)), coll::request<floats>);
GIVES((coll::irecv(comm, temporary<floats>(), left)), coll::request<coll::received<floats>>);
GIVES((coll::recv<float>(comm, left, label)), coll::message<floats>);
GIVES((coll::send_tensor(comm, t, right, label)), void);
GIVES((coll::recv_tensor<float, 3>(comm, left, label)), coll::message<tensor<3>>);
GIVES((coll::sendrecv(comm, v, right, t, left)), coll::status);
GIVES((coll::sendrecv(comm, v, right, t, left, label)), coll::status);
GIVES((coll::sendrecv(comm, v, right, t, left, label, coll::any_tag)), coll::status);
GIVES((coll::probe<float>(comm, left, label)), coll::status);
GIVES((coll::try_probe<float>(comm)), std::optional<coll::status>);

// Collectives

constexpr coll::root first{0};
constexpr coll::axis last{-1};
constexpr coll::split_axis split{0};
constexpr coll::join_axis join{1};
constexpr coll::op::max_t op;
using parts = coll::ragged<floats>;
GIVES((parts{.data = v, .counts = std::vector<size_t>{}}), parts);

BOTH_GIVE(coll::barrier, coll::ibarrier, (comm), void);
BOTH_GIVE(coll::broadcast, coll::ibroadcast, (comm, v, first), void);
BOTH_GIVE(coll::broadcast, coll::ibroadcast, (comm, coll::each(v, t), first), void);
BOTH_GIVE(coll::allreduce, coll::iallreduce, (comm, v), void);
BOTH_GIVE(coll::allreduce, coll::iallreduce, (comm, v, op), void);
BOTH_GIVE(coll::allreduce, coll::iallreduce, (comm, v, t, op), void);
BOTH_GIVE(coll::allreduce, coll::iallreduce, (comm, coll::each(v, t), op), void);
GIVES((coll::iallreduce(comm, temporary<floats>())), coll::request<floats>);
GIVES((coll::iallreduce(comm, v, temporary<tensor<2>>())), coll::request<tensor<2>>);
GIVES((coll::allreduce_value(comm, 1.0, op)), double);
BOTH_GIVE(coll::reduce, coll::ireduce, (comm, v, first, op), void);
BOTH_GIVE(coll::reduce, coll::ireduce, (comm, v, t, first, op), void);
BOTH_GIVE(coll::scan, coll::iscan, (comm, v, op), void);
BOTH_GIVE(coll::scan, coll::iscan, (comm, v, t, op), void);
BOTH_GIVE(coll::exscan, coll::iexscan, (comm, v, 0, op), void);
BOTH_GIVE(coll::exscan, coll::iexscan, (comm, v, t, 0, op), void);

BOTH_GIVE(coll::allgather, coll::iallgather, (comm, v), floats);
BOTH_GIVE(coll::allgather, coll::iallgather, (comm, t), tensor<2>);
BOTH_GIVE(coll::allgather, coll::iallgather, (comm, v, last), tensor<1>);
BOTH_GIVE(coll::allgather, coll::iallgather, (comm, v, t), void);
BOTH_GIVE(coll::allgather, coll::iallgather, (comm, t, t, last), void);
BOTH_GIVE(coll::gather, coll::igather, (comm, v, first), floats);
BOTH_GIVE(coll::gather, coll::igather, (comm, t, first, last), tensor<2>);
BOTH_GIVE(coll::gather, coll::igather, (comm, v, t, first), void);
BOTH_GIVE(coll::gather, coll::igather, (comm, t, t, first, last), void);
BOTH_GIVE(coll::scatter, coll::iscatter, (comm, v, first), floats);
BOTH_GIVE(coll::scatter, coll::iscatter, (comm, t, first, last), tensor<2>);
BOTH_GIVE(coll::scatter, coll::iscatter, (comm, v, t, first), void);
BOTH_GIVE(coll::scatter, coll::iscatter, (comm, t, t, first, last), void);
BOTH_GIVE(coll::reduce_scatter, coll::ireduce_scatter, (comm, v, op), floats);
BOTH_GIVE(coll::reduce_scatter, coll::ireduce_scatter, (comm, t, last, op), tensor<2>);
BOTH_GIVE(coll::reduce_scatter, coll::ireduce_scatter, (comm, v, t, op), void);
BOTH_GIVE(coll::reduce_scatter, coll::ireduce_scatter, (comm, t, t, last, op), void);
BOTH_GIVE(coll::alltoall, coll::ialltoall, (comm, v), floats);
BOTH_GIVE(coll::alltoall, coll::ialltoall, (comm, t, split, join), tensor<2>);
BOTH_GIVE(coll::alltoall, coll::ialltoall, (comm, v, t), void);
BOTH_GIVE(coll::alltoall, coll::ialltoall, (comm, t, t, split, join), void);

BOTH_GIVE(coll::allgatherv, coll::iallgatherv, (comm, v), parts);
BOTH_GIVE(coll::allgatherv, coll::iallgatherv, (comm, v, counts), parts);
BOTH_GIVE(coll::allgatherv, coll::iallgatherv, (comm, v, t, counts), void);
BOTH_GIVE(coll::gatherv, coll::igatherv, (comm, v, first), parts);
BOTH_GIVE(coll::gatherv, coll::igatherv, (comm, v, counts, first), parts);
BOTH_GIVE(coll::gatherv, coll::igatherv, (comm, v, t, counts, first), void);
BOTH_GIVE(coll::scatterv, coll::iscatterv, (comm, v, counts, first), parts);
BOTH_GIVE(coll::scatterv, coll::iscatterv, (comm, v, t, counts, first), void);
BOTH_GIVE(coll::alltoallv, coll::ialltoallv, (comm, v, counts), parts);
BOTH_GIVE(coll::alltoallv, coll::ialltoallv, (comm, v, counts, counts), parts);
BOTH_GIVE(coll::alltoallv, coll::ialltoallv, (comm, v, t, counts, counts), void);

using by_rank = std::map<int, floats>;
static_assert(coll::addressed_buffers<by_rank> && coll::parcel<int>{.source = 1, .data = 2}.data == 2);
IS(coll::parcel_for<by_rank>, coll::parcel<floats>);
BOTH_GIVE(coll::sparse_alltoall, coll::isparse_alltoall, (comm, lvalue<by_rank>()), std::vector<coll::parcel<floats>>);

// Exchanges

using sent = coll::sends<wide>;
using awaited = coll::receives<coll::dims<1>>;
using plan = coll::neighbor_exchange<float, sent, awaited>;
extern const plan neighbors;
static_assert(coll::send_list<sent> && coll::receive_list<awaited> && coll::fitting_buffers<sent, float, tensor<2>&>);
GIVES((plan{comm, right, left, coll::sends{wide{5}}, coll::receives{coll::dims<1>{3}}}), plan);
static_assert(std::constructible_from<coll::neighbor_exchange<float, sent, coll::receives<>>, coll::communicator,
                                      coll::to<1>, coll::from<0>, sent> &&
              std::constructible_from<coll::neighbor_exchange<float, coll::sends<>, awaited>, coll::communicator,
                                      coll::to<0>, coll::from<1>, awaited> &&
              std::constructible_from<coll::neighbor_exchange<float, coll::sends<>, coll::receives<>>,
                                      coll::communicator, coll::to<0>, coll::from<0>>);
IS(plan::outputs<tensor<2>&>, std::tuple<tensor<1>>);
BOTH_GIVE(neighbors, neighbors.start, (t), std::tuple<tensor<1>>);
BOTH_GIVE(neighbors.into, neighbors.start_into, (std::tie(t), std::tie(v)), void);
GIVES((neighbors.adjoint()), coll::neighbor_exchange<float, coll::sends<coll::dims<1>>, coll::receives<wide>>);

using place = std::array<int, 2>;
extern const coll::grid<2> ranks;
static_assert(coll::grid_axes<1> && !coll::grid_axes<0>);
GIVES((coll::grid<2>{comm, coll::grid_options<2>{.dims = {0, 2U}, .periodic = {true, false}}}), coll::grid<2>);
GIVES((ranks.comm()), const coll::communicator&);
GIVES((std::tuple{ranks.dims(), ranks.coords(), ranks.coords(1), ranks.periodic()}),
      std::tuple<place, place, place, std::array<bool, 2>>);
GIVES((std::tuple{ranks.rank_at({0, 1}), ranks.neighbor({0, -1}), ranks.neighbor(last, 1)}), std::tuple<int, int, int>);
GIVES((std::array{ranks.along(last), ranks.row(), ranks.column()}), std::array<coll::communicator, 3>);
GIVES((std::array{ranks.block({8, 8}), ranks.block({8, 8}, 1)}), std::array<coll::index_block<2>, 2>);
static_assert(coll::index_block<1>{.start = {size_t{1}}, .extents = {size_t{2}}} != coll::index_block<1>{});

extern const coll::field_exchange<float, 2>& either;
static_assert(coll::field_of<tensor<3>&, float, 2> && !coll::field_of<floats&, float, 2> &&
              coll::fields_of<float, 1, floats&, coll::buffer_list<float>>);
BOTH_GIVE(either.exchange, either.start, (t, t), void);
BOTH_GIVE(either.accumulate, either.start_accumulate, (t, t), void);

extern const coll::halo<float, 2> ghosts;
static_assert(std::derived_from<coll::halo<float, 2>, coll::field_exchange<float, 2>>);
GIVES((coll::halo<float, 2>{
          ranks, coll::halo_options<2>{.interior = {8, 8U}, .width = {1, 1}, .upper_width = {2, 0}, .corners = true}}),
      coll::halo<float, 2>);
GIVES((ghosts.shape()), const coll::dims<2>&);
GIVES((ghosts.interior(t)), view<2>);

extern const coll::graph_exchange<float> mesh;
static_assert(std::derived_from<coll::graph_exchange<float>, coll::field_exchange<float, 1>>);
GIVES((coll::graph_exchange<float>{comm, coll::graph_options{.sends = {coll::link{.peer = 1U, .indices = {0, 3L}}},
                                                             .receives = {{coll::no_rank, counts}},
                                                             .size = size_t{4}}}),
      coll::graph_exchange<float>);
BOTH_GIVE(mesh.combine, mesh.start_combine, (op, v, t), void);

GIVES((coll::halo<float, 2>{ranks, {.interior = 8, .width = 2U, .upper_width = 1L, .overlap = {true, false}}}),
      coll::halo<float, 2>);
GIVES((coll::halo_options<2>{.interior = 8, .overlap = {true}}.overlap[1]), bool&);
GIVES((coll::flag_per_axis<2>{std::array{true, false}}), coll::flag_per_axis<2>);
GIVES((ghosts.core()), coll::index_block<2>);
GIVES((ghosts.rim()), std::vector<coll::index_block<2>>);
BOTH_GIVE(ghosts.allreduce, ghosts.start_allreduce, (op, t, t), void);
BOTH_GIVE(mesh.allreduce, mesh.start_allreduce, (coll::op::mean, v), void);

using group = coll::exchange_group<coll::halo<float, 2>, coll::graph_exchange<float>>;
extern const group together;
static_assert(coll::halo_or_mesh<coll::halo<int, 1>> && !coll::halo_or_mesh<plan> &&
              coll::field_for<floats&, coll::graph_exchange<float>>);
GIVES((coll::exchange_group{ghosts, mesh}), group);
BOTH_GIVE(together.exchange, together.start, (t, coll::each(v, v)), void);
BOTH_GIVE(together.accumulate, together.start_accumulate, (t, v), void);
BOTH_GIVE(together.allreduce, together.start_allreduce, (op, t, v), void);

template <class... Plans>
constexpr bool can_be_empty = ((std::semiregular<Plans> && std::constructible_from<bool, Plans>) && ...);
static_assert(can_be_empty<plan, coll::halo<float, 2>, coll::graph_exchange<float>, group, coll::migration,
                           coll::redistribution<float, 2>>);

// Options in a default member initializer have crashed g++ 12.
struct solver {
  explicit solver(int) {}
  coll::halo<int, 3> halo{coll::grid<3>{comm, {.periodic = {true}}}, {.interior = {1, 1, 1}}};
  coll::graph_exchange<int> links{comm, {.sends = {{0}}}};
};

// Distributed arrays

using constant = coll::dist_array<const float, 2, coll::host_memory>;
IS(std::tuple<constant::element_type, constant::value_type, constant::shape_type, constant::space_type>,
   std::tuple<const float, float, coll::dims<2>, coll::host_memory>);
IS(array<0>::local_type, view<1>);
static_assert(coll::array_element<const float> && coll::array_output<floats&, const float> && coll::local_part<floats>);
static_assert(coll::index_function<std::plus<>, float, 2> && coll::bound_for<int, float> &&
              !coll::bound_for<float, int>);
static_assert(std::copyable<array<2>> && std::convertible_to<array<2>, constant>);
GIVES((std::array{array<2>{comm, {4, 5U}}, array<2>{comm, wide{5}, last}, array<2>{comm, {4, 5}, std::plus{}, last}}),
      std::array<array<2>, 3>);
GIVES((coll::full(comm, 1.0F)), array<0>);
GIVES((coll::full(comm, 1.0F, 4, 5)), array<2>);
GIVES((coll::full(comm, 1.0F, wide{5}, last)), array<2>);
GIVES((coll::arange<float>(comm, 5)), array<1>);
GIVES((coll::arange<float>(comm, 0, 5, 0.5)), array<1>);
GIVES((coll::from_locals(comm, t, last)), array<2>);
GIVES((coll::from_root(comm, t, first, last)), array<2>);

GIVES((a.comm()), const coll::communicator&);
GIVES((std::tuple{a.shape(), a.size(), a.extent(0), a.split_axis(), a.empty(), a.local()}),
      std::tuple<coll::dims<2>, size_t, size_t, size_t, bool, view<2>>);
GIVES((std::array{a.block(), a.block(1)}), std::array<coll::index_block<2>, 2>);
GIVES((a.fill(1), a.assign(lvalue<constant>())), void);
GIVES((std::array{a.clone(), a.redistribute(last), a.redistribute(last, counts), a.reshape(wide{5}), coll::transpose(a),
                  coll::transpose(a, 1, 0), coll::subview(a, coll::slice{0, 2}, coll::all)}),
      std::array<array<2>, 7>);
GIVES((a.reshape(-1)), array<1>);
GIVES((coll::subview(a, 1)), array<1>);
GIVES((std::array{coll::allgather(a), coll::gather(a, first), coll::get_slice(a, coll::all)}),
      std::array<tensor<2>, 3>);
GIVES((coll::allgather(a, v), coll::gather(a, v, first)), void);
GIVES((coll::get_slice(a, 1)), tensor<1>);
GIVES((std::array{coll::at(a, 0, 1), coll::at(lvalue<array<0>>())}), std::array<float, 2>);

static_assert(coll::axes_within<coll::axes<2>, 2> && !coll::axes_within<coll::axis, 0>);
static_assert(coll::summable<int> && coll::orderable<bool> && !coll::reproducibly_summable<long double>);
GIVES((coll::reproducible), const coll::reproducible_t&);
GIVES((std::array{coll::reduce(a, op), coll::sum(a), coll::sum(a, coll::reproducible), coll::min(a), coll::max(a)}),
      std::array<float, 5>);
GIVES((std::array{coll::reduce(a, last, op), coll::sum(a, last), coll::sum(a, last, coll::reproducible),
                  coll::min(a, last), coll::max(a, last)}),
      std::array<array<1>, 5>);
GIVES((coll::sum(a, coll::axes{0, 1})), array<0>);

// A program's own functions may have the names that coll uses inside, and take coll's types.

struct anything {
  template <class T>
  anything(const T&);
};
// NOLINTBEGIN(misc-use-internal-linkage): they are never defined
int value_of(anything), described(anything), layout_of(anything), sequence_of(anything), peer_of(anything),
    sum(anything), at(anything);
// NOLINTEND(misc-use-internal-linkage)
GIVES((value_of(first) + peer_of(right) + described(a) + layout_of(ranks) + sequence_of(coll::each(v, t)) + sum(t) +
       at(t)),
      int);

// Resizing, displacements, lists, and the rest of what MPI's users rely on

GIVES((std::tuple{coll::op::minloc, coll::op::maxloc}), std::tuple<coll::op::minloc_t, coll::op::maxloc_t>);
static_assert(coll::element<std::tuple<std::optional<int>, std::chrono::seconds>> && coll::resizable_buffer<floats>);
static_assert(coll::output_for<std::vector<std::array<int, 3>>&, std::array<int, 3>&>);
BOTH_GIVE(coll::broadcast, coll::ibroadcast, (comm, coll::resized(v), coll::root{0}), void);
BOTH_GIVE(coll::reduce, coll::ireduce, (comm, coll::each(v, t), coll::root{0}, coll::op::max), void);
BOTH_GIVE(coll::scan, coll::iscan, (comm, coll::each(v, t), coll::op::max), void);
BOTH_GIVE(coll::exscan, coll::iexscan, (comm, coll::each(v, t), 0, coll::op::max), void);
BOTH_GIVE(coll::send, coll::isend, (comm, coll::each(v, t), coll::to{1}, coll::tag{2}), void);
BOTH_GIVE(coll::recv, coll::irecv, (comm, coll::each(v, t), coll::from{1}, coll::tag{2}), coll::status);
BOTH_GIVE(coll::recv<float>, coll::irecv<float>, (comm, coll::from{1}, coll::tag{2}), coll::message<floats>);
GIVES((coll::irecv(comm, coll::exactly(v), coll::from{1}, coll::tag{2})), coll::request<coll::status>);
GIVES((coll::irecv(comm, coll::exactly(floats{}))), coll::request<coll::received<floats>>);

using placement = decltype(coll::placed(counts, counts));
static_assert(coll::placed_list<placement> && coll::part_list<placement> && coll::part_list<std::vector<int>>);
BOTH_GIVE(coll::alltoallv, coll::ialltoallv, (comm, v, lvalue<placement>(), t, lvalue<placement>()), void);
BOTH_GIVE(coll::alltoallv, coll::ialltoallv, (comm, v, t, lvalue<placement>(), counts), void);
BOTH_GIVE(coll::allgatherv, coll::iallgatherv, (comm, v, t, lvalue<placement>()), void);
BOTH_GIVE(coll::gatherv, coll::igatherv, (comm, v, t, lvalue<placement>(), coll::root{0}), void);
BOTH_GIVE(coll::scatterv, coll::iscatterv, (comm, v, t, lvalue<placement>(), coll::root{0}), void);

GIVES((comm.subset(true)), std::optional<coll::communicator>);
GIVES((comm.abort(3)), void);
static_assert(coll::peer_from_mpi(MPI_PROC_NULL) == coll::no_rank && coll::peer_from_mpi(2) == 2);
GIVES((coll::test_all(lvalue<std::vector<coll::request<>>>())), bool);
GIVES((coll::test_all(lvalue<coll::request<>>(), lvalue<coll::request<int>>())), bool);
GIVES((coll::test_any(lvalue<std::vector<coll::request<>>>())), std::optional<size_t>);
GIVES((coll::test_some(lvalue<std::vector<coll::request<>>>())), std::vector<size_t>);
GIVES((coll::wait_some(lvalue<std::vector<coll::request<>>>())), std::vector<size_t>);

// Overlap

GIVES((coll::communicator_options{.progress = coll::progress_mode::thread}.progress = coll::progress_mode::automatic),
      std::optional<coll::progress_mode>&);
GIVES((coll::bucketed_allreduce{comm, coll::each(v, t)}), coll::bucketed_allreduce);
GIVES((coll::bucketed_allreduce{comm, coll::each(v, t), coll::op::mean, coll::bucket_options{.bucket_bytes = 4 << 20}}),
      coll::bucketed_allreduce);
GIVES((lvalue<const coll::bucketed_allreduce>().ready(size_t{3})), void);
GIVES((lvalue<const coll::bucketed_allreduce>().wait()), void);
GIVES((std::tuple{lvalue<const coll::bucketed_allreduce>().test(), lvalue<const coll::bucketed_allreduce>().layers(),
                  lvalue<const coll::bucketed_allreduce>().buckets()}),
      std::tuple<bool, size_t, size_t>);

GIVES((comm.last_path()), coll::path);
static_assert(std::array{coll::path::local, coll::path::mpi, coll::path::shared_memory, coll::path::two_level,
                         coll::path::staged, coll::path::ipc, coll::path::nccl}
                  .size() == 7);
static_assert(std::array{coll::device_path::automatic, coll::device_path::nccl, coll::device_path::ipc,
                         coll::device_path::staged}
                  .size() == 4);
GIVES((coll::communicator_options{.device_path = coll::device_path::ipc}.device_path = std::nullopt),
      std::optional<coll::device_path>&);
IS(coll::shared_buffer<float, coll::host_memory>, coll::shared_buffer<float>);
