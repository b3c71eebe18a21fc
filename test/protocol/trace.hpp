// Reports every load and store of the code that was compiled with the flags in CMakeLists.txt.
#pragma once

#include <cstddef>

namespace testing {

class memory_watcher {
 public:
  virtual void access(const std::byte* address, std::size_t bytes, bool is_store) = 0;

 protected:
  ~memory_watcher() = default;
};

/// Null, or who is told of this thread's accesses, other than its own.
void watch_memory(memory_watcher* watcher);

}  // namespace testing
