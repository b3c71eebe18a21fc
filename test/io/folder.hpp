// A place for a test's files.
#pragma once

#include <unistd.h>

#include <filesystem>

#include "support/testing.hpp"

namespace testing {

/// Collective. It is new, the same on all ranks, and gone in the end.
struct folder {
  folder() {
    std::string name = std::filesystem::temp_directory_path() / "coll_XXXXXX";
    if (world().rank() == 0) REQUIRE(mkdtemp(name.data()) != nullptr);
    coll::broadcast(world(), name, coll::root{0});
    path = name;
  }
  folder(const folder&) = delete;
  folder& operator=(const folder&) = delete;
  ~folder() {
    coll::barrier(world());
    if (world().rank() == 0) std::filesystem::remove_all(path);
  }

  std::filesystem::path operator/(const std::string& name) const { return path / name; }

  std::filesystem::path path;
};

}  // namespace testing
