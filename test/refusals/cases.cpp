// Calls that must not compile, each beside a control that does. After each case stands what its message must match.
#include <coll/coll.hpp>
#include <list>
#include <string>
#include <tuple>
#include <vector>

namespace {

using coll::shape;
using plan = coll::neighbor_exchange<float, coll::sends<shape<4, 2>>, coll::receives<shape<4, 4>, shape<1>>>;
struct linked {
  linked* next;
};
struct plain {
  int id;
};

void calls(const coll::communicator& comm, std::vector<float>& v, const std::vector<float>& read_only,
           std::vector<int>& whole) {
#if CASE == 1  // must_be_writable
  coll::allreduce(comm, read_only);
#elif CASE == 2   // no_temporary
  coll::allreduce(comm, std::vector<float>(3));
#elif CASE == 3   // needs_data_and_size
  std::list<float> scattered;
  coll::allreduce(comm, scattered);
#elif CASE == 4   // without_pointers
  std::vector<linked> nodes;
  coll::broadcast(comm, nodes, coll::root{0});
#elif CASE == 5   // reduction_must_be_defined
  coll::allreduce(comm, whole, coll::op::mean);
#elif CASE == 6   // reduction_must_be_defined
  coll::allreduce(comm, v, [](int a, int b) { return a + b; });
#elif CASE == 7   // one_element_type
  coll::allgather(comm, v, whole);
#elif CASE == 8   // comm, buffer, to.rank.
  coll::send(comm, v, 1, 0);
#elif CASE == 9   // comm, writable buffer, root
  coll::broadcast(comm, v, 0);
#elif CASE == 10  // never a floating-point
  coll::broadcast(comm, v, coll::root{0.5});
#elif CASE == 17  // no_temporary
  coll::allgather(comm, v, std::vector<float>(3));
#elif CASE == 18  // of one element type
  coll::allreduce(comm, coll::each(v, whole));
#elif CASE == 19  // split_axis, join_axis
  (void)coll::alltoall(comm, v, coll::axis{0}, coll::axis{1});
#elif CASE == 20  // constant identity
  coll::exscan(comm, whole[0], whole[1]);
#elif CASE == 21  // a_list_from_each_must_be_the_only_buffer
  (void)coll::allgather(comm, coll::each(v, v));
#elif CASE == 22  // a_list_from_each_must_be_the_only_buffer
  coll::allreduce(comm, coll::each(v, v), v);
#elif CASE == 23  // reduction_must_be_defined
  coll::allreduce(comm, coll::each(whole, whole), coll::op::mean);
#elif CASE == 24  // arguments_must_be_those_named
  coll::reduce(comm, coll::each(v, v));
#elif CASE == 91  // parts_are_for_the_output_of_a_gather
  coll::allgather(comm, coll::parts(v), v);
#elif CASE == 92  // must_be_writable
  coll::allgather(comm, v, coll::parts(read_only));
#elif CASE == 93  // one_element_type
  coll::scatter(comm, coll::parts(whole), v, coll::root{0});
#elif CASE == 94  // through_each_or_parts
  std::vector<std::vector<float>> lists;
  coll::allgather(comm, v, lists);
#elif CASE == 95  // an_any_view_is_for_calls
  (void)coll::allgather(comm, coll::any_view{});
#elif CASE == 96  // arguments_must_be_those_named.*a reduction, one or more fields
  coll::graph_exchange<float>{}.allreduce(v, coll::op::sum);
#elif CASE == 25  // containers_that_can_be_resized
  coll::migrate(comm, whole, v, read_only);
#elif CASE == 97  // need_a_default_constructor
  std::vector<std::chrono::month_day_last> days;
  coll::migrate(comm, whole, days);
#elif CASE == 26  // a_vector_of_bool
  std::vector<bool> bits;
  coll::migrate(comm, whole, bits);
#elif CASE == 27  // a range of integers
  (void)coll::shared_by_id(comm, v);
#elif CASE == 40  // an axis for each of the grid's
  (void)coll::allgather(coll::grid<2>{comm}, v);
#elif CASE == 41  // one_element_type
  coll::gather(coll::grid<1>{comm}, v, whole, coll::root{0});
#elif CASE == 42  // comm, buffer of numbers up to double, reproducible
  (void)coll::sum(comm, v);
#elif CASE == 43  // buffer of T with N axes or more
  coll::redistribution<float, 1>{}(v, whole);
#elif CASE == 61  // or_the_output_a_wider_one
  std::vector<short> narrower;
  coll::reduce_scatter(comm, whole, narrower);
#elif CASE == 62  // wider_output_needs_a_built_in_reduction
  std::vector<double> wider;
  coll::allreduce(comm, v, wider, [](double a, double b) { return a + b; });
#elif CASE == 63  // no_temporary
  coll::scan(comm, v, std::vector<double>(3));
#else
  coll::migrate(comm, whole, v);
  (void)coll::shared_by_id(comm, whole);
  coll::redistribution<float, 1>{}(read_only, v);
  coll::gather(coll::grid<1>{comm}, read_only, v, coll::root{0});
  std::vector<plain> nodes;
  coll::allreduce(comm, read_only, v);
  coll::broadcast(comm, nodes, coll::root{0});
  coll::allreduce(comm, v, coll::op::mean);
  coll::allreduce(comm, whole, [](int a, int b) { return a + b; });
  coll::allgather(comm, read_only, v);
  coll::allgather(comm, read_only, coll::parts(v));
  coll::exscan(comm, whole[0], whole[1], 0);
  coll::send(comm, v, coll::to{1}, coll::tag{0});
#endif
}

void exchanges(const coll::communicator& comm, const plan& exchange, coll::tensor<float, shape<4, 2>>& x) {
#if CASE == 11  // one rank per shape
  plan{comm, coll::to{0, 1}, coll::from{1, 2}};
#elif CASE == 12  // never a floating-point
  plan{comm, coll::to{0}, coll::from{1, 2.0}};
#elif CASE == 13  // one_buffer_is_needed_for_each
  (void)exchange(x, x);
#elif CASE == 14  // must_have_its_declared_shape
  (void)exchange(coll::tensor<float, shape<2, 4>>{});
#elif CASE == 15  // element_type_of_the_plan
  (void)exchange(coll::tensor<double, shape<4, 2>>{});
#elif CASE == 16  // writable outputs
  exchange.into(std::tie(x), std::tie(x));
#else
  (void)plan{comm, coll::to{0}, coll::from{1, 2}};
  auto [a, b] = exchange(x);
  exchange.into(std::tie(x), std::tie(a, b));
#endif
}

void files(const coll::communicator& comm, const coll::grid<2>& grid, coll::tensor<float, shape<4, 2>>& x) {
#if CASE == 71  // elements_of_a_file_must_be
  coll::save(grid, "a.npy", coll::tensor<plain, shape<4, 2>>{});
#elif CASE == 72  // elements_of_a_file_must_be
  (void)coll::load<coll::bfloat16, 2>(comm, "a.npy");
#elif CASE == 73  // elements_of_a_file_must_be
  coll::save("a.npy", coll::dist_array<plain, 1>{comm, {4}});
#elif CASE == 74  // buffer with the grid's axes
  coll::save(grid, "a.npy", std::vector<float>(8));
#elif CASE == 75  // must_be_writable
  coll::load(grid, "a.npy", std::as_const(x));
#else
  coll::load(grid, "a.npy", x);
  coll::save("a.npy", coll::load<float, 2>(comm, "a.npy"));
#endif
}

}  // namespace
