// What a back end is given, and how it is driven.
#pragma once

#include "coll/data/reducer.hpp"
#include "coll/memory/partition.hpp"

namespace coll::detail {

/// What one step of resumable work has come to.
enum class progress : std::uint8_t {
  waiting,   ///< Nothing can be done now.
  moved,     ///< Something was done, and more may be possible.
  done,      ///< It is over.
  declined,  ///< All ranks leave the transfer to the next back end. No buffer has been written.
  disagreed  ///< All ranks have learned that their digests differ. No buffer has been written.
};

/// Which ranks' inputs each rank's result combines.
enum class fold_scope : std::uint8_t { all, inclusive, exclusive };

constexpr std::size_t operands_of(fold_scope scope, std::size_t rank, std::size_t size) {
  return scope == fold_scope::all ? size : scope == fold_scope::inclusive ? rank + 1 : rank;
}

struct pattern;

/// The inputs that travel with an exchange of sizes, where a back end makes that in one step.
struct riders {
  static constexpr std::size_t most_bytes = 2048;

  /// A message of MPI's has the sizes, a word that tells whether an input is offered, and that input.
  [[nodiscard]] std::size_t head_bytes() const { return sizes_bytes + sizeof(std::size_t); }
  [[nodiscard]] std::size_t message_bytes() const { return head_bytes() + most_bytes; }
  [[nodiscard]] std::size_t input_bytes() const { return is_offered && input != nullptr ? input->bytes : 0; }

  bool is_offered = false;
  const region* input = nullptr;  ///< Null on a rank that sends nothing.
  std::size_t sizes_bytes = 0;
  bool have_arrived = false;      ///< Those of all ranks.
  std::byte* messages = nullptr;  ///< One from each rank. Null if the inputs lie in the inboxes, behind the sizes.
};

/// One movement of data among all ranks. It is plain data, and borrows its regions.
struct transfer {
  static constexpr std::size_t no_root = dyn;

  /// For a fold: how many ranks' inputs make up the result of `rank`; 0 if it gets none.
  [[nodiscard]] std::size_t contributors(std::size_t rank, std::size_t size) const {
    return plays_root(rank) ? operands_of(scope, rank, size) : 0;
  }
  /// Where there is no root, all ranks play its part.
  [[nodiscard]] bool plays_root(std::size_t rank) const { return root == no_root || root == rank; }
  [[nodiscard]] bool is_allreduce() const { return scope == fold_scope::all && root == no_root; }

  const pattern* kind = nullptr;
  partition in{};   ///< Off the root of a scatter, it has no data. Where calls are checked, it tells all parts' sizes.
  partition out{};  ///< The same, off the root of a gather.
  reducer op{};
  std::size_t root = no_root;
  fold_scope scope = fold_scope::all;
  bool has_local_error = false;  ///< Counts as a digest that differs.
  std::uint64_t digest = 0;      ///< A back end that checks compares it before it writes.
  const call_site* site = nullptr;
  bool avoids_mpi = false;  ///< Whether a team keeps it even where MPI would be faster.
  riders* passengers = nullptr;
};

/// Runs one transfer at a time, and never blocks unless it has been told that it may.
class backend {
 public:
  /// Takes the first step, or returns false. `task` outlives the run.
  virtual bool start(const transfer& task) = 0;
  virtual progress advance() = 0;
  /// Whether other ranks may still depend on calls of `advance`.
  [[nodiscard]] virtual bool needs_polling() const { return true; }
  /// Gives the transfer up. It is called until it returns true: that no other rank of the node touches the buffers.
  virtual bool abandon() noexcept { return true; }

 protected:
  ~backend() = default;
};

namespace mpi {
class batch;
}
namespace shm {
class team;
struct level;
enum class algorithm : std::uint8_t;
enum class loan_round : std::uint8_t;
}  // namespace shm
namespace two_level {
class job;
struct algorithm;
}  // namespace two_level

/// All that an algorithm remembers from one step to the next.
struct cursor {
  std::size_t steps = 0;
  std::size_t offset = 0;
  std::size_t part = 0;
  bool is_ahead = false;  ///< Whether it has done some of the next step's work.
  shm::algorithm chosen{};
  shm::loan_round round{};
  void (*at_each_level)(shm::team&, const transfer&, cursor&, const shm::level&) = nullptr;
};

enum class transfer_kind : std::uint8_t { barrier, broadcast, fold, reduce_scatter, gather, scatter, alltoall };

/// Combines some bytes of each rank's operand into the targets of those that get a result.
using targeted_fold = void (*)(const shm::team&, const reducer&, std::size_t, fold_scope);

/// A kind of transfer, with its algorithm in each back end that any communicator may have. They come with the transfer
/// so that a program compiles only those that it calls.
struct pattern {
  transfer_kind id;
  /// Does the work between two meetings, and arrives at the next one unless it is done.
  progress (*shm)(shm::team&, const transfer&, cursor&);
  /// Makes the MPI calls of one round. Returns whether that was the last.
  bool (*mpi)(mpi::batch&, const transfer&, cursor&) = nullptr;
  /// Plans the work in two levels. Returns null if MPI is to do it.
  const two_level::algorithm* (*across_nodes)(two_level::job&) = nullptr;
  targeted_fold fold_to_targets = nullptr;
};

}  // namespace coll::detail
