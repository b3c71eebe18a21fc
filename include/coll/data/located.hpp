// Brings the caller's location into a variadic function, which cannot have a last parameter for it.
#pragma once

#include <source_location>

#include "coll/data/integer.hpp"

namespace coll {

/// The first of several integer arguments. Any integer becomes one, and with it the place that errors name.
class located_integer {
 public:
  /// The call that takes it checks the value.
  template <integer T>
  constexpr located_integer(T number, std::source_location caller = std::source_location::current())
      : value_(number), where_(caller) {}

  /// Where the integer was written.
  [[nodiscard]] constexpr std::source_location where() const { return where_; }

 private:
  friend detail::private_access;

  detail::any_integer value_;
  std::source_location where_;
};

}  // namespace coll
