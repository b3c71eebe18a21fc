// Reductions into an output of a wider type.
#include "pins.hpp"

namespace wide_pins {

using namespace pins;

using halves = std::vector<coll::bfloat16>;
extern const halves h;
extern const coll::tensor<coll::bfloat16, coll::dims<2>> rows;

static_assert(coll::reduction_output_for<floats&, halves> && coll::reduction_output_for<floats&, floats>);
static_assert(!coll::reduction_output_for<halves&, floats> && !coll::reduction_output_for<floats, halves>);
static_assert(coll::request_reduction_output_for<floats, halves> && !coll::output_for<floats&, halves>);
static_assert(coll::reduction_into<coll::op::mean_t, halves, floats> &&
              coll::reduction_into<float (*)(float, float), floats, floats>);
static_assert(!coll::reduction_into<float (*)(float, float), halves, floats>);

BOTH_GIVE(coll::allreduce, coll::iallreduce, (comm, h, v), void);
BOTH_GIVE(coll::reduce, coll::ireduce, (comm, h, v, coll::root{0}, coll::op::max), void);
BOTH_GIVE(coll::reduce_scatter, coll::ireduce_scatter, (comm, h, v, coll::op::mean), void);
BOTH_GIVE(coll::reduce_scatter, coll::ireduce_scatter, (comm, rows, t, coll::axis{1}), void);
BOTH_GIVE(coll::scan, coll::iscan, (comm, v, lvalue<std::vector<double>>()), void);
BOTH_GIVE(coll::exscan, coll::iexscan, (comm, lvalue<int>(), lvalue<long>(), 0), void);
GIVES((coll::ireduce_scatter(comm, h, temporary<floats>())), coll::request<floats>);

}  // namespace wide_pins
