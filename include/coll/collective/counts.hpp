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

/// In place of counts: parts that need not lie one after another. Both lists are in elements, or along an axis in
/// rows, with an entry for each rank. It borrows a list that is an lvalue.
template <count_list Counts, count_list Offsets>
class placed : detail::role {
 public:
  /// Parts that are read may overlap. Elements outside the parts are neither read nor written.
  placed(Counts&& counts, Offsets&& offsets) : value_{std::forward<Counts>(counts), std::forward<Offsets>(offsets)} {}

 private:
  friend detail::private_access;

  struct {
    Counts counts;
    Offsets offsets;
  } value_;
};

/// Tells lvalues from temporaries.
template <count_list Counts, count_list Offsets>
placed(Counts&&, Offsets&&) -> placed<Counts, Offsets>;

/// A specialization of `placed`.
template <class T>
concept placed_list = detail::is_a<std::remove_cvref_t<T>, placed>;

/// What a call with ragged parts takes: counts, or `placed(counts, offsets)`.
template <class T>
concept part_list = count_list<T> || placed_list<T>;

/// The result of a call whose parts differ in length.
template <std::movable Data>
struct ragged {
  Data data;                        ///< All parts, in rank order. From `scatterv`, only this rank's.
  std::vector<std::size_t> counts;  ///< The number of elements in each rank's part, or along an axis, of rows.
};

namespace detail {

/// Borrows a `count_list` of any type.
class integer_source {
 public:
  integer_source() = default;

  template <count_list List>
  explicit integer_source(const List& given)
      : list_(std::addressof(given)), size_(std::size(given)), at_([](const void* list, std::size_t i) {
          return any_integer{std::begin(*static_cast<const List*>(list))[to_signed(i)]};
        }) {}

  [[nodiscard]] bool is_given() const { return at_ != nullptr; }

  /// `name` is what the caller knows the list as.
  void require_size(std::size_t ranks, const char* name, const call_site& site) const {
    if (size_ != ranks) site.fail({"there are ", size_, " ", name, " for ", ranks, " ranks"});
  }

  /// The entry of `rank`, which is to be added to `sum`.
  [[nodiscard]] std::size_t checked(std::size_t rank, std::size_t sum, const char* name, const call_site& site) const {
    const any_integer entry = at_(list_, rank);
    if (!entry.below(max_size - sum))
      site.fail({"the ", name, " have ", entry, " for rank ", rank, ", which is ",
                 entry.negative() ? "negative" : "too large"});
    return entry.magnitude();
  }

 private:
  const void* list_ = nullptr;
  std::size_t size_ = 0;
  any_integer (*at_)(const void*, std::size_t) = nullptr;
};

/// Borrows a `part_list`.
class count_source {
 public:
  count_source() = default;
  template <count_list Counts>
  count_source(const Counts& counts) : counts_(counts) {}
  template <placed_list Placed>
  count_source(const Placed& parts) : counts_(value_of(parts).counts), places_(value_of(parts).offsets) {}

  [[nodiscard]] bool is_given() const { return counts_.is_given(); }
  [[nodiscard]] bool is_placed() const { return places_.is_given(); }

  /// The running sum of the counts, which the caller knows as `name`.
  [[nodiscard]] offset_list offsets(std::size_t ranks, const char* name, const call_site& site) const {
    counts_.require_size(ranks, name, site);
    offset_list result(ranks + 1);
    for (std::size_t rank = 0; rank != ranks; ++rank)
      result[rank + 1] = result[rank] + counts_.checked(rank, result[rank], name, site);
    return result;
  }

  /// Where each part begins, and last of all, where the furthest one ends. Empty unless the parts are placed.
  [[nodiscard]] word_list places(const offset_list& offsets, const call_site& site) const {
    const std::size_t ranks = offsets.size() - 1;
    word_list result(is_placed() ? ranks + 1 : 0);
    if (is_placed()) places_.require_size(ranks, "offsets", site);
    for (std::size_t rank = 0; is_placed() && rank != ranks; ++rank) {
      const std::size_t count = offsets[rank + 1] - offsets[rank];
      const std::size_t place = places_.checked(rank, count, "offsets", site);
      if (count != 0) result[rank] = place, result[ranks] = larger(result[ranks], place + count);
    }
    return result;
  }

 private:
  integer_source counts_;
  integer_source places_;
};

inline offset_list offsets_of(const std::size_t* shares, std::size_t ranks, const call_site& site) {
  offset_list result(ranks + 1);
  for (std::size_t rank = 0; rank != ranks; ++rank) {
    if (shares[rank] >= max_size - result[rank]) site.fail({"the sum of the ranks' shares overflows"});
    result[rank + 1] = result[rank] + shares[rank];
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
