// Temporaries that a request must not outlive.
#pragma once

#include <memory>

#include "coll/data/buffer.hpp"

namespace coll::detail {

/// Copies share what it keeps.
class keepalive {
 public:
  /// Takes over an rvalue whose destructor may free something, such as a handle that counts references. Returns the
  /// object to use from now on.
  template <class T>
  auto& keep(T&& object) {
    if constexpr (std::is_reference_v<T> || std::is_trivially_destructible_v<T> || !std::move_constructible<T>) {
      return object;
    } else {
      const auto kept = std::make_shared<std::remove_const_t<T>>(std::forward<T>(object));
      kept_.emplace_back(kept);
      return static_cast<T&>(*kept);
    }
  }

 private:
  std::vector<std::shared_ptr<void>> kept_;
};

}  // namespace coll::detail
