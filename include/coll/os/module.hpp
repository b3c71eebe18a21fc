// Keeps a shared library that uses coll loaded. MPI, requests and communicators go on pointing into its code.
#pragma once

namespace coll::detail::os {

/// Makes `dlclose` leave in place the library that holds `address`. Returns whether that is a library.
bool pin_module(const void* address);

/// Hidden, so that every module has its own.
[[gnu::visibility("hidden")]] inline const bool is_pinned = pin_module(&is_pinned);

}  // namespace coll::detail::os
