// Mends what SimGrid 3.32's MPI gets wrong or lacks. It is included before anything else, and only for SimGrid.
#pragma once

#include <mpi.h>

// The ranks of a node find their shared memory through their process.
#undef getpid

// An enumerator there, where the standard has an int.
#define MPI_SUCCESS 0

// Their declarations are misspelled.
#undef MPI_CXX_FLOAT_COMPLEX
#undef MPI_CXX_DOUBLE_COMPLEX
#undef MPI_CXX_LONG_DOUBLE_COMPLEX
#define MPI_CXX_FLOAT_COMPLEX MPI_C_FLOAT_COMPLEX
#define MPI_CXX_DOUBLE_COMPLEX MPI_C_DOUBLE_COMPLEX
#define MPI_CXX_LONG_DOUBLE_COMPLEX MPI_C_LONG_DOUBLE_COMPLEX

// It is declared without const, and not implemented. coll counts only bytes with it.
inline int MPI_Get_elements_x(const MPI_Status* status, MPI_Datatype type, MPI_Count* elements) {
  int count = 0;
  const int code = MPI_Get_count(status, type, &count);
  *elements = count;
  return code;
}

// It sends every operand to every rank, and gets a user's operation wrong.
#define PMPI_Iallreduce(in, out, count, type, op, comm, request) \
  (*(request) = MPI_REQUEST_NULL, PMPI_Allreduce(in, out, count, type, op, comm))
