// The handle of a non-blocking call, and waits for several.
#pragma once

#include <exception>

#include "coll/core/interface.hpp"
#include "coll/data/buffer.hpp"
#include "coll/memory/small_list.hpp"

namespace coll {
namespace detail {

/// The part of a request that does not depend on its result.
struct request_state {
  /// Whether no wait has seen it end yet.
  [[nodiscard]] bool is_active() const { return work && !is_complete; }

  /// Throws the operation's error, once.
  void complete() try {
    if (work && !std::exchange(is_complete, true)) wait_for_call(*work);
  } catch (...) {
    work.reset();
    throw;
  }

  call_pointer work;
  bool is_complete = false;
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
  request(request<Other>&& other) : value_(std::move(detail::private_access::value(other))) {}

  /// Whether `wait` would return at once. It also advances all other requests.
  bool test() { return !value_.is_active() || detail::test_call(*value_.work); }

  /// Waits for the call to finish, and returns its result or throws its error. A result that owns memory is handed
  /// out once.
  Result wait(std::source_location where = std::source_location::current()) {
    value_.complete();
    if constexpr (std::is_void_v<Result>) {
      value_.work.reset();
    } else {
      if (!value_.work)
        detail::call_site{"wait", where}.fail(
            {"the request has no result: it is empty, has failed, or has handed it out"});
      Result result = take_(detail::storage_of(*value_.work));
      if constexpr (!std::is_trivially_copyable_v<Result>) value_.work.reset();
      return result;
    }
  }

 private:
  friend detail::private_access;

  request(detail::call_pointer work, Result (*take)(detail::request_storage&)) : value_{std::move(work)}, take_(take) {}

  detail::request_state value_;
  Result (*take_)(detail::request_storage&) = nullptr;
};

namespace detail {

/// What a request hands back of a buffer, as a forwarding reference deduces it: a temporary, and else nothing.
template <class B>
struct handed_back {
  using type = std::conditional_t<temporary<B>, bare<B>, void>;
};

/// `take` gets the result out of the storage of the finished `work`.
template <class Result = void>
request<Result> make_request(call_pointer work, Result (*take)(request_storage&) = nullptr) {
  return private_access::make<request<Result>>(std::move(work), take);
}

template <class Result>
request_state* request_state_of(request<Result>& handle) {
  return &private_access::value(handle);
}

using request_list = small_list<request_state*, 16>;

request_list states_of(auto& requests) {
  request_list states;
  for (auto& handle : requests) states.push_back(detail::request_state_of(handle));
  return states;
}

/// Keeps the first error for the end.
inline void complete_all(const auto& states) {
  std::exception_ptr first_error;
  for (request_state* state : states) try {
      state->complete();
    } catch (...) {
      if (!first_error) first_error = std::current_exception();
    }
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace detail

/// What a non-blocking call returns for its buffer argument `B`, as a forwarding reference deduces it: `request<B>` for
/// a temporary that owns its elements, else `request<>`.
template <class B>
using request_for = request<typename detail::handed_back<B>::type>;

/// A `request` that is not `const`.
template <class T>
concept any_request = requires(T& handle) { detail::request_state_of(handle); };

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
  detail::complete_all(std::array<detail::request_state*, sizeof...(Requests)>{detail::request_state_of(requests)...});
}

/// The same, for a range.
template <request_range Requests>
void wait_all(Requests&& requests) {
  detail::complete_all(detail::states_of(requests));
}

/// Waits for one of the requests that no wait has seen end yet, and returns its index or throws its error.
/// @throws argument_error if there is no such request.
template <request_range Requests>
std::size_t wait_any(Requests&& requests, std::source_location where = std::source_location::current()) {
  const detail::request_list states = detail::states_of(requests);
  detail::small_list<detail::call*, 16> calls;
  detail::word_list indices;
  for (std::size_t i = 0; i != states.size(); ++i)
    if (states[i]->is_active()) calls.push_back(states[i]->work.get()), indices.push_back(i);
  if (calls.empty()) detail::call_site{"wait_any", where}.fail({"none of the ", states.size(), " requests is pending"});
  const std::size_t found = indices[detail::wait_for_any_call(calls)];
  states[found]->complete();
  return found;
}

}  // namespace coll
