// What communicators and plans hold of the system and of MPI, and who may read it.
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <filesystem>
#include <fstream>

#include "support/testing.hpp"

using testing::world;

namespace {

long mpi_handles = 0;
std::vector<int>* shared_files = nullptr;

/// Makes, uses and drops a communicator, a plan of each kind, a shared buffer and an array.
bool use_one_of_each(int number) {
  const coll::communicator comm = world().split(0);
  const int peer = 1 - comm.rank();
  std::vector<int> u{comm.rank(), number, -1};
  // The request keeps its plan alive.
  coll::graph_exchange<int>{comm, {{{peer, {0}}}, {{peer, {2}}}}}.start(u).wait();
  const bool has_peer = u[2] == peer;
  coll::halo<int, 1>{coll::grid<1>{comm, {.periodic = {true}}}, {.interior = {1}}}.exchange(u);
  using three = coll::shape<3>;
  using swap = coll::neighbor_exchange<int, coll::sends<three>, coll::receives<three>>;
  swap{comm, coll::to{peer}, coll::from{peer}}.into(std::tie(u), std::tie(u));
  auto arrival = coll::irecv(comm, u[0], coll::from{peer});
  (void)coll::isend(comm, number + 1, coll::to{peer});
  (void)arrival.wait();
  coll::iallreduce(comm, u, [](int a, int b) { return a + b; }).wait();
  coll::shared_buffer<int> shared{comm, 1000};
  coll::allreduce(comm, shared);
  return has_peer && u == std::vector{2 * number + 2, 2 * number, 2 * number} && coll::sum(coll::full(comm, 1, 3)) == 3;
}

struct holdings {
  /// Dropped communicators are freed while later ones are made.
  static holdings measure() {
    const std::array later{testing::fresh(), testing::fresh(), testing::fresh()};
    return {};
  }

  holdings() {
    std::ifstream maps{"/proc/self/maps"};
    for (std::string line; std::getline(maps, line);) mappings += line.find("memfd:coll") != std::string::npos;
  }

  long blocks = testing::live_blocks;
  long heap_bytes = long(mallinfo2().uordblks);
  long handles = mpi_handles;
  long descriptors = std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {});
  long mappings = 0;
};

}  // namespace

#define COUNT(change, name, parameters, arguments) \
  extern "C" int MPI_##name parameters { return mpi_handles += (change), PMPI_##name arguments; }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has names of its own
COUNT(1, Comm_dup, (MPI_Comm a, MPI_Comm* b), (a, b))
COUNT(1, Comm_split, (MPI_Comm a, int b, int c, MPI_Comm* d), (a, b, c, d))
COUNT(1, Comm_split_type, (MPI_Comm a, int b, int c, MPI_Info d, MPI_Comm* e), (a, b, c, d, e))
COUNT(-1, Comm_free, (MPI_Comm * a), (a))
COUNT(1, Comm_group, (MPI_Comm a, MPI_Group* b), (a, b))
COUNT(-1, Group_free, (MPI_Group * a), (a))
COUNT(1, Comm_create_keyval, (MPI_Comm_copy_attr_function * a, MPI_Comm_delete_attr_function* b, int* c, void* d),
      (a, b, c, d))
COUNT(-1, Comm_free_keyval, (int* a), (a))
COUNT(1, Type_commit, (MPI_Datatype * a), (a))
COUNT(-1, Type_free, (MPI_Datatype * a), (a))
COUNT(1, Op_create, (MPI_User_function * a, int b, MPI_Op* c), (a, b, c))
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

extern "C" int memfd_create(const char* name, unsigned flags) noexcept {
  const int file = int(syscall(SYS_memfd_create, name, flags));
  if (shared_files != nullptr) shared_files->push_back(dup(file));
  return file;
}

// More than the 2,046 communicators that MPICH has.
// It comes first, since a process decides this at its first receive.
TEST_CASE("where addresses are limited, a short receive reserves none") {
  const auto reserved_pages = [] {
    long pages = 0;
    std::ifstream{"/proc/self/statm"} >> pages;
    return pages;
  };
  const long before = reserved_pages(), all_memory = sysconf(_SC_PHYS_PAGES);
  rlimit usual{};
  getrlimit(RLIMIT_AS, &usual);
  const rlimit roomy{rlim_t(before + 4 * all_memory) * sysconf(_SC_PAGESIZE), usual.rlim_max};
  setrlimit(RLIMIT_AS, &roomy);
  const int peer = 1 - world().rank();
  int arrived = -1;
  coll::sendrecv(world(), world().rank(), coll::to{peer}, arrived, coll::from{peer});
  setrlimit(RLIMIT_AS, &usual);
  CHECK(arrived == peer);
  CHECK(reserved_pages() - before < all_memory / 2);
}

TEST_CASE("thousands of communicators and plans are made and dropped without growth") {
  constexpr int rounds = 2200;
  int wrong = 0;
  for (int number = 0; number != 100; ++number) wrong += !use_one_of_each(number);
  const holdings before = holdings::measure();
  for (int number = 0; number != rounds; ++number) wrong += !use_one_of_each(number);
  const holdings after = holdings::measure();
  CHECK(wrong == 0);
  CHECK(after.blocks == before.blocks);
  CHECK(after.handles == before.handles);
  CHECK(after.descriptors == before.descriptors);
  CHECK(after.mappings == before.mappings);
  // The heap also holds MPI's requests, and pools that may grow a little. A request takes more than this.
  CHECK((after.heap_bytes - before.heap_bytes) / rounds < 64);
}

TEST_CASE("shared memory is readable by its owner only") {
  std::vector<int> files;
  testing::forget_spare_memory();
  shared_files = &files;
  const auto comm = testing::fresh({.transport = coll::transport::automatic});
  const coll::halo<int, 1> halo{coll::grid<1>{comm}, {.interior = {1}}};
  const coll::shared_buffer<int> shared{comm, 1000};
  shared_files = nullptr;
  CHECK(coll::allreduce_value(comm, files.size()) >= 3);
  for (const int file : files) {
    struct stat status{};
    fstat(file, &status);
    CHECK((status.st_mode & 0777U) == 0600U);
    CHECK(status.st_nlink == 0);
    close(file);
  }
}
