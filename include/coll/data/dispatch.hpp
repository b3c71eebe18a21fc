// Indirect calls that keep a program from compiling what it never runs.
#pragma once

#include <utility>

namespace coll::detail {

/// Calls a virtual function. For a plain call g++ -O2 optimizes every override that it has seen, and all that those
/// call, only to drop them afterwards. Through a pointer to member it does not, and the machine code is the same.
template <class Member, class Object, class... Arguments>
[[gnu::always_inline]] inline decltype(auto) dispatch(Member function, Object& object, Arguments&&... arguments) {
  return (object.*function)(std::forward<Arguments>(arguments)...);
}

/// Borrows a callable, so that what runs it is compiled once.
template <class Signature>
class callback;
template <class Result, class... Arguments>
class callback<Result(Arguments...)> {
 public:
  callback() = default;
  template <class Callable>
  callback(const Callable& callable)
      : callable_(&callable),
        call_([](const void* self, Arguments... given) { return (*static_cast<const Callable*>(self))(given...); }) {}

  Result operator()(Arguments... given) const { return call_(callable_, given...); }
  explicit operator bool() const { return call_ != nullptr; }

 private:
  const void* callable_ = nullptr;
  Result (*call_)(const void*, Arguments...) = nullptr;
};

}  // namespace coll::detail
