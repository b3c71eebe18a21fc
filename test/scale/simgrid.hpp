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

// Its MPI_Ibarrier takes a poll of all ranks for each rank. This one takes a round for each doubling of the ranks, and
// its request is the receive of the current round.
struct dissemination_barrier {
  int start(MPI_Comm ranks, MPI_Request* request) {
    *this = {ranks};
    return next_round(request);
  }

  int test(MPI_Request* request, int* is_done, MPI_Status* status) {
    const bool is_round = *request != MPI_REQUEST_NULL && *request == round;
    if (const int code = PMPI_Test(request, is_done, status); !is_round || *is_done == 0) return code;
    const int code = next_round(request);
    *is_done = *request == MPI_REQUEST_NULL ? 1 : 0;
    return code;
  }

  int next_round(MPI_Request* request) {
    constexpr int unused_tag = 32767;
    int rank = 0, size = 0;
    PMPI_Comm_rank(comm, &rank);
    PMPI_Comm_size(comm, &size);
    round = MPI_REQUEST_NULL;
    if (distance < size) {
      PMPI_Irecv(nullptr, 0, MPI_BYTE, (rank + size - distance) % size, unused_tag, comm, &round);
      PMPI_Send(nullptr, 0, MPI_BYTE, (rank + distance) % size, unused_tag, comm);
      distance *= 2;
    }
    *request = round;
    return MPI_SUCCESS;
  }

  MPI_Comm comm = MPI_COMM_NULL;
  int distance = 1;
  MPI_Request round = MPI_REQUEST_NULL;
};

// These programs are in one barrier at a time.
inline dissemination_barrier current_barrier;
#define PMPI_Ibarrier current_barrier.start
#define MPI_Test current_barrier.test
