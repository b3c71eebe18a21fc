// Virtual calls that do not make a program compile the overrides that it never uses.
#pragma once

#include <utility>

namespace coll::detail {

/// Calls a virtual function. For a plain call g++ -O2 optimizes every override that it has seen, and all that those
/// call, only to drop them afterwards. Through a pointer to member it does not, and the machine code is the same.
template <class Member, class Object, class... Arguments>
[[gnu::always_inline]] inline decltype(auto) dispatch(Member function, Object& object, Arguments&&... arguments) {
  return (object.*function)(std::forward<Arguments>(arguments)...);
}

}  // namespace coll::detail
