// Counts what the busiest rank does in one collective, from 2 to 256 ranks, by tracing its accesses to shared memory.
// It prints a table, and fails if a count grows faster than it should or a result is wrong.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <map>
#include <mutex>
#include <set>

#include "protocol/thread_team.hpp"
#include "protocol/trace.hpp"

namespace {

using namespace testing;

struct counts {
  std::size_t rounds = 0;   ///< Flags raised: one for each level of each step.
  std::size_t bytes = 0;    ///< Of the cache lines that it read or wrote, flags too; each counts once in a round.
  std::size_t writers = 0;  ///< The most ranks that wrote to one page in one step, and so into each other's prefetches.
};

constexpr std::size_t page_bytes = 4096;

class counter final : public memory_watcher {
 public:
  explicit counter(const thread_team& team) : team_(team) {}

  void access(const std::byte* address, std::size_t bytes, bool is_store) override {
    const std::size_t offset = std::uintptr_t(address) - std::uintptr_t(team_.memory.data());
    const std::size_t in_block = offset % team_.layout.block_bytes;
    // The roster is read only by waits that last long, as they do with far more threads than cores.
    if (bytes == 0 || offset >= team_.memory.handle().bytes || in_block < sizeof(shm::roster_entry)) return;
    for (std::size_t line = offset / 64; line <= (offset + bytes - 1) / 64; ++line)
      if (lines_.insert(line).second) total.bytes += 64;
    if (is_store && in_block >= team_.layout.slots_offset) written.back().insert(offset / page_bytes);
    if (!is_store || !is_flag(in_block)) return;
    if (total.rounds % team_.layout.levels == 0) written.emplace_back();
    ++total.rounds;
    lines_ = {offset / 64};
  }

  counts total;
  std::vector<std::set<std::size_t>> written{1};  ///< For each step, the pages of slots.

 private:
  [[nodiscard]] bool is_flag(std::size_t in_block) const {
    for (std::size_t box = 0; box != 2 * team_.layout.levels; ++box)
      if (in_block == shm::team_layout::mailbox_offset(box / 2, box)) return true;
    return false;
  }

  const thread_team& team_;
  std::set<std::size_t> lines_;
};

std::atomic<bool> has_failed = false;

void require(bool holds, const char* what, std::size_t size) {
  if (!holds && !has_failed.exchange(true)) std::printf("FAILED at %zu ranks: %s\n", size, what);
}

/// Sums `n` ones from each rank.
template <class T>
counts count_fold(std::size_t size, std::size_t n, inner::fold_scope scope = inner::fold_scope::all,
                  std::optional<shm::algorithm> forced = {}) {
  const thread_team team{size, {}};
  std::mutex adding;
  counts most;
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> writers;
  team.run([&](shm::team& ranks) {
    std::vector<T> data(n, T(1.0F));
    const inner::region both = inner::describe(data);
    if (forced) ranks.tuning.reset(size, std::array{shm::tuning_entry{shm::tuned::allreduce, *forced}});
    counter watcher{team};
    shm::slots_backend slots{ranks};
    watch_memory(&watcher);
    drive(slots, {scope == inner::fold_scope::all ? &patterns::allreduce : &patterns::scan, both, both,
                  inner::describe_reduction<T>(coll::op::sum), inner::transfer::no_root, scope});
    watch_memory(nullptr);
    const auto is_right = [&](T sum) {
      return std::size_t(float(sum)) == inner::operands_of(scope, ranks.rank(), size);
    };
    require(std::all_of(data.begin(), data.end(), is_right), "the sum", size);
    const std::scoped_lock lock{adding};
    most = {std::max(most.rounds, watcher.total.rounds), std::max(most.bytes, watcher.total.bytes), most.writers};
    for (std::size_t step = 0; step != watcher.written.size(); ++step)
      for (const std::size_t page : watcher.written[step])
        most.writers = std::max(most.writers, ++writers[{step, page}]);
  });
  return most;
}

}  // namespace

int main() {
  constexpr std::size_t long_bytes = std::size_t{1} << 20U;
  std::puts("Rounds and bytes of the busiest rank");
  std::puts("| Ranks | barrier | allreduce, 8 B | scan, 8 B | bfloat16, 8 B | allreduce, 1 KiB | allreduce, 1 MiB |");
  for (const std::size_t size : {2, 4, 8, 16, 32, 64, 256}) {
    const std::size_t levels = size <= 8 ? 1 : size <= 64 ? 2 : 3;
    std::printf("| %zu |", size);
    const auto show = [&](const counts& seen, std::size_t most_rounds, std::size_t most_bytes) {
      std::printf(" %zu, %zu |", seen.rounds, seen.bytes);
      require(seen.rounds != 0 && seen.rounds <= most_rounds, "too many rounds", size);
      require(seen.bytes != 0 && seen.bytes <= most_bytes, "too many bytes", size);
    };
    // At each level a rank fills its own mailbox and reads seven others.
    const std::size_t flags = levels * 9 * 64;
    show(count_fold<float>(size, 0), levels, flags);
    show(count_fold<float>(size, 2), levels, flags);
    show(count_fold<float>(size, 2, inner::fold_scope::inclusive), levels, flags);
    show(count_fold<coll::bfloat16>(size, 4), levels, flags);
    show(count_fold<float>(size, 256), levels, flags + levels * 9 * 1024);
    // The data is dealt, folded and fetched, whatever the number of ranks.
    if (size <= 64) show(count_fold<float>(size, long_bytes / 4), levels * 9, 3 * long_bytes + 9 * flags);
    std::puts("");
  }
  std::puts("\nAt 16 ranks: rounds, bytes, and writers of one page");
  for (const std::size_t bytes : {std::size_t{16} << 10U, std::size_t{256} << 10U}) {
    std::printf("| allreduce, %zu KiB |", bytes >> 10U);
    for (const auto forced : {shm::algorithm::sliced, shm::algorithm::two_shot, shm::algorithm::ring}) {
      const counts seen = count_fold<float>(16, bytes / 4, inner::fold_scope::all, forced);
      std::printf(" %s %zu, %zu, %zu |", std::string{shm::algorithm_names[std::size_t(forced)]}.c_str(), seen.rounds,
                  seen.bytes, seen.writers);
      require(seen.rounds == 4 && seen.bytes <= 3 * bytes + 8192, "too many rounds or bytes", 16);
    }
    std::puts("");
    require(count_fold<float>(16, bytes / 4).writers == 1, "the usual algorithm has writers side by side", 16);
  }
  return has_failed ? 1 : 0;
}
