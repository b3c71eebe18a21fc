// Usage: aborts NAME LOG. The last rank never comes, and the timeout has to end the job.
#include <coll/coll.hpp>
#include <cstdlib>
#include <thread>

using namespace std::chrono_literals;

int main(int argc, char** argv) {
  if (argc != 3 || std::freopen(argv[2], "a", stderr) == nullptr) return 0;
  (void)std::setvbuf(stderr, nullptr, _IOLBF, BUFSIZ);
  const std::string_view name = argv[1];
  const bool is_threaded = std::getenv("COLL_PROGRESS") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  const coll::environment env{{is_threaded ? coll::threads::multiple : coll::threads::funneled}};
  const coll::communicator_options aborting{.timeout = 500ms, .on_timeout = coll::on_timeout::abort};
  coll::barrier(env.world());
  const coll::communicator comm{MPI_COMM_WORLD, aborting};
  const int last = comm.size() - 1;
  const coll::graph_exchange<int> plan{comm, {{{last - comm.rank(), {0}}}, {{last - comm.rank(), {1}}}}};
  coll::barrier(comm);
  std::vector<int> data(name == "short" || name == "plan" ? 2 : 500'000);
  coll::request<> pending;
  if (comm.rank() != last) try {
      if (name == "short" || name == "long") coll::allreduce(comm, data);
      if (name == "dropped") (void)coll::iallreduce(comm, data);
      if (name == "unattended") pending = coll::iallreduce(comm, data);
      if (name == "unattended_receive") pending = coll::irecv(comm, data, coll::from{last}, coll::tag{4});
      if (name == "send") coll::send(comm, data, coll::to{last});
      if (name == "plan") plan.exchange(data);
      if (name == "making") coll::communicator{MPI_COMM_WORLD, aborting};
    } catch (const coll::error& cause) {
      (void)std::fprintf(stderr, "caught: %s\n", cause.what());
    }
  // Longer than the test waits.
  std::this_thread::sleep_for(100s);
}
