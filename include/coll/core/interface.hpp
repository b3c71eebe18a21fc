// All that the public templates know of the core.
//
// What is declared here, and in the like headers of higher layers, is defined in .ipp files: inline in every file of a
// program, or once, in the one that includes source.hpp.
#pragma once

#include <exception>

#include "coll/core/signature.hpp"
#include "coll/data/dispatch.hpp"

#ifdef COLL_SEPARATE_COMPILATION
#define COLL_DETAIL_INLINE
#else
#define COLL_DETAIL_INLINE inline
#endif

namespace coll::detail {

class context;
class call;

/// The typed arguments and results of a request. They live as long as its call.
struct request_storage {
  virtual ~request_storage() = default;
  /// Runs once if the call succeeds: before its callbacks, or else in its wait.
  virtual void conclude() {}

  bool borrows = true;  ///< Whether any buffer is someone else's.
};

/// What `then` was given.
struct request_callback {
  virtual ~request_callback() = default;
  virtual void run(const std::exception_ptr& outcome) = 0;

  std::unique_ptr<request_callback> next;
};

struct call_releaser {
  void operator()(call* work) const noexcept;
};

using call_pointer = std::unique_ptr<call, call_releaser>;

// As the members of `call`.
void test_calls(std::span<call* const> calls);
bool call_is_over(const call& work);
void wait_for_call(call& work);
std::size_t wait_for_any_call(std::span<call* const> calls);
request_storage& storage_of(call& work);
void add_callback(call& work, std::unique_ptr<request_callback> next);
void require_outside_callback(const call& work);
/// Call it in the handler of what a wait has thrown. The next wait throws that again.
void fail_call(call& work);

/// Collective. If `check` throws an error of coll on any rank, or fills in signatures that differ, all ranks throw and
/// the communicator still works. What the signature points to must outlive this call.
void agree(context& comm, const call_site& site, callback<void(signature&)> check);

/// MPI, requests and communicators point into the code of a shared library that uses coll, so `dlclose` must leave it
/// in place. The variable is hidden so that every module has its own.
bool pin_module(const void* address);
[[gnu::visibility("hidden")]] inline const bool is_pinned = pin_module(&is_pinned);

}  // namespace coll::detail
