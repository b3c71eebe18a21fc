// What a library offers the program that loads it. The calls are virtual, so each runs the library's own copy of coll.
#pragma once

#include <coll/coll.hpp>
#include <vector>

namespace guest {

using list = std::vector<int>;
using mesh = coll::graph_exchange<int>;
using gathering = coll::request<coll::ragged<list>>;

/// MPI has no datatype for it.
struct interval {
  int first;
  int last;
  friend bool operator==(const interval&, const interval&) = default;
};

struct library {
  virtual ~library() = default;

  [[nodiscard]] virtual coll::communicator duplicate(const coll::communicator_options& choices) const = 0;
  /// Cell 0 goes to cell 1 of the next rank.
  [[nodiscard]] virtual mesh ring(const coll::communicator& comm) const = 0;

  [[nodiscard]] virtual coll::request<> start_run(const mesh& plan, list& field) const = 0;
  /// Rank r gives r + 1 times its number.
  [[nodiscard]] virtual gathering start_gathering(const coll::communicator& comm) const = 0;
  /// Reduces to the start of the first rank's interval and the end of the last rank's.
  [[nodiscard]] virtual coll::request<> start_joining(const coll::communicator& comm, interval& mine) const = 0;
  [[nodiscard]] virtual coll::request<> start_receiving(const coll::communicator& comm, interval& room) const = 0;

  virtual void wait(coll::request<>& pending) const = 0;
  [[nodiscard]] virtual list wait(gathering& pending) const = 0;

  /// An allreduce of 1 on each rank.
  [[nodiscard]] virtual int count(const coll::communicator& comm) const = 0;
  /// A broadcast from a root that is not a rank.
  virtual void make_mistake(const coll::communicator& comm) const = 0;
};

}  // namespace guest
