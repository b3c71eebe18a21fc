// The handle of a non-blocking call.
#pragma once

#include "coll/core/interface.hpp"
#include "coll/data/buffer.hpp"

namespace coll {
namespace detail {

/// The part of a request that does not depend on its result.
struct request_state {
  /// Whether no wait has seen it end yet.
  [[nodiscard]] bool is_active() const { return work && !is_complete; }

  [[nodiscard]] bool is_over() const { return !is_active() || call_is_over(*work); }

  /// Throws the operation's error, once.
  void complete() {
    if (!work) return;
    require_outside_callback(*work);
    try {
      if (!std::exchange(is_complete, true)) wait_for_call(*work);
    } catch (...) {
      work.reset();
      thrown = std::current_exception();
      throw;
    }
  }

  /// For one that is over. An error stays for `complete` to throw.
  bool try_complete() try { return wait_for_call(*work), is_complete = true; } catch (...) {
    return fail_call(*work), false;
  }

  call_pointer work;
  bool is_complete = false;
  std::exception_ptr thrown{};  ///< For a `then` that comes after the wait.
};

template <class Callable>
struct stored_callback final : request_callback {
  explicit stored_callback(Callable given) : callable(std::move(given)) {}
  void run(const std::exception_ptr& outcome) override { (void)callable(std::exception_ptr{outcome}); }

  Callable callable;
};

}  // namespace detail

/// What `request::then` takes: it can be moved, and called with a `std::exception_ptr`.
template <class F>
concept completion_handler = std::move_constructible<F> && requires(F& handler) { handler(std::exception_ptr{}); };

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
  bool test() {
    if (detail::call* const work = value_.work.get(); value_.is_active()) detail::test_calls({&work, 1});
    return value_.is_over();
  }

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

  /// Has `handler` called once when the call has ended, with its error or with null: at once if it has, and else by the
  /// thread that sees it end. It must not communicate, wait or test. `wait` still gives the result or throws the error;
  /// if there is none, it throws what `handler` has thrown.
  template <completion_handler Handler>
  void then(Handler handler) {
    if constexpr (std::is_pointer_v<Handler>)
      if (handler == nullptr) throw argument_error{"then: the handler is a null pointer"};
    if (!value_.is_active()) return (void)handler(std::exception_ptr{value_.thrown});
    detail::add_callback(*value_.work, std::make_unique<detail::stored_callback<Handler>>(std::move(handler)));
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

}  // namespace detail

/// What a non-blocking call returns for its buffer argument `B`, as a forwarding reference deduces it: `request<B>` for
/// a temporary that owns its elements, else `request<>`.
template <class B>
using request_for = request<typename detail::handed_back<B>::type>;

}  // namespace coll
