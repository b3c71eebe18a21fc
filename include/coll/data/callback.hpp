// Borrows a callable, so that what runs it is compiled once.
#pragma once

namespace coll::detail {

template <class... Arguments>
class callback {
 public:
  template <class Callable>
  callback(const Callable& callable)
      : callable_(&callable),
        call_([](const void* self, Arguments... given) { (*static_cast<const Callable*>(self))(given...); }) {}

  void operator()(Arguments... given) const { call_(callable_, given...); }

 private:
  const void* callable_;
  void (*call_)(const void*, Arguments...);
};

}  // namespace coll::detail
