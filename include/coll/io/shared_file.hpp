// One file that all ranks have open in MPI-IO.
//
// Each opens it on a communicator of its own and makes no collective call of MPI-IO's: those block outside the engine,
// and where one rank fails in them, the others may hang or report success. The ranks meet through coll instead.
#pragma once

#include "coll/array/call.hpp"
#include "coll/io/npy_header.hpp"
#include "coll/os/file.hpp"

namespace coll::detail {

/// Leaves in each rank's words the bits that any rank has set.
inline void unite(call_sequence& via, std::span<std::size_t> words) {
  const region all = describe_bytes(words.data(), words.size_bytes());
  via({&patterns::size_table, all, all, size_table::union_of_words});
}

inline void broadcast_text(call_sequence& via, std::string& words, std::size_t root) {
  const auto send = [&](const region& bytes) { via({&patterns::broadcast, bytes, bytes, {}, root}); };
  std::size_t length = words.size();
  send(describe_bytes(&length, sizeof length));
  words.resize(length);
  send(describe_bytes(words.data(), length));
}

/// Gives all ranks the first rank's `failure` that is not empty.
[[gnu::cold]] inline void share_failure(call_sequence& via, std::string& failure) {
  const std::vector<std::size_t> keys = via.allgather<std::size_t>(failure.empty() ? 0 : hash_text(failure) | 1U);
  std::size_t first = 0;
  while (keys[first] == 0) ++first;
  rank_list alike;
  for (std::size_t rank = first; rank != keys.size(); ++rank)
    if (keys[rank] == keys[first]) alike.add(static_cast<int>(rank));
  broadcast_text(via, failure, first);
  if (to_size(std::count(keys.begin(), keys.end(), keys[first])) != keys.size())
    append(failure, {" (on ", alike.finish(), ")"});
}

/// Collective. If `work` throws an `io_error` on any rank, all throw that one, with `outcome` at its end.
inline void together(const communicator& comm, const file_site& site, const char* outcome, callback<void()> work) {
  std::string failure;
  communicate(comm, site.call, [&](call_sequence& via) {
    try {
      work();
    } catch (const io_error& cause) {
      failure = cause.what();
    } catch (const std::bad_alloc&) {
      failure = site.call.message({"there is not enough memory for a piece of the file"});
    }
    std::size_t has_failed = failure.size();
    unite(via, {&has_failed, 1});
    if (has_failed != 0) share_failure(via, failure);
  });
  if (!failure.empty()) throw io_error(failure + outcome);
}

inline void require_success(int error, const char* action, const file_site& site) {
  if (error != 0) site.fail({"cannot be ", action, ": ", os::file_error_text(error)});
}

/// None of its functions waits for another rank.
class shared_file {
 public:
  explicit shared_file(const file_site& site) : site_(site) {}
  shared_file(const shared_file&) = delete;
  shared_file& operator=(const shared_file&) = delete;
  ~shared_file() {
    if (file_ != MPI_FILE_NULL) MPI_File_close(&file_);
    if (alone_ != MPI_COMM_NULL) MPI_Comm_free(&alone_);
  }

  /// The system opens it first, since it tells causes better than MPI does.
  void open(const communicator& comm, const std::string& path, bool writes) {
    const int error = held_.open(path, writes ? O_RDWR : O_RDONLY);
    if (writes && error == ENOENT) site_.fail({"cannot be written: its folder is not the one that rank 0 sees"});
    require_success(error, "opened", site_);
    // Threads could not use MPI_COMM_SELF at once.
    auto self = mpi_query<MPI_Group>(MPI_Comm_group, MPI_COMM_SELF);
    const int code = MPI_Comm_create_group(state_of(comm)->internal, self, private_tag::unused, &alone_);
    MPI_Group_free(&self);
    check(code, "opened");
    // ROMIO takes what precedes a colon for a file system. Open MPI crashes on long paths, and fails on one letter.
    const bool is_plain = path.size() > 1 && path.size() < 200 && path.find(':') == std::string::npos;
    check(MPI_File_open(alone_, (is_plain ? path : held_.alias()).c_str(), writes ? MPI_MODE_RDWR : MPI_MODE_RDONLY,
                        MPI_INFO_NULL, &file_),
          "opened");
    MPI_File_set_errhandler(file_, MPI_ERRORS_RETURN);
  }

  [[nodiscard]] bool lies_at(const std::string& path) const { return held_.lies_at(path); }

  [[nodiscard]] std::size_t size() const {
    MPI_Offset bytes = 0;
    check(MPI_File_get_size(file_, &bytes), "read");
    return static_cast<std::size_t>(bytes);
  }

  void read(std::size_t offset, std::size_t bytes, void* to) const {
    move(MPI_File_read_at, offset, bytes, to, "read");
  }
  void write(std::size_t offset, std::size_t bytes, void* from) const {
    move(MPI_File_write_at, offset, bytes, from, "written");
  }

  /// A full disk may show only now. The system is asked too, since not every MPI passes on what it says.
  void finish_writing() {
    check(MPI_File_sync(file_), "written");
    MPI_File file = std::exchange(file_, MPI_FILE_NULL);
    check(MPI_File_close(&file), "written");
    require_success(held_.sync(), "written", site_);
  }

 private:
  void check(int code, const char* action) const {
    if (code == MPI_SUCCESS) return;
    char cause[MPI_MAX_ERROR_STRING]{};
    mpi_query(MPI_Error_string, code, cause);
    site_.fail({"cannot be ", action, "; MPI reports: ", cause});
  }

  /// Open MPI reports success whatever happens, and leaves a short count and `errno`.
  template <class Call>
  void move(Call call, std::size_t offset, std::size_t bytes, void* data, const char* action) const {
    for (std::size_t done = 0; done != bytes;) {
      MPI_Status status{};
      errno = 0;
      const int code = call(file_, static_cast<MPI_Offset>(offset + done), static_cast<std::byte*>(data) + done,
                            static_cast<int>(bytes - done), MPI_BYTE, &status);
      const int error = errno;
      const int count = code == MPI_SUCCESS ? mpi_query(MPI_Get_count, &status, MPI_BYTE) : 0;
      if (count <= 0) {
        require_success(error, action, site_);
        check(code, action);
        site_.fail({"cannot be ", action, " past byte ", offset + done});
      }
      done += to_size(count);
    }
  }

  const file_site& site_;
  os::open_file held_;
  MPI_Comm alone_ = MPI_COMM_NULL;
  MPI_File file_ = MPI_FILE_NULL;
};

}  // namespace coll::detail
