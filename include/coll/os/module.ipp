#pragma once

#include <dlfcn.h>

#include "coll/data/linkage.hpp"
#include "coll/os/module.hpp"

namespace coll::detail::os {

COLL_DETAIL_INLINE bool pin_module(const void* address) {
  Dl_info found{};
  if (dladdr(address, &found) != 0 && dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) != nullptr)
    return true;
  (void)dlerror();  // NOLINT(concurrency-mt-unsafe): or the program would find this error among its own
  return false;
}

}  // namespace coll::detail::os
