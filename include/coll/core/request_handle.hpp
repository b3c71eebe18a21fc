// What the public templates know of a non-blocking call.
#pragma once

#include <memory>
#include <span>

namespace coll::detail {

class context;
class call;

/// The typed arguments and results of a request. They live as long as its call.
struct request_storage {
  request_storage() = default;
  request_storage(const request_storage&) = delete;
  request_storage& operator=(const request_storage&) = delete;
  virtual ~request_storage() = default;

  bool borrows = true;  ///< Whether any buffer is someone else's.
};

struct call_releaser {
  void operator()(call* work) const noexcept;
};

using call_pointer = std::unique_ptr<call, call_releaser>;

// As the members of `call`.
bool test_call(call& work);
void wait_for_call(call& work);
std::size_t wait_for_any_call(std::span<call* const> calls);
request_storage& storage_of(call& work);

}  // namespace coll::detail
