// Lists of counts, one for each rank, and the results that come with one.
#pragma once

#include "coll/memory/partition.hpp"

namespace coll {

/// One count for each rank: a random-access range of any integer type.
template <class T>
concept count_list = requires(T& counts) {
  { std::begin(counts)[0] } -> integer;
  std::size(counts);
};

/// The result of a call whose parts differ in length.
template <std::movable Data>
struct ragged {
  Data data;                        ///< All parts, in rank order. From `scatterv`, only this rank's.
  std::vector<std::size_t> counts;  ///< The number of elements in each rank's part.
};

namespace detail {

/// Borrows a `count_list` of any type.
class count_source {
 public:
  count_source() = default;

  template <count_list Counts>
  count_source(const Counts& counts)
      : counts_(std::addressof(counts)), size_(std::size(counts)), at_([](const void* list, std::size_t i) {
          return any_integer{std::begin(*static_cast<const Counts*>(list))[to_signed(i)]};
        }) {}

  [[nodiscard]] bool is_given() const { return at_ != nullptr; }

  /// `name` is what the caller knows the list as.
  [[nodiscard]] offset_list offsets(std::size_t ranks, const char* name, const call_site& site) const {
    if (size_ != ranks) site.fail({"there are ", size_, " ", name, " for ", ranks, " ranks"});
    offset_list result(ranks + 1);
    for (std::size_t rank = 0; rank != ranks; ++rank) {
      const any_integer count = at_(counts_, rank);
      if (!count.below(max_size - result[rank]))
        site.fail({"the ", name, " have ", count, " for rank ", rank, ", which is ",
                   count.negative() ? "negative" : "too large"});
      result[rank + 1] = result[rank] + count.magnitude();
    }
    return result;
  }

 private:
  const void* counts_ = nullptr;
  std::size_t size_ = 0;
  any_integer (*at_)(const void*, std::size_t) = nullptr;
};

/// From one share in every `stride` words.
inline offset_list offsets_of(const std::size_t* shares, std::size_t ranks, const call_site& site,
                              std::size_t stride = 1) {
  offset_list result(ranks + 1);
  for (std::size_t rank = 0; rank != ranks; ++rank) {
    if (shares[rank * stride] >= max_size - result[rank]) site.fail({"the sum of the ranks' shares overflows"});
    result[rank + 1] = result[rank] + shares[rank * stride];
  }
  return result;
}

inline offset_list block_offsets(std::size_t total, std::size_t ranks) {
  offset_list result(ranks + 1);
  for (std::size_t rank = 0; rank <= ranks; ++rank) result[rank] = block_start(total, ranks, rank);
  return result;
}

inline std::size_t share_of(const offset_list& offsets, std::size_t rank) { return offsets[rank + 1] - offsets[rank]; }

}  // namespace detail
}  // namespace coll
