// Tiles on a grid, and redistributions.
#include <complex>

#include "pins.hpp"

using namespace pins;

extern const coll::grid<2> tiles;
extern tensor<3> colored;
constexpr coll::root first{0};

GIVES((tiles.neighbors()), std::vector<int>);
GIVES((tiles.along(coll::axes{0, 1})), coll::communicator);

GIVES((coll::allgather(tiles, t)), tensor<2>);
GIVES((coll::allgather(tiles, colored)), tensor<3>);
GIVES((coll::allgather(tiles, t, t)), void);
GIVES((coll::gather(tiles, t, first)), tensor<2>);
GIVES((coll::gather(tiles, t, t, first)), void);
GIVES((coll::scatter(tiles, temporary<view<2>>(), first)), tensor<2>);
GIVES((coll::scatter(tiles, t, temporary<view<2>>(), first)), void);

GIVES((coll::sum(comm, t, coll::reproducible)), float);
GIVES((coll::sum(comm, counts, coll::reproducible)), int);

template <class B>
concept joins = requires(B& tile) { coll::allgather(tiles, tile); };
template <class B>
concept sums = requires(B& tile) { coll::sum(comm, tile, coll::reproducible); };
static_assert(joins<tensor<2>> && !joins<floats> && !joins<std::vector<floats>>);
static_assert(sums<std::vector<std::complex<double>>> && !sums<std::vector<long double>>);

using mover = coll::redistribution<float, 2>;
extern const mover move;

static_assert(std::semiregular<mover>);
static_assert(std::constructible_from<mover, coll::communicator, coll::redistribution_options<2>>);
IS(decltype(coll::redistribution_options<2>::from), coll::index_block<2>);
IS(decltype(coll::redistribution_options<2>::to), coll::index_block<2>);
static_assert(coll::block_buffer_of<tensor<3>, float, 2> && !coll::block_buffer_of<floats, float, 2> &&
              !coll::block_buffer_of<int*, int, 1>);

GIVES((move.from()), const coll::index_block<2>&);
GIVES((move.to()), const coll::index_block<2>&);
GIVES((move.adjoint()), mover);
BOTH_GIVE(move, move.start, (t, t), void);
BOTH_GIVE(move, move.start, (colored), tensor<3>);
GIVES((move.start(t, temporary<tensor<2>>())), coll::request<tensor<2>>);

static_assert(!std::invocable<mover, floats&> && !std::invocable<mover, coll::tensor<int, coll::dims<2>>&>);
static_assert(!std::invocable<mover, tensor<2>&, tensor<3>&> && !std::invocable<mover, tensor<2>&, tensor<2>>);
static_assert(!std::invocable<mover, tensor<2>&, const tensor<2>&>);
