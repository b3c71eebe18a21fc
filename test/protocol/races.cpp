// Seeded runs of the shared-memory protocols against serial results, for ThreadSanitizer to watch.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <span>

#include "coll/backend/shm/assisted_fold.hpp"
#include "coll/backend/shm/pair.hpp"
#include "coll/backend/shm/shared_buffers.hpp"
#include "protocol/thread_team.hpp"

namespace {

using namespace testing;
using word = std::uint64_t;
using words = std::span<word>;

/// Its upper half is odd, so that no product of such halves becomes 0.
word value(std::size_t call, std::size_t rank, std::size_t i) {
  return inner::mix(inner::mix(call + 1, rank), i) | word{1} << 32U;
}

/// Composes x -> ax + b, with a and b in the halves of a word. That is associative but does not commute.
word compose(word f, word g) {
  const auto low = [](word x) { return x & 0xffffffffU; };
  return low((f >> 32U) * (g >> 32U)) << 32U | low(low(f) * (g >> 32U) + low(g));
}

word fold_of_first(std::size_t count, std::size_t call, std::size_t i) {
  word total = value(call, 0, i);
  for (std::size_t rank = 1; rank != count; ++rank) total = compose(total, value(call, rank, i));
  return total;
}

thread_local bool may_fold = false;

/// One rank's side of a run. All ranks draw the same calls.
class caller {
 public:
  static constexpr std::size_t most = 400;  ///< Elements for each rank.
  static std::size_t part_bytes(std::size_t ranks) { return 2 * most * ranks * sizeof(word); }

  caller(shm::team& ranks, std::byte* area)
      : ranks_(ranks), me_(ranks.rank()), size_(ranks.size()), ordinary_(2 * most * size_), delays_(me_ + 1) {
    in_place_.areas().add(area, part_bytes(size_), me_);
    shared_ = reinterpret_cast<word*>(area + me_ * part_bytes(size_));
  }

  /// Returns how many elements were wrong.
  std::size_t run(std::size_t calls) {
    for (call_ = 0; call_ != calls; ++call_) {
      n_ = choices_() % (choices_() % 2 == 0 ? 8 : most);
      root_ = choices_() % size_;
      const unsigned memory = choices_() % 3;
      word* const first = memory == 0 || (memory == 1 && me_ != root_) ? shared_ : ordinary_.data();
      in_ = {first, n_ * size_};
      out_ = {first + most * size_, n_ * size_};
      for (std::size_t i = 0; i != in_.size(); ++i) in_[i] = input(me_, i);
      if (delays_() % 8 == 0) std::this_thread::sleep_for(std::chrono::microseconds{delays_() % 200});
      digest_ = call_;
      is_assisted_ = choices_() % 3 == 0;
      may_fold = me_ == root_ || delays_() % 2 == 0;
      choose_algorithms();
      make_call(choices_() % 11);
    }
    return wrong_;
  }

 private:
  [[nodiscard]] word input(std::size_t rank, std::size_t i) const { return value(call_, rank, i); }

  void choose_algorithms() {
    std::vector<shm::tuning_entry> entries;
    for (std::size_t i = 0; i != shm::operation_names.size(); ++i) {
      const auto names = shm::algorithms_of(shm::tuned(i));
      entries.push_back(
          {shm::tuned(i), shm::algorithm(&names[choices_() % names.size()] - shm::algorithm_names.data())});
    }
    ranks_.tuning.reset(size_, entries);
  }

  /// A sum commutes, and so may go round a ring.
  void sum() {
    const words data = in_.first(n_);
    const inner::region both = inner::describe(data);
    const shm::tuning_entry ring{shm::tuned::allreduce, shm::algorithm::ring};
    ranks_.tuning.reset(size_, {&ring, 1});
    is_assisted_ = false;
    perform({&patterns::allreduce, both, both, inner::describe_reduction<word>(coll::op::sum)});
    expect(data, [&](std::size_t i) {
      word total = 0;
      for (std::size_t rank = 0; rank != size_; ++rank) total += input(rank, i);
      return total;
    });
  }

  template <class Expected>
  void expect(words actual, Expected expected) {
    for (std::size_t i = 0; i != actual.size(); ++i) wrong_ += actual[i] != expected(i) ? 1 : 0;
  }

  inner::progress perform(inner::transfer task) {
    static constexpr inner::call_site site{"races", {}};
    task.site = &site;
    task.digest = digest_;
    if (is_assisted_ && task.op.type != nullptr) return drive(assisted_, task);
    const inner::progress state = drive(in_place_, task);
    return state == inner::progress::declined ? drive(slots_, task) : state;
  }

  void fold(inner::fold_scope scope, std::size_t root) {
    const words data = in_.first(n_);
    const inner::region both = inner::describe(data);
    const inner::transfer task{
        scope == inner::fold_scope::all ? &patterns::allreduce : &patterns::scan, both, both, op_, root, scope};
    perform(task);
    const std::size_t count = task.contributors(me_, size_);
    expect(data, [&](std::size_t i) { return count != 0 ? fold_of_first(count, call_, i) : input(me_, i); });
  }

  void disagree() {
    digest_ += me_ == root_ ? 1 : 0;
    n_ = me_ == root_ ? n_ / 2 : n_;
    const words data = in_.first(n_);
    const inner::region both = inner::describe(data);
    wrong_ += perform({&patterns::allreduce, both, both, op_}) != inner::progress::disagreed ? 1 : 0;
    expect(in_, [&](std::size_t i) { return input(me_, i); });
  }

  void make_call(unsigned kind) {
    const inner::region in = inner::describe(in_), out = inner::describe(out_);
    const inner::region one_in = in.window(0, n_ * sizeof(word)), one_out = out.window(0, one_in.bytes);
    const auto ins = inner::partition::even(in, one_in.bytes), outs = inner::partition::even(out, one_in.bytes);
    if (kind < 3) {
      fold(inner::fold_scope(kind), inner::transfer::no_root);
    } else if (kind == 3) {
      fold(inner::fold_scope::all, root_);
    } else if (kind == 4) {
      perform({&patterns::broadcast, in, in, {}, root_});
      expect(in_, [&](std::size_t i) { return input(root_, i); });
    } else if (kind == 5) {
      perform({&patterns::allgather, one_in, outs});
      expect(out_, [&](std::size_t i) { return input(i / n_, i % n_); });
    } else if (kind == 6) {
      perform({&patterns::scatter, ins, one_out, {}, root_});
      expect(out_.first(n_), [&](std::size_t i) { return input(root_, me_ * n_ + i); });
    } else if (kind == 7) {
      perform({&patterns::alltoall, ins, outs});
      expect(out_, [&](std::size_t i) { return input(i / n_, me_ * n_ + i % n_); });
    } else if (kind == 8) {
      perform({&patterns::reduce_scatter, ins, one_out, op_});
      expect(out_.first(n_), [&](std::size_t i) { return fold_of_first(size_, call_, me_ * n_ + i); });
    } else if (kind == 9) {
      sum();
    } else {
      disagree();
    }
  }

  shm::team& ranks_;
  std::size_t me_, size_;
  std::vector<word> ordinary_;
  std::minstd_rand choices_{7}, delays_;  // NOLINT(cert-msc32-c, cert-msc51-cpp): seeded on purpose
  shm::shared_buffers_backend in_place_{ranks_};
  shm::slots_backend slots_{ranks_};
  static constexpr auto may_fold_ = [] { return may_fold; };
  shm::assisted_fold assisted_{&ranks_, may_fold_};
  bool is_assisted_ = false;
  word digest_ = 0;
  word* shared_ = nullptr;
  word (*callable_)(word, word) = &compose;
  inner::reducer op_ = inner::describe_reduction<word>(callable_);
  std::size_t call_ = 0, n_ = 0, root_ = 0, wrong_ = 0;
  words in_, out_;
};

}  // namespace

TEST_CASE("collectives, through the slots, assisted and in place") {
  for (const std::size_t size : {2, 3, 5, 9}) {
    for (const inner::limits& bounds : {inner::limits{}, inner::limits{.slot_bytes = 512, .fan = 2}}) {
      const inner::os::segment area = shared_zeros(size * caller::part_bytes(size));
      thread_team{size, bounds}.run([&](shm::team& ranks) {
        const std::size_t wrong = caller{ranks, area.data()}.run(size < 4 ? 400 : 120);
        CHECK_MESSAGE(wrong == 0, "at ", size, " ranks with fan ", bounds.fan);
      });
    }
  }
}

TEST_CASE("the pairs of plans") {
  using pair = shm::pair<std::uint64_t, std::uint64_t>;
  const std::size_t block_bytes = pair::block_bytes(800);
  const inner::os::segment memory = shared_zeros(2 * block_bytes);
  on_threads(2, [&](std::size_t side) {
    const pair link{memory.data(), block_bytes, side};
    std::size_t wrong = 0;
    for (std::uint64_t run = 1; run != 3000; ++run) {
      const std::size_t sent = (run + side) % 3 * 50;
      const words out{reinterpret_cast<word*>(link.outbox(run, sent * sizeof(word))), sent};
      for (std::size_t i = 0; i != sent; ++i) out[i] = value(run, side, i);
      link.post(run, sent);
      while (link.arrived(run) == nullptr) std::this_thread::yield();
      const std::size_t got = *link.arrived(run);
      const words in{reinterpret_cast<word*>(link.inbox(run, got * sizeof(word))), got};
      wrong += got != (run + 1 - side) % 3 * 50 ? 1 : 0;
      for (std::size_t i = 0; i != got; ++i) wrong += in[i] != value(run, 1 - side, i) ? 1 : 0;
    }
    CHECK(wrong == 0);
  });
}

TEST_CASE("copies of chunks, at any alignment and with either kind of store") {
  std::vector<std::byte> from(5000);
  for (std::size_t i = 0; i != from.size(); ++i) from[i] = std::byte(value(0, 0, i));
  for (const std::size_t bytes : {511, 512, 1100, 4096, 4161}) {
    for (const std::size_t shift : {0, 1, 16, 63}) {
      std::vector<std::byte> expected(from.size());
      std::copy_n(&from[3], bytes, &expected[shift]);
      std::vector<std::vector<std::byte>> to(8, std::vector<std::byte>(from.size()));
      inner::copy_bytes(&to[0][shift], &from[3], bytes, inner::stores::cached);
      inner::copy_bytes(&to[1][shift], &from[3], bytes, inner::stores::streaming);
      inner::copy_beside(
          {&to[2][shift], &from[3], &to[3][shift], &from[3], bytes, inner::stores::cached, true, &to[4][shift]});
      inner::copy_beside({&to[5][shift], &from[3], &to[6][shift], &from[3], bytes, inner::stores::streaming});
      inner::copy_claimed(&to[7][shift], &from[3], bytes);
      CHECK(std::count(to.begin(), to.end(), expected) == 8);
    }
  }
}
