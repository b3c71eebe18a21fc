// Runs the test cases on all ranks, and fails if any rank fails.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <malloc.h>

#include <cstdlib>
#include <iostream>
#include <new>

#include "coll/core/engine.hpp"
#include "support/testing.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

extern "C" const char* __lsan_default_suppressions() {
  return "leak:libopen-pal\nleak:libopen-rte\nleak:libpmix\nleak:libhwloc\nleak:libevent\nleak:libmpi\nleak:mca_\n"
         "leak:vasprintf\nleak:strdup\n";  // Open MPI's too, in stacks that end before they reach it.
}
extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }
#endif

// For the cases that count allocations.
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept {
  void* const block = std::malloc(bytes != 0 ? bytes : 1);
  ++testing::allocations;
  testing::live_blocks += block != nullptr;
  testing::live_bytes += long(malloc_usable_size(block));
  return block;
}
void* operator new(std::size_t bytes) {
  if (void* const block = operator new(bytes, std::nothrow)) return block;
  throw std::bad_alloc{};
}
void* operator new[](std::size_t bytes) { return operator new(bytes); }
void* operator new[](std::size_t bytes, const std::nothrow_t&) noexcept { return operator new(bytes, std::nothrow); }
void operator delete(void* block) noexcept {
  testing::live_blocks -= block != nullptr;
  testing::live_bytes -= long(malloc_usable_size(block));
  std::free(block);
}
void operator delete(void* block, std::size_t) noexcept { operator delete(block); }
void operator delete[](void* block) noexcept { operator delete(block); }
void operator delete[](void* block, std::size_t) noexcept { operator delete(block); }

// AddressSanitizer's own would end the process where a case expects bad_alloc.
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  void* block = nullptr;
  if (posix_memalign(&block, std::max(std::size_t(alignment), sizeof block), bytes) != 0) throw std::bad_alloc{};
  ++testing::allocations;
  ++testing::live_blocks;
  testing::live_bytes += long(malloc_usable_size(block));
  return block;
}
void operator delete(void* block, std::align_val_t) noexcept { operator delete(block); }
void operator delete(void* block, std::size_t, std::align_val_t) noexcept { operator delete(block); }

namespace {

const coll::communicator* everyone = nullptr;
int machine_size = 0;

// A rank that leaves a case early would leave the others waiting, so it ends the job.
struct job_guard : doctest::IReporter {
  explicit job_guard(const doctest::ContextOptions&) {}

  void test_case_start(const doctest::TestCaseData& data) override { name = data.m_name; }
  void test_case_exception(const doctest::TestCaseException& thrown) override { end_job(thrown.error_string.c_str()); }
  void log_assert(const doctest::AssertData& result) override {
    if (result.m_failed && (result.m_at & doctest::assertType::is_require) != 0) end_job(result.m_expr);
  }

  void end_job(const char* cause) const {
    std::cout.flush();
    std::cerr << "rank " << everyone->rank() << " left '" << name << "' early: " << cause << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
  }

  void report_query(const doctest::QueryData&) override {}
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats&) override {}
  void test_case_reenter(const doctest::TestCaseData&) override {}
  void test_case_end(const doctest::CurrentTestCaseStats&) override {}
  void subcase_start(const doctest::SubcaseSignature&) override {}
  void subcase_end() override {}
  void log_message(const doctest::MessageData&) override {}
  void test_case_skipped(const doctest::TestCaseData&) override {}

  const char* name = "";
};

DOCTEST_REGISTER_LISTENER("job_guard", 1, job_guard);

}  // namespace

const coll::communicator& testing::world() { return *everyone; }
void testing::forget_spare_memory() { coll::detail::engine::instance().spare_nodes.clear(); }
bool testing::is_on_one_machine() { return machine_size == everyone->size(); }

int main(int argc, char** argv) {
  const bool is_threaded = std::getenv("COLL_PROGRESS") != nullptr;
  const coll::environment env{argc, argv, {is_threaded ? coll::threads::multiple : coll::threads::funneled}};
  const coll::communicator comm = env.world();
  everyone = &comm;
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_size(machine, &machine_size);
  MPI_Comm_free(&machine);
  doctest::Context context{argc, argv};
  context.setOption("minimal", comm.rank() != 0);
  context.setOption("no-intro", true);
  context.setOption("no-colors", true);
  if (comm.size() == 1) context.addFilter("test-suite-exclude", "several ranks*");
  if (!testing::is_on_one_machine()) context.addFilter("test-suite-exclude", "*one machine");
  int failed = context.run();
  MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
#ifdef __SANITIZE_ADDRESS__
  // Later, MPI has unloaded the libraries by which its own leaks are known.
  __lsan_do_leak_check();
#endif
  return failed;
}
