// Links from ids, and migration.
#include "pins.hpp"

using namespace pins;

static_assert(coll::integer_entries<std::vector<int>> && !coll::integer_entries<floats>);
GIVES((coll::links_by_id(comm, counts, 2)), coll::graph_options);
GIVES((coll::links_by_id(comm, {7, 8, 9}, 2U)), coll::graph_options);
GIVES((coll::shared_by_id(comm, counts)), coll::graph_options);

static_assert(coll::row_container<floats> && coll::row_container<tensor<2>> && !coll::row_container<view<1>>);
static_assert(coll::row_containers<floats&, tensor<2>&> && !coll::row_containers<floats>);
static_assert(std::convertible_to<const std::vector<long>&, coll::destination_list>);
GIVES((coll::located_communicator{comm}.where()), std::source_location);
GIVES((coll::migrate(comm, counts, v, t)), void);

static_assert(std::semiregular<coll::migration>);
GIVES((coll::migration{comm, counts}), coll::migration);
GIVES((coll::migration{comm, {1, coll::no_rank}}), coll::migration);
GIVES((lvalue<const coll::migration>()(counts, v, t)), void);
