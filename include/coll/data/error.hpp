// The exceptions of coll, and the place in the caller's code that they name.
#pragma once

#include <source_location>
#include <stdexcept>

#include "coll/data/hash.hpp"
#include "coll/data/text.hpp"

namespace coll {

/// The base of every exception of coll. It is thrown itself when a communicator is broken or a peer is gone.
class [[gnu::visibility("default")]] error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument is wrong whatever the other ranks do: a bad rank, tag, size, shape or overlap.
class [[gnu::visibility("default")]] argument_error : public error {
 public:
  using error::error;
};

/// Ranks disagree on something that they must share, or a message does not fit its receive.
class [[gnu::visibility("default")]] mismatch_error : public error {
 public:
  using error::error;
};

/// A wait lasted longer than the communicator's timeout.
class [[gnu::visibility("default")]] timeout_error : public error {
 public:
  using error::error;
};

/// An MPI call failed. The message holds MPI's own text.
class [[gnu::visibility("default")]] mpi_error : public error {
 public:
  /// `code` is what the MPI call returned.
  mpi_error(const std::string& message, int code) : error(message), code_(code) {}

  /// What the MPI call returned.
  [[nodiscard]] int code() const noexcept { return code_; }

 private:
  int code_;
};

/// A call to the device's runtime failed. The message holds the call and the runtime's own text.
class [[gnu::visibility("default")]] device_error : public error {
 public:
  using error::error;
};

/// A file cannot be saved or loaded. All ranks get the same one, and the communicator still works.
class [[gnu::visibility("default")]] io_error : public error {
 public:
  using error::error;
};

namespace detail {

/// " at file:line", with the file's folders or without. What `emplace` and its like make sees the place of their own
/// code, which would only mislead.
[[gnu::cold]] inline std::string place_text(const char* file, std::uint32_t line, bool with_folders = true) {
  if (std::strstr(file, "/include/c++/") != nullptr || std::strstr(file, "/include/g++") != nullptr)
    return text({" (made by emplace or the like)"});
  const char* const slash = with_folders ? nullptr : std::strrchr(file, '/');
  return text({" at ", slash != nullptr ? slash + 1 : file, ":", line});
}

/// A call of coll, and where the user made it.
struct call_site {
  hashed_name name;
  std::source_location where;

  [[nodiscard, gnu::cold]] std::string label() const {
    return text({name.text, place_text(where.file_name(), where.line())});
  }

  [[nodiscard, gnu::cold]] std::string message(text_pieces cause) const {
    std::string result = text({label(), ": "});
    append(result, cause);
    return result;
  }

  template <class Error = argument_error>
  [[noreturn, gnu::cold, gnu::noinline]] void fail(text_pieces cause) const {
    throw Error(message(cause));
  }
};

/// Call it in a handler. A device's errors arise where the call is not known, so they get its name and place here.
[[noreturn, gnu::cold]] inline void rethrow_at(const call_site& site) {
  try {
    throw;
  } catch (const device_error& cause) {
    site.fail<device_error>({cause.what()});
  }
}

}  // namespace detail
}  // namespace coll
