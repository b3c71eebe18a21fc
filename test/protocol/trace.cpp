// The functions that g++ calls for each access under -fsanitize=kernel-address.
#include "protocol/trace.hpp"

namespace {

thread_local testing::memory_watcher* current = nullptr;

void report(const void* address, std::size_t bytes, bool is_store) {
  // No std::exchange: the linker may pick a traced copy of any template.
  testing::memory_watcher* const watcher = current;
  if (watcher == nullptr) return;
  current = nullptr;
  watcher->access(static_cast<const std::byte*>(address), bytes, is_store);
  current = watcher;
}

}  // namespace

void testing::watch_memory(memory_watcher* watcher) { current = watcher; }

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, cert-dcl37-c, cert-dcl51-cpp)
#define TRACE_ACCESSES_OF(bytes)                                                                       \
  extern "C" void __asan_load##bytes##_noabort(const void* address) { report(address, bytes, false); } \
  extern "C" void __asan_store##bytes##_noabort(const void* address) { report(address, bytes, true); }
TRACE_ACCESSES_OF(1)
TRACE_ACCESSES_OF(2)
TRACE_ACCESSES_OF(4)
TRACE_ACCESSES_OF(8)
TRACE_ACCESSES_OF(16)

extern "C" {
void __asan_loadN_noabort(const void* address, std::size_t bytes) { report(address, bytes, false); }
void __asan_storeN_noabort(const void* address, std::size_t bytes) { report(address, bytes, true); }
void __asan_handle_no_return() {}
void __asan_before_dynamic_init(const char*) {}
void __asan_after_dynamic_init() {}

void* __real_memcpy(void* to, const void* from, std::size_t bytes);
void* __wrap_memcpy(void* to, const void* from, std::size_t bytes) {
  report(from, bytes, false);
  report(to, bytes, true);
  return __real_memcpy(to, from, bytes);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, cert-dcl37-c, cert-dcl51-cpp)
