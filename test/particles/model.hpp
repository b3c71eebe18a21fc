// A migration, computed serially. A row is known by a number, from which its values in all vectors follow.
#pragma once

#include "support/testing.hpp"

namespace particles {

using numbers = std::vector<long>;

struct model {
  /// `pick` gives the destination of a row that leaves a rank. Some ranks have no rows.
  template <class Pick>
  model(int ranks, testing::dice& roll, int most_rows, int percent, Pick pick) : destinations(ranks) {
    for (int rank = 0; rank != ranks; ++rank)
      for (int rows = roll(0, 5) == 0 ? 0 : roll(0, most_rows); rows != 0; --rows)
        destinations[rank].push_back(roll(0, 99) < percent ? pick(rank) : rank);
  }

  [[nodiscard]] numbers before(int rank) const {
    return testing::generated(destinations[rank].size(), [&](int row) { return 100'000L * rank + row; });
  }

  [[nodiscard]] numbers after(int rank) const {
    numbers own, arrived;
    for (int source = 0; source != int(destinations.size()); ++source)
      for (const long row : before(source))
        if (destinations[source][row % 100'000] == rank) (source == rank ? own : arrived).push_back(row);
    own.insert(own.end(), arrived.begin(), arrived.end());
    return own;
  }

  std::vector<std::vector<int>> destinations;
};

template <class Vector>
Vector vector_of(const numbers& rows) {
  Vector result;
  for (const long row : rows) result.push_back(static_cast<typename Vector::value_type>(row));
  return result;
}

template <class Shape>
coll::tensor<long, Shape> tensor_of(const numbers& rows, int components) {
  coll::tensor<long, Shape> result{rows.size(), components};
  for (std::size_t i = 0; i != result.size(); ++i) result[i] = rows[i / components] * 10 + long(i % components);
  return result;
}

inline int ring_step(const coll::communicator& comm, int rank, int step) {
  return (rank + step + comm.size()) % comm.size();
}

/// With all that a list of neighbors may hold besides.
inline coll::migration ring_plan(const coll::communicator& comm) {
  const int rank = comm.rank(), next = ring_step(comm, rank, 1);
  return {comm, {next, coll::no_rank, rank, ring_step(comm, rank, -1), next}};
}

}  // namespace particles
