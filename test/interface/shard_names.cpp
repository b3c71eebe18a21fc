// One buffer for each rank, and alltoallv along an axis.
#include "pins.hpp"

using namespace pins;

using lists = std::vector<floats>;
using rows = coll::ragged<tensor<2>>;
extern lists each_rank;
extern const lists read_only;
extern std::vector<coll::any_view> untyped;

GIVES((coll::parts(each_rank)), coll::buffer_parts<floats>);
GIVES((coll::parts(read_only)), coll::buffer_parts<const floats>);
GIVES((coll::parts(temporary<std::vector<view<2>>>())), coll::buffer_parts<view<2>>);
static_assert(coll::part_range<const lists&> && !coll::part_range<lists> && !coll::part_range<int&>);
static_assert(std::default_initializable<coll::buffer_parts<floats>>);

BOTH_GIVE(coll::allgather, coll::iallgather, (comm, v, coll::parts(each_rank)), void);
BOTH_GIVE(coll::allgather, coll::iallgather, (comm, v, coll::parts(untyped)), void);
BOTH_GIVE(coll::gather, coll::igather, (comm, v, coll::parts(each_rank), coll::root{0}), void);
BOTH_GIVE(coll::scatter, coll::iscatter, (comm, coll::parts(read_only), coll::root{0}), floats);
BOTH_GIVE(coll::scatter, coll::iscatter, (comm, coll::parts(read_only), v, coll::root{0}), void);
BOTH_GIVE(coll::reduce_scatter, coll::ireduce_scatter, (comm, coll::parts(read_only)), floats);
BOTH_GIVE(coll::reduce_scatter, coll::ireduce_scatter, (comm, coll::parts(read_only), coll::op::max), floats);
BOTH_GIVE(coll::reduce_scatter, coll::ireduce_scatter, (comm, coll::parts(read_only), v), void);
BOTH_GIVE(coll::reduce_scatter, coll::ireduce_scatter, (comm, coll::parts(untyped), v, coll::any_op{}), void);
BOTH_GIVE(coll::alltoall, coll::ialltoall, (comm, coll::parts(read_only), coll::parts(each_rank)), void);
BOTH_GIVE(coll::alltoall, coll::ialltoall, (comm, v, coll::parts(each_rank)), void);
BOTH_GIVE(coll::alltoall, coll::ialltoall, (comm, coll::parts(read_only), v), void);
GIVES((coll::iscatter(comm, coll::parts(read_only), floats{}, coll::root{0})), coll::request<floats>);

template <class In, class List>
concept gathers_into = requires(In& in, List& list) { coll::allgather(comm, in, coll::parts(list)); };
static_assert(gathers_into<floats, lists> && !gathers_into<floats, const lists> && !gathers_into<int, lists>);

BOTH_GIVE(coll::alltoallv, coll::ialltoallv, (comm, t, counts, coll::axis{0}), rows);
BOTH_GIVE(coll::alltoallv, coll::ialltoallv, (comm, t, counts, counts, coll::axis{0}), rows);
BOTH_GIVE(coll::alltoallv, coll::ialltoallv, (comm, t, t, counts, counts, coll::axis{0}), void);
BOTH_GIVE(coll::alltoallv, coll::ialltoallv, (comm, t, coll::placed(counts, counts), t, counts, coll::axis{0}), void);
