// The path of a file, without the cost of <filesystem> in programs that have no use for it.
#pragma once

#include <concepts>

#include "coll/data/text.hpp"

// That header takes half a second to compile. Whoever has a path has included it, so a declaration will do.
#if defined(__GLIBCXX__) && __has_include(<bits/fs_fwd.h>)
#include <bits/fs_fwd.h>
#else
#include <filesystem>
#endif

namespace coll {
namespace detail {

/// A name that depends on the argument, so that the class need not be complete before there is one.
template <class Path>
using standard_path = std::conditional_t<std::is_void_v<Path>, void, std::filesystem::path>;

template <class Path>
concept converts_to_path = requires(const Path& path, void (&take)(standard_path<Path>)) { take(path); };

}  // namespace detail

/// A parameter that takes a string, or anything else that converts to `std::filesystem::path`.
class file_path {
 public:
  /// Copies it. A null pointer gives an empty path, which calls refuse.
  template <class Path>
    requires std::convertible_to<const Path&, std::string_view> || detail::converts_to_path<Path>
  file_path(const Path& path) {
    if constexpr (std::convertible_to<const Path&, const char*>) value_ = or_empty(path);
    else if constexpr (std::convertible_to<const Path&, std::string_view>) value_ = std::string_view{path};
    else value_ = [](const detail::standard_path<Path>& converted) { return converted.string(); }(path);
  }

 private:
  friend detail::private_access;

  static const char* or_empty(const char* path) { return path != nullptr ? path : ""; }

  std::string value_;
};

}  // namespace coll
