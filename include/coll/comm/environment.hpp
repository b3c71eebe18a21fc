// Starts and ends MPI.
#pragma once

#include <exception>

#include "coll/comm/communicator.hpp"

namespace coll {

/// Which threads may communicate.
enum class threads : std::uint8_t {
  single,      ///< The process has one thread.
  funneled,    ///< Only the thread that started MPI.
  serialized,  ///< Any, one at a time.
  multiple     ///< Any, at any time.
};

/// What an environment can be asked for.
struct environment_options {
  coll::threads threads = coll::threads::funneled;  ///< The least support that the program needs.
};

/// Starts MPI unless someone else has, and then also ends it. Making one is collective over all ranks.
class environment {
 public:
  /// @throws error if MPI has ended or lacks the thread support; argument_error if a `COLL_` variable is invalid.
  environment(int& argc, char**& argv, environment_options choices = {},
              std::source_location where = std::source_location::current())
      : session_(&argc, &argv, choices.threads, {"environment", where}), world_(MPI_COMM_WORLD, {}, where) {}

  /// The same, for a program that does not have its arguments at hand.
  explicit environment(environment_options choices = {}, std::source_location where = std::source_location::current())
      : session_(nullptr, nullptr, choices.threads, {"environment", where}), world_(MPI_COMM_WORLD, {}, where) {}

  /// All ranks, with the settings of the `COLL_` variables.
  [[nodiscard]] communicator world() const { return world_; }

  /// A new communicator of this rank alone, with the settings of `world`.
  [[nodiscard]] communicator self(std::source_location where = std::source_location::current()) const {
    return communicator{MPI_COMM_SELF, world_.options(), where};
  }

 private:
  class session {
   public:
    session(int* argc, char*** argv, threads support, const detail::call_site& site);
    session(const session&) = delete;
    session& operator=(const session&) = delete;

    ~session() { end(); }

   private:
    void end();

    MPI_Comm meeting_place_ = MPI_COMM_NULL;  ///< Null if someone else started MPI.
    int exceptions_ = std::uncaught_exceptions();
  };

  session session_;
  communicator world_;
};

}  // namespace coll
