// The handle of a non-blocking call, and waits for several.
#pragma once

#include <concepts>
#include <exception>
#include <type_traits>
#include <utility>

#include "coll/core/interface.hpp"
#include "coll/data/buffer.hpp"
#include "coll/memory/small_list.hpp"

namespace coll {
namespace detail {

struct request_access;

/// The part of a request that does not depend on its result.
class request_state {
 public:
  request_state() = default;
  explicit request_state(call_pointer work) : work_(std::move(work)) {}

  bool test() { return !is_active() || test_call(*work_); }

  /// Throws the operation's error, once.
  void complete() {
    if (!is_active()) return;
    is_complete_ = true;
    try {
      wait_for_call(*work_);
    } catch (...) {
      work_.reset();
      throw;
    }
  }

  /// Whether no wait has seen it end yet.
  [[nodiscard]] bool is_active() const { return work_ && !is_complete_; }
  [[nodiscard]] call* work() const { return work_.get(); }
  void reset() { work_.reset(); }

 private:
  call_pointer work_;
  bool is_complete_ = false;
};

}  // namespace detail

/// A call that may still be running. It is move-only. Dropping it finishes the call first; an unmatched receive is
/// cancelled instead, and a send that owns its data goes on by itself.
template <class Result = void>
  requires std::is_void_v<Result> || std::move_constructible<Result>
class [[nodiscard]] request {
 public:
  /// Stands for no call, and counts as finished.
  request() = default;

  /// Forgets the result of `other`, so that requests of different calls can share a container.
  template <class Other>
    requires(std::is_void_v<Result> && !std::is_void_v<Other>)
  request(request<Other>&& other) : state_(std::move(other.state_)) {}

  /// Whether `wait` would return at once. It also advances all other requests.
  bool test() { return state_.test(); }

  /// Waits for the call to finish, and returns its result or throws its error. A result that owns memory is handed
  /// out once.
  Result wait(std::source_location where = std::source_location::current()) {
    state_.complete();
    if constexpr (std::is_void_v<Result>) {
      state_.reset();
    } else {
      if (state_.work() == nullptr)
        detail::call_site{"wait", where}.fail(
            {"the request has no result: it is empty, has failed, or has handed it out"});
      Result result = take_(detail::storage_of(*state_.work()));
      if constexpr (!std::is_trivially_copyable_v<Result>) state_.reset();
      return result;
    }
  }

 private:
  friend struct detail::request_access;
  template <class Other>
    requires std::is_void_v<Other> || std::move_constructible<Other>
  friend class request;

  detail::request_state state_;
  Result (*take_)(detail::request_storage&) = nullptr;
};

namespace detail {

/// What a request hands back of a buffer, as a forwarding reference deduces it: a temporary, and else nothing.
template <class B>
struct handed_back {
  using type = std::conditional_t<temporary<B>, bare<B>, void>;
};

struct request_access {
  /// `take` gets the result out of the storage of the finished `work`.
  template <class Result>
  static request<Result> make(call_pointer work, Result (*take)(request_storage&) = nullptr) {
    request<Result> result;
    result.state_ = request_state{std::move(work)};
    result.take_ = take;
    return result;
  }

  template <class Result>
  static request_state& state(request<Result>& handle) {
    return handle.state_;
  }
};

/// Completes requests one by one, and keeps the first error for the end.
class completion {
 public:
  void add(request_state& state) {
    try {
      state.complete();
    } catch (...) {
      if (!first_error_) first_error_ = std::current_exception();
    }
  }

  void finish() const {
    if (first_error_) std::rethrow_exception(first_error_);
  }

 private:
  std::exception_ptr first_error_;
};

}  // namespace detail

/// What a non-blocking call returns for its buffer argument `B`, as a forwarding reference deduces it: `request<B>` for
/// a temporary that owns its elements, else `request<>`.
template <class B>
using request_for = request<typename detail::handed_back<B>::type>;

/// A `request` that is not `const`.
template <class T>
concept any_request = requires(T& handle) { detail::request_access::state(handle); };

/// A range of requests.
template <class T>
concept request_range = requires(T& range) {
  { *std::begin(range) } -> any_request;
  std::end(range);
};

/// Waits for all, and then throws the first error if there was one. Each request's `wait` then gives its result at
/// once.
template <any_request... Requests>
void wait_all(Requests&&... requests) {
  detail::completion all_of_them;
  (all_of_them.add(detail::request_access::state(requests)), ...);
  all_of_them.finish();
}

/// The same, for a range.
template <request_range Requests>
void wait_all(Requests&& requests) {
  detail::completion all_of_them;
  for (auto& handle : requests) all_of_them.add(detail::request_access::state(handle));
  all_of_them.finish();
}

/// Waits for one of the requests that no wait has seen end yet, and returns its index or throws its error.
/// @throws argument_error if there is no such request.
template <request_range Requests>
std::size_t wait_any(Requests&& requests, std::source_location where = std::source_location::current()) {
  detail::small_list<detail::call*, 16> calls;
  detail::small_list<detail::request_state*, 16> states;
  detail::word_list indices;
  std::size_t count = 0;
  for (auto& handle : requests) {
    detail::request_state& state = detail::request_access::state(handle);
    if (state.is_active()) calls.push_back(state.work()), states.push_back(&state), indices.push_back(count);
    ++count;
  }
  if (calls.empty()) detail::call_site{"wait_any", where}.fail({"none of the ", count, " requests is pending"});
  const std::size_t found = detail::wait_for_any_call(calls.data(), calls.size());
  states[found]->complete();
  return indices[found];
}

}  // namespace coll
