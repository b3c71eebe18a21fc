// The buffers of a collective, and how one is described and raced.
#pragma once

#include <bit>
#include <numeric>

#ifdef COLL_BENCH_BOOST
#include <boost/mpi/collectives.hpp>
#endif

#include "session.hpp"

namespace bench {

/// How long a buffer is, in ranks' parts. Ragged parts are by turns half as long again and half as long.
enum class length { none, part, all_parts, ragged_part, all_ragged_parts };

/// A part has `n` floats, which the axis forms see as `rows` x `columns`. What a careful user of MPI would make once
/// is made here, outside the timing.
class arena {
 public:
  arena(const session& at, length in_length, length out_length)
      : comm(at.comm), mpi(at.mpi), rank(at.rank), ranks(at.ranks) {
    const std::size_t floats = std::max<std::size_t>(at.bytes / sizeof(float), 1);
    rows = std::min<int>(1 << (std::bit_width(floats) - 1) / 2, 1 << std::countr_zero(floats));
    n = int(floats), columns = n / rows;
    for (int r = 0; r != ranks; ++r) counts.push_back(count_of(r)), pair_counts.push_back(count_of(rank + r));
    std::exclusive_scan(counts.begin(), counts.end(), std::back_inserter(offsets), 0);
    std::exclusive_scan(pair_counts.begin(), pair_counts.end(), std::back_inserter(pair_offsets), 0);
    even_counts.assign(ranks, n), ones.assign(ranks, 1);
    std::exclusive_scan(ones.begin(), ones.end(), std::back_inserter(all_ranks), 0);
    in_.resize(size_of(in_length)), out_.resize(size_of(out_length));
    in = in_, out = out_;

    MPI_Datatype strided = MPI_DATATYPE_NULL;
    MPI_Type_vector(rows, columns, ranks * columns, MPI_FLOAT, &strided);
    MPI_Type_create_resized(strided, 0, MPI_Aint(columns * sizeof(float)), &block);
    MPI_Type_commit(&block);
    MPI_Type_free(&strided);
  }
  arena(const arena&) = delete;
  ~arena() { MPI_Type_free(&block); }

  /// Collective. Moves `in` and `out` to shared buffers, and returns whether those did get shared memory.
  bool share() {
    in_ = std::vector<float>{}, out_ = std::vector<float>{};
    shared_in_ = {comm, in.size()}, shared_out_ = {comm, out.size()};
    in = shared_in_, out = shared_out_;
    return shared_in_.is_shared();
  }

  /// Small whole numbers, so that sums are exact in any order.
  static float value(int rank, std::size_t i) { return float(i % 1009 + 3 * rank); }
  static float sum(int ranks, std::size_t i) { return float(i % 1009 * ranks + 3 * ranks * (ranks - 1) / 2); }

  void refill() {
    next_root_ = 0;
    for (std::size_t i = 0; i != in.size(); ++i) in[i] = value(rank, i);
    std::fill(out.begin(), out.end(), -1);
  }

  /// With a root that stays, senders can run ahead of receivers, and the data never changes.
  int root() { return std::exchange(next_root_, next_root_ + 1 == ranks || !moves_root ? 0 : next_root_ + 1); }

  [[nodiscard]] int count_of(int r) const { return r % ranks % 2 == 0 ? n + n / 2 : n - n / 2; }

  /// Room for all parts, for the baselines that pack.
  float* packed() {
    packed_.resize(std::size_t(n) * ranks);
    return packed_.data();
  }

  const coll::communicator& comm;
  MPI_Comm mpi;
#ifdef COLL_BENCH_BOOST
  boost::mpi::communicator boost{mpi, boost::mpi::comm_attach};
#endif
  int rank, ranks, n, rows, columns;
  bool moves_root = true;
  std::span<float> in, out;
  std::vector<int> counts, offsets;            ///< Of the ragged parts.
  std::vector<int> pair_counts, pair_offsets;  ///< What this rank and each other one swap in `alltoallv`.
  std::vector<int> even_counts;                ///< `n` for each rank.
  std::vector<int> ones, all_ranks;            ///< Counts and places of one `block` for each rank.
  MPI_Datatype block = MPI_DATATYPE_NULL;      ///< One part within all parts joined along axis 1.

 private:
  [[nodiscard]] std::size_t size_of(length kind) const {
    const std::array<int, 5> sizes{0, n, n * ranks, counts[rank], offsets.back() + counts.back()};
    return sizes[int(kind)];
  }

  std::vector<float> in_, out_, packed_;
  coll::shared_buffer<float> shared_in_, shared_out_;
  int next_root_ = 0;
};

struct way {
  const char* name;
  void (*run)(arena&);
};

#ifdef COLL_BENCH_BOOST
#define COLL_BENCH_BY_BOOST(...)                           \
  way {                                                    \
    "Boost.MPI", [](arena& a) { boost::mpi::__VA_ARGS__; } \
  }
#else
#define COLL_BENCH_BY_BOOST(...)
#endif
#define COLL_BENCH_BY(name, ...)        \
  way {                                 \
    name, [](arena& a) { __VA_ARGS__; } \
  }

/// Off the root an output keeps what it was filled with.
inline float on_root(const arena& a, float value) { return a.rank == 0 ? value : -1; }

struct collective {
  const char* name;
  length in, out;  ///< Without an output it works in place.
  /// Element `i` of this rank's result, where rank 0 is the root.
  float (*expected)(const arena&, std::size_t i);
  std::vector<way> ways;  ///< coll's comes first, and then MPI's.

  [[nodiscard]] bool is_rooted() const {
    constexpr std::string_view rooted[]{"reduce", "broadcast", "gather", "scatter", "gatherv", "scatterv"};
    return std::ranges::count(rooted, name) != 0;
  }
};

/// In the shared form only coll's operands move; the baselines always work in ordinary memory.
enum class form { usual, shared, fixed_root };

inline void race_collective(const session& at, const collective& call, form how) {
  const auto is_wide = [&](length kind) { return kind == length::all_parts || kind == length::all_ragged_parts; };
  const double longest = double(at.bytes) * (is_wide(call.in) || is_wide(call.out) ? at.ranks : 1);
  if (!at.fits((how == form::shared ? 5 : 3) * longest)) return;
  arena theirs{at, call.in, call.out};
  theirs.moves_root = how != form::fixed_root;
  std::optional<arena> shared;
  const bool fell_back =
      how == form::shared && !shared.emplace(at, call.in, call.out).share() && !has_two_levels(at.comm);
  arena& ours = shared ? *shared : theirs;
  std::vector<contestant> field;
  field.reserve(call.ways.size() + 1);
  for (const way& each : call.ways)
    field.push_back({each.name, [&a = field.empty() ? ours : theirs, run = each.run] { run(a); }});
  // A check makes a rooted call wait for all ranks, where MPI's may return at once.
  if (call.is_rooted() && at.bytes <= 64 * kib)
    field.push_back({"MPI + barrier", [&] { call.ways[1].run(theirs), MPI_Barrier(at.mpi); }});
  const auto refill = [&] {
    theirs.refill();
    if (shared) shared->refill();
  };
  at.contest(fell_back ? "not shared" : "", ours.n * sizeof(float), field, refill, [&](const contestant& runner) {
    const arena& a = runner.name == "coll" ? ours : theirs;
    return matches(call.out == length::none ? a.in : a.out, [&](std::size_t i) { return call.expected(a, i); });
  });
}

inline std::vector<operation> operations_of(const std::vector<collective>& calls, form how = form::usual) {
  std::vector<operation> all;
  all.reserve(calls.size());
  for (const collective& call : calls)
    all.push_back({std::string{call.name} + std::array{"", "_shared", "_fixed_root"}[int(how)],
                   {8, kib, 16 * kib, 256 * kib, 4 * mib, 64 * mib},
                   [call, how](const session& at) { race_collective(at, call, how); }});
  return all;
}

}  // namespace bench
