// The one place that includes MPI, with what every user of it needs: errors as exceptions, and clean-up at its end.
#pragma once

// MPI's C++ bindings left the standard in version 3; they cause warnings and need another library.
#pragma push_macro("OMPI_SKIP_MPICXX")
#pragma push_macro("MPICH_SKIP_MPICXX")
#undef OMPI_SKIP_MPICXX
#undef MPICH_SKIP_MPICXX
#define OMPI_SKIP_MPICXX 1
#define MPICH_SKIP_MPICXX 1
#include <mpi.h>
#pragma pop_macro("MPICH_SKIP_MPICXX")
#pragma pop_macro("OMPI_SKIP_MPICXX")

#include "coll/data/error.hpp"

namespace coll::detail {

/// What a call that cannot fail leaves in its last parameter.
template <class Result = int>
Result mpi_query(auto call, auto... arguments) {
  Result result{};
  call(arguments..., &result);
  return result;
}

[[noreturn, gnu::cold]] inline void throw_mpi_error(int code, const call_site& site) {
  char cause[MPI_MAX_ERROR_STRING]{};
  mpi_query(MPI_Error_string, code, cause);
  throw mpi_error(site.message({"MPI reports: ", cause}), code);
}

inline void check_mpi(int code, const call_site& site) {
  if (code != MPI_SUCCESS) throw_mpi_error(code, site);
}

inline bool mpi_has_started() { return mpi_query(MPI_Initialized) != 0; }
inline bool mpi_has_ended() { return mpi_query(MPI_Finalized) != 0; }

inline int largest_tag() {
  static const int largest = [] {
    int* value = nullptr;
    mpi_query(MPI_Comm_get_attr, MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&value));
    return *value;
  }();
  return largest;
}

inline void require_running_mpi(const call_site& site) {
  if (!mpi_has_started()) site.fail<error>({"MPI has not started; make a coll::environment first"});
  if (mpi_has_ended()) site.fail<error>({"MPI has ended"});
}

/// Has MPI_Finalize call `Action(object)` first, while MPI still works.
template <auto Action, class Object>
void at_finalize(Object* object) {
  const auto callback = [](MPI_Comm, int, void* attribute, void*) -> int {
    Action(static_cast<Object*>(attribute));
    return MPI_SUCCESS;
  };
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, callback, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, static_cast<void*>(object));
  MPI_Comm_free_keyval(&key);
}

}  // namespace coll::detail
