// Starts and ends MPI.
#pragma once

#include <cstdlib>
#include <exception>
#include <optional>

#include "coll/comm/communicator.hpp"
#include "coll/transport/pending.hpp"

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

namespace detail {

/// Ends MPI for a rank that an exception took out of its environment, once the program has had its say about it.
class failed_exit {
 public:
  static void arrange(MPI_Comm meeting_place) {
    place() = meeting_place;
    (void)std::atexit(&end_job);
  }

 private:
  static MPI_Comm& place() {
    static MPI_Comm comm = MPI_COMM_NULL;
    return comm;
  }

  /// If all ranks come here, as after an error that all of them learn of, nobody is left waiting and MPI can just end.
  static void end_job() {
    if (mpi_has_ended()) return;
    (void)std::fflush(nullptr);
    MPI_Request everyone = MPI_REQUEST_NULL;
    MPI_Ibarrier(place(), &everyone);
    waiter wait{grace_period};
    for (int done = 0; MPI_Test(&everyone, &done, MPI_STATUS_IGNORE), done == 0;) {
      if (wait.pause()) continue;
      print_line({"an exception took this rank out of its coll::environment; ending the job"});
      MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Comm_free(&place());
    MPI_Finalize();
  }
};

}  // namespace detail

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
    [[gnu::noinline]] session(int* argc, char*** argv, threads support, const detail::call_site& site) {
      constexpr std::array levels{MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE};
      const int wanted = levels[static_cast<std::size_t>(support)];
      int provided = MPI_THREAD_SINGLE;
      if (detail::mpi_has_ended()) site.fail<error>({"MPI has ended, and cannot start again"});
      if (detail::mpi_has_started()) {
        MPI_Query_thread(&provided);
      } else {
        detail::check_mpi(MPI_Init_thread(argc, argv, wanted, &provided), site);
        detail::check_mpi(MPI_Comm_dup(MPI_COMM_WORLD, &meeting_place_), site);
      }
      // A plain MPI_Init reports a single thread, yet the default must work after it.
      if (provided >= wanted || support <= threads::funneled) return;
      end();
      site.fail<error>({"MPI runs with less thread support than was asked for"});
    }

    session(const session&) = delete;
    session& operator=(const session&) = delete;

    /// MPI_Finalize waits for all ranks, which an exception must not.
    ~session() {
      if (meeting_place_ != MPI_COMM_NULL && std::uncaught_exceptions() > exceptions_)
        detail::failed_exit::arrange(meeting_place_);
      else end();
    }

   private:
    void end() {
      if (meeting_place_ == MPI_COMM_NULL || detail::mpi_has_ended()) return;
      MPI_Comm_free(&meeting_place_);
      MPI_Finalize();
    }

    MPI_Comm meeting_place_ = MPI_COMM_NULL;  ///< Null if someone else started MPI.
    int exceptions_ = std::uncaught_exceptions();
  };

  session session_;
  communicator world_;
};

}  // namespace coll
