// Particles that leave for the two neighbors on a ring of ranks, beside what a careful user of plain MPI would write.
#pragma once

#include <cstring>
#include <memory_resource>
#include <random>

#include "session.hpp"

namespace bench {

/// Position, velocity and id, each in a vector of its own.
struct swarm {
  static constexpr std::size_t columns = 7, row_bytes = 8 * columns;

  /// The vectors begin at different places in their pages. Else they would compete for the same sets of the cache, and
  /// a loop over all of them would be slow.
  explicit swarm(std::size_t rows) : memory((rows + 1024) * row_bytes) {
    for (auto& each : of) each.reserve((rows / 512 + 1) * 512 + 72);
  }

  void resize(std::size_t rows) {
    for (auto& each : of) each.resize(rows);
  }

  [[nodiscard]] std::array<double*, columns> data() {
    std::array<double*, columns> result{};
    for (std::size_t k = 0; k != columns; ++k) result[k] = of[k].data();
    return result;
  }

  using vector = std::pmr::vector<double>;
  std::pmr::monotonic_buffer_resource memory;
  std::array<vector, columns> of{vector{&memory}, vector{&memory}, vector{&memory}, vector{&memory},
                                 vector{&memory}, vector{&memory}, vector{&memory}};
};

/// Lists of destinations, so many that the processor cannot learn their branches. In each, the same number of rows goes
/// to either side, so that a rank keeps its number of rows.
inline std::vector<std::vector<int>> ring_destinations(int rank, int ranks, std::size_t rows, double share) {
  const auto each_way = std::min(rows / 2, std::max<std::size_t>(std::lround(double(rows) * share / 2), 1));
  std::vector<int> list(rows, rank);
  std::fill_n(list.begin(), each_way, (rank + 1) % ranks);
  std::fill_n(list.rbegin(), each_way, (rank + ranks - 1) % ranks);
  std::vector<std::vector<int>> lists(std::clamp<std::size_t>(200'000 / rows, 1, 2000), list);
  std::mt19937 engine{static_cast<unsigned>(rank)};
  for (std::vector<int>& each : lists) std::shuffle(each.begin(), each.end(), engine);
  return lists;
}

/// All buffers are made once and are large enough, and a peer gets one message with whole rows.
class migration_by_hand {
 public:
  migration_by_hand(const session& at, const std::vector<int>& neighbors, swarm& particles, std::size_t rows)
      : at_(at),
        neighbors_(neighbors),
        particles_(particles),
        room_(rows * swarm::columns),
        out_(neighbors.size() * room_),
        in_(out_.size()),
        leavers_(rows + 1),
        sent_(at.ranks),
        received_(at.ranks),
        starts_(at.ranks) {
    for (std::size_t k = 0; k != neighbors.size(); ++k) starts_[neighbors[k]] = int(k * room_);
  }

  /// One loop packs the rows that leave, and moves up the others.
  std::size_t pack_in_one_loop(const std::vector<int>& to) {
    const auto data = begin_packing();
    const int rank = at_.rank;
    std::size_t kept = 0;
    for (std::size_t i = 0, rows = to.size(); i != rows; ++i) {
      if (to[i] != rank) {
        pack(data, i, to[i]);
        continue;
      }
#pragma GCC unroll 7
      for (double* const column : data) column[kept] = column[i];
      ++kept;
    }
    return kept;
  }

  /// The rows between two that leave are moved up by memmove.
  std::size_t pack_by_runs(const std::vector<int>& to) {
    const auto data = begin_packing();
    const std::size_t gone = pack_leavers(data, to);
    leavers_[gone] = to.size();
    for (double* const column : data)
      for (std::size_t k = 0; k != gone; ++k)
        std::memmove(column + leavers_[k] - k, column + leavers_[k] + 1, 8 * (leavers_[k + 1] - leavers_[k] - 1));
    return to.size() - gone;
  }

  /// The last rows fill the gaps. That moves far fewer rows, and loses their order.
  std::size_t pack_unordered(const std::vector<int>& to) {
    const auto data = begin_packing();
    std::size_t kept = to.size();
    for (std::size_t k = pack_leavers(data, to); k-- != 0;) {
      --kept;
      for (double* const column : data) column[leavers_[k]] = column[kept];
    }
    return kept;
  }

  void send_to_neighbors(std::size_t kept) {
    std::array<MPI_Request, 4> pending{};
    std::array<MPI_Status, 4> statuses{};
    MPI_Request* next = pending.data();
    for (const int peer : neighbors_) MPI_Irecv(&in_[starts_[peer]], int(room_), MPI_DOUBLE, peer, 0, at_.mpi, next++);
    for (const int peer : neighbors_)
      MPI_Isend(&out_[starts_[peer]], sent_[peer], MPI_DOUBLE, peer, 0, at_.mpi, next++);
    MPI_Waitall(int(next - pending.data()), pending.data(), statuses.data());
    for (std::size_t k = 0; k != neighbors_.size(); ++k)
      MPI_Get_count(&statuses[k], MPI_DOUBLE, &received_[neighbors_[k]]);
    unpack(kept);
  }

  /// As if the sources were not known.
  void send_to_any(std::size_t kept) {
    MPI_Alltoall(sent_.data(), 1, MPI_INT, received_.data(), 1, MPI_INT, at_.mpi);
    MPI_Alltoallv(out_.data(), sent_.data(), starts_.data(), MPI_DOUBLE, in_.data(), received_.data(), starts_.data(),
                  MPI_DOUBLE, at_.mpi);
    unpack(kept);
  }

 private:
  using pointers = std::array<double*, swarm::columns>;

  pointers begin_packing() {
    for (const int peer : neighbors_) sent_[peer] = 0;
    return particles_.data();
  }

  void pack(const pointers& data, std::size_t row, int peer) {
    double* next = &out_[starts_[peer] + sent_[peer]];
    sent_[peer] += swarm::columns;
#pragma GCC unroll 7
    for (const double* const column : data) *next++ = column[row];
  }

  std::size_t pack_leavers(const pointers& data, const std::vector<int>& to) {
    const int rank = at_.rank;
    std::size_t gone = 0;
    for (std::size_t i = 0, rows = to.size(); i != rows; ++i) leavers_[gone] = i, gone += to[i] != rank;
    for (std::size_t k = 0; k != gone; ++k) pack(data, leavers_[k], to[leavers_[k]]);
    return gone;
  }

  void unpack(std::size_t kept) {
    std::size_t rows = kept;
    for (const int peer : neighbors_) rows += received_[peer] / swarm::columns;
    particles_.resize(rows);
    const pointers data = particles_.data();
    for (const int peer : neighbors_)
      for (const double *next = &in_[starts_[peer]], *end = next + received_[peer]; next != end; ++kept)
#pragma GCC unroll 7
        for (double* const column : data) column[kept] = *next++;
  }

  const session& at_;
  const std::vector<int>& neighbors_;
  swarm& particles_;
  std::size_t room_;
  std::vector<double> out_, in_;
  std::vector<std::size_t> leavers_;
  std::vector<int> sent_, received_, starts_;
};

enum class migration_race : std::uint8_t { neighbors, any_ranks, unordered };

/// The first column after a rank has run its first list: its own rows, then those of the others.
inline std::vector<double> after_migration(const session& at, std::size_t rows, double share) {
  std::vector<double> own, arrived;
  for (int source = 0; source != at.ranks; ++source) {
    const std::vector<int> to = ring_destinations(source, at.ranks, rows, share)[0];
    for (std::size_t i = 0; i != rows; ++i)
      if (to[i] == at.rank) (source == at.rank ? own : arrived).push_back(1e10 * source + 8.0 * double(i));
  }
  own.insert(own.end(), arrived.begin(), arrived.end());
  return own;
}

inline void race_migration(const session& at, migration_race kind, int percent) {
  if (!at.fits(8.0 * double(at.bytes))) return;
  const std::size_t rows = std::max<std::size_t>(at.bytes / swarm::row_bytes, 2);
  const auto lists = ring_destinations(at.rank, at.ranks, rows, percent / 100.0);
  const std::vector<int> neighbors = coll::grid<1>{at.comm, {.periodic = {true}}}.neighbors();
  const coll::migration among{at.comm, neighbors};
  swarm all{rows};
  migration_by_hand hand{at, neighbors, all, rows};
  std::size_t turn = 0;
  const auto next = [&]() -> const std::vector<int>& { return lists[turn = turn + 1 < lists.size() ? turn + 1 : 0]; };
  const auto send = [&](std::size_t kept) {
    kind == migration_race::any_ranks ? hand.send_to_any(kept) : hand.send_to_neighbors(kept);
  };
  const auto by_coll = [&](auto&... vectors) {
    kind == migration_race::any_ranks ? coll::migrate(at.comm, next(), vectors...) : among(next(), vectors...);
  };
  std::vector<contestant> field{{"coll", [&] { std::apply(by_coll, all.of); }}};
  if (kind == migration_race::unordered) {
    field.push_back({"MPI unordered", [&] { send(hand.pack_unordered(next())); }});
  } else {
    field.push_back({"MPI one loop", [&] { send(hand.pack_in_one_loop(next())); }});
    field.push_back({"MPI memmove", [&] { send(hand.pack_by_runs(next())); }});
  }
  const auto reset = [&] {
    turn = lists.size();
    all.resize(rows);
    for (std::size_t k = 0; k != swarm::columns; ++k)
      for (std::size_t i = 0; i != rows; ++i) all.of[k][i] = 1e10 * at.rank + double(8 * i + k);
  };
  const std::vector<double> wanted = after_migration(at, rows, percent / 100.0);
  const auto is_right = [&](const contestant&) {
    std::vector<double> got(all.of[0].begin(), all.of[0].end()), expected = wanted;
    bool holds = true;
    for (std::size_t k = 0; k != swarm::columns; ++k)
      holds =
          holds && all.of[k].size() == rows && matches(all.of[k], [&](std::size_t i) { return got[i] + double(k); });
    if (kind == migration_race::unordered) std::ranges::sort(got), std::ranges::sort(expected);
    return holds && got == expected;
  };
  at.contest(std::to_string(percent) + "% leave", rows * swarm::row_bytes, field, reset, is_right);
}

inline group migrations() {
  const auto race_of = [](migration_race kind) {
    return [kind](const session& at) {
      for (const int percent : {3, 50}) race_migration(at, kind, percent);
    };
  };
  const std::vector<std::size_t> sizes{56 * 16, 7 * kib, 56 * kib, 896 * kib, 7 * mib, 56 * mib};
  return {"migrations",
          "Particles of 56 bytes in seven vectors, on a ring of ranks. A size is what one rank holds.",
          {{"migration", sizes, race_of(migration_race::neighbors)},
           {"migrate", sizes, race_of(migration_race::any_ranks)},
           {"migration_unordered", {56 * kib, 7 * mib}, race_of(migration_race::unordered)}}};
}

}  // namespace bench
