// Every public name that <coll/boost.hpp> adds, as in names.cpp.
#include <coll/boost.hpp>
#include <string>

#include "pins.hpp"

using namespace pins;

extern const coll::serialized<std::string> words;

static_assert(std::constructible_from<coll::communicator, boost::mpi::communicator>);
GIVES((coll::to_boost(comm)), boost::mpi::communicator);
static_assert(coll::reduction<boost::mpi::maximum<int>, int>);

static_assert(coll::serializable<const std::string> && !coll::deserializable<const std::string>);
GIVES((coll::serialized(std::string{})), coll::serialized<const std::string>);
GIVES((words.get()), std::string&);
GIVES((coll::send(comm, words, coll::to{1}, coll::tag{2})), void);
GIVES((coll::recv(comm, words, coll::from{1}, coll::tag{2})), coll::status);
GIVES((coll::broadcast(comm, words, coll::root{0})), void);
GIVES((coll::gather(comm, words, coll::root{0})), std::vector<std::string>);
GIVES((coll::allgather(comm, words)), std::vector<std::string>);
