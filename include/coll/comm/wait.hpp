// Waits and tests for several requests.
#pragma once

#include "coll/comm/request.hpp"
#include "coll/memory/small_list.hpp"

namespace coll {
namespace detail {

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

/// Those of a range of requests that no wait has seen end yet.
template <class Requests>
class active_requests {
 public:
  explicit active_requests(Requests& requests) : states_(detail::states_of(requests)) {
    for (std::size_t i = 0; i != states_.size(); ++i)
      if (states_[i]->is_active()) calls_.push_back(states_[i]->work.get()), indices_.push_back(i);
  }

  [[nodiscard]] bool empty() const { return calls_.empty(); }
  [[nodiscard]] std::size_t among() const { return states_.size(); }

  /// Returns whether all are over.
  bool test() {
    test_calls(calls_);
    return std::all_of(calls_.begin(), calls_.end(), [](call* work) { return call_is_over(*work); });
  }

  std::size_t wait() { return indices_[wait_for_any_call(calls_)]; }

  std::size_t complete(std::size_t index) { return states_[index]->complete(), index; }

  /// Completes up to `most` that are over. An error is thrown only where no index would be lost to it.
  std::vector<std::size_t> complete_ended(std::size_t most = max_size) {
    std::vector<std::size_t> ended;
    for (std::size_t i = 0; i != calls_.size() && ended.size() != most; ++i) {
      if (!call_is_over(*calls_[i])) continue;
      request_state& state = *states_[indices_[i]];
      if (ended.empty()) state.complete();
      else if (!state.try_complete()) continue;
      ended.push_back(indices_[i]);
    }
    return ended;
  }

 private:
  request_list states_;
  small_list<call*, 16> calls_;
  word_list indices_;
};

}  // namespace detail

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
  detail::active_requests active{requests};
  if (active.empty())
    detail::call_site{"wait_any", where}.fail({"none of the ", active.among(), " requests is pending"});
  return active.complete(active.wait());
}

/// The same for at least one: the indices of all that have ended, in rising order. None are left if it is empty. A call
/// that returns indices leaves any error for the next one to throw.
template <request_range Requests>
std::vector<std::size_t> wait_some(Requests&& requests) {
  detail::active_requests active{requests};
  if (!active.empty()) active.wait(), active.test();
  return active.complete_ended();
}

/// Whether `wait_all` would return at once.
template <request_range Requests>
[[nodiscard]] bool test_all(Requests&& requests) {
  return detail::active_requests{requests}.test();
}

/// The same, for requests that are named one by one.
template <any_request... Requests>
[[nodiscard]] bool test_all(Requests&&... requests) {
  bool are_over = true;
  return ((are_over = requests.test() && are_over), ..., are_over);
}

/// As `wait_any`, but gives nothing where that would wait, or where no request is pending.
template <request_range Requests>
std::optional<std::size_t> test_any(Requests&& requests) {
  detail::active_requests active{requests};
  active.test();
  const std::vector<std::size_t> ended = active.complete_ended(1);
  return ended.empty() ? std::nullopt : std::optional{ended[0]};
}

/// As `wait_some`, but gives nothing where that would wait.
template <request_range Requests>
std::vector<std::size_t> test_some(Requests&& requests) {
  detail::active_requests active{requests};
  active.test();
  return active.complete_ended();
}

}  // namespace coll
