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

extern const coll::serialized<std::vector<std::string>> lines;
using ragged_lines = coll::ragged<std::vector<std::string>>;

static_assert(coll::returnable_object<const std::string> && coll::object_range<std::vector<std::string>> &&
              coll::object_reduction<std::plus<>, std::string>);
GIVES((coll::isend(comm, words, coll::to{1}, coll::tag{2})), coll::request<>);
GIVES((coll::irecv(comm, words, coll::from{1}, coll::tag{2})), coll::request<coll::status>);
GIVES((coll::allreduce(comm, words, std::plus{}), coll::reduce(comm, words, coll::root{0}, std::plus{})), void);
GIVES((coll::scan(comm, words, std::plus{}), coll::exscan(comm, words, "", std::plus{})), void);
GIVES((coll::scatter(comm, lines, coll::root{0})), std::string);
GIVES((coll::scatterv(comm, lines, counts, coll::root{0})), std::vector<std::string>);
GIVES((coll::alltoall(comm, lines)), std::vector<std::string>);
GIVES((coll::alltoallv(comm, lines, counts)), ragged_lines);
GIVES((coll::gatherv(comm, lines, coll::root{0})), ragged_lines);
GIVES((coll::allgatherv(comm, lines)), ragged_lines);
