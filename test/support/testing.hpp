// What the test suites share.
#pragma once

#include <doctest/doctest.h>

#include <coll/backend/limits.hpp>
#include <coll/coll.hpp>
#include <random>
#include <string>
#include <vector>

namespace testing {

/// All ranks, under the settings of this run.
const coll::communicator& world();

/// How often this thread has called `operator new`, and that less its calls of `operator delete`.
inline thread_local long allocations = 0;
inline thread_local long live_blocks = 0;
/// The bytes of those blocks.
inline thread_local long live_bytes = 0;

/// Marks a case that is skipped at one rank: TEST_CASE("..." * testing::several_ranks).
inline const doctest::test_suite several_ranks{"several ranks"};

/// Whether MPI sees one node.
bool is_on_one_machine();

/// Marks a case that is skipped on separate nodes.
inline const doctest::test_suite one_machine{"one machine"};
inline const doctest::test_suite several_ranks_on_one_machine{"several ranks on one machine"};

/// For a test that may break its communicator, or needs settings of its own.
inline coll::communicator fresh(const coll::communicator_options& choices = {}) {
  return coll::communicator{MPI_COMM_WORLD, choices};
}

/// So that the next communicator has to make its shared memory.
void forget_spare_memory();

/// Gives each algorithm a range of short sizes.
inline constexpr const char* every_algorithm =
    "allreduce:butterfly,allreduce:flat@100,allreduce:two_shot@200,allreduce:ring@500,allreduce:sliced@900,reduce:"
    "butterfly,"
    "reduce:two_shot@100,reduce:sliced@900,scan:butterfly,scan:flat@100,scan:sliced@200,broadcast:direct@200,"
    "broadcast:buffered@600,allgather:direct@40,allgather:buffered@100,gather:direct@40,gather:buffered@100,"
    "scatter:direct@40,scatter:buffered@100,alltoall:direct@40,alltoall:buffered@100";

/// A communicator on which a few hundred bytes take the paths of huge buffers, and three ranks those of many.
inline coll::communicator shrunk(const coll::communicator_options& choices = {}) {
  const auto usual = std::exchange(coll::detail::current_limits, {.mpi_count = 700,
                                                                  .chunk_bytes = 300,
                                                                  .slot_bytes = 512,
                                                                  .fan = 2,
                                                                  .polled_bytes = 100,
                                                                  .riding_bytes = 96,
                                                                  .least_lane_bytes = 16,
                                                                  .lane_bytes = 64,
                                                                  .combined_bytes = 64,
                                                                  .device_scratch_bytes = 256,
                                                                  .tuning = every_algorithm});
  const coll::communicator comm = fresh(choices);
  coll::detail::current_limits = usual;
  return comm;
}

inline std::vector<coll::communicator> usual_and_shrunk() { return {world(), shrunk()}; }

/// Whether all ranks learn of any rank's mistake in a blocking collective.
inline bool shares_errors(const coll::communicator& comm) {
  return comm.options().transport == coll::transport::automatic || comm.options().checks == coll::checks::full;
}

/// make(0), make(1), ...
template <class Make>
auto generated(std::size_t count, Make make) {
  std::vector<decltype(make(0))> values;
  values.reserve(count);
  for (std::size_t i = 0; i != count; ++i) values.push_back(make(static_cast<int>(i)));
  return values;
}

/// The elements of a host buffer in row-major order of their indices, found without the library's own copying.
template <class Buffer>
auto flat(const Buffer& elements) {
  const auto seen = coll::as_view(elements);
  return generated(seen.size(), [&](std::size_t position) {
    std::ptrdiff_t offset = 0;
    for (std::size_t axis = seen.strides().size(); axis-- != 0; position /= seen.shape().extents()[axis])
      offset += static_cast<std::ptrdiff_t>(position % seen.shape().extents()[axis]) * seen.strides()[axis];
    return seen.data()[offset];
  });
}

/// The message of the `Error` that `call` throws, or "nothing was thrown".
template <class Error, class Call>
std::string thrown(Call call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

/// The same numbers on every rank and in every run.
class dice {
 public:
  explicit dice(unsigned seed) : engine_(seed) {}
  /// From `low` to `high`, both included.
  int operator()(int low, int high) {
    return low + static_cast<int>(engine_() % static_cast<unsigned>(high - low + 1));
  }

 private:
  std::mt19937 engine_;
};

}  // namespace testing

/// Checks that the statement throws `Error`, with `part` in its message.
#define CHECK_FAILS(Error, part, ...)                                             \
  do {                                                                            \
    const std::string what = testing::thrown<Error>([&] { __VA_ARGS__; });        \
    CHECK_MESSAGE(what.find(part) != std::string::npos, #__VA_ARGS__ ": ", what); \
  } while (false)
