// Tensors and reductions that are known at run time only, and a framework's own element types.
#include "pins.hpp"

using namespace pins;

struct own_half {
  std::uint16_t bits;
};

template <>
struct coll::element_traits<own_half> {
  using same_as = coll::bfloat16;
};

using enum coll::dtype;
inline constexpr std::array all_dtypes{boolean, int8,    int16,    int32,   int64,   uint8,     uint16,    uint32,
                                       uint64,  float16, bfloat16, float32, float64, complex64, complex128};
static_assert(coll::element<own_half> && coll::reduction<coll::op::mean_t, own_half>);

extern const coll::any_view x;
inline constexpr coll::any_op how = coll::op::max;
static_assert(coll::any_op{} == coll::op::sum && how != coll::op::sum && std::semiregular<coll::any_view>);
IS(coll::element_of<coll::any_view>, coll::any_element);
GIVES((coll::any_view{lvalue<const void*>(), coll::dtype::int8, {2, 3U}}), coll::any_view);
GIVES((coll::any_view{lvalue<float*>(), float32, lvalue<std::vector<long>>(), {1, -1}}), coll::any_view);
GIVES((x.data()), const void*);
GIVES((x.size()), std::size_t);
GIVES((x.extents()), std::span<const std::size_t>);
GIVES((coll::each(x, x)), coll::buffer_list<coll::any_element>);
BOTH_GIVE(coll::allreduce, coll::iallreduce, (lvalue<coll::communicator>(), x, how), void);
BOTH_GIVE(coll::allreduce, coll::iallreduce, (lvalue<coll::communicator>(), lvalue<floats>(), x, how), void);
BOTH_GIVE(coll::exscan, coll::iexscan, (lvalue<coll::communicator>(), x, 0), void);
BOTH_GIVE(coll::recv, coll::irecv, (lvalue<coll::communicator>(), x), coll::status);
