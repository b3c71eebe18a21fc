// Long lists of integers of any type, such as ids and destinations.
#pragma once

#include "coll/exchange/numbers.hpp"
#include "coll/memory/copy.hpp"
#include "coll/memory/scratch.hpp"

namespace coll {

/// Integers of any type: a buffer with one axis, strided or on a device too, or any other range.
template <class List>
concept integer_entries = (buffer<const List> && integer<element_of<const List>> && ndim_of<const List> == 1) ||
                          (!buffer<const List> && integer_range<List>);

namespace detail {

/// The type of the entries, as its `value_type`.
template <class List>
auto entries_of(const List& list) {
  if constexpr (buffer<const List>) return detail::view_of(list);
  else return std::vector<bare<decltype(*std::begin(list))>>{};
}

template <class List>
using entry_of = typename decltype(detail::entries_of(std::declval<const List&>()))::value_type;

/// Borrows a buffer, and copies any other range.
class any_integers {
 public:
  template <integer_entries List>
  explicit any_integers(const List& list) : cells_(described(list)), at_(&entry<entry_of<List>>) {}

  [[nodiscard]] const region& cells() const { return cells_; }
  [[nodiscard]] std::size_t size() const { return cells_.extents[0]; }

  /// The entries, one after another on the host.
  [[nodiscard]] const std::byte* fetch(scratch_pool& memory) const {
    return readable(cells_, 0, cells_.bytes, cells_.direct() ? nullptr : memory.take(cells_.bytes));
  }

  /// One of those.
  [[nodiscard]] any_integer at(const std::byte* entries, std::size_t index) const { return at_(entries, index); }

 private:
  template <class T>
  static any_integer entry(const std::byte* entries, std::size_t index) {
    return load_unaligned<T>(entries + index * sizeof(T));
  }

  template <class List>
  region described(const List& list) {
    if constexpr (buffer<const List>) {
      return detail::describe(list);
    } else {
      const auto copy = std::make_shared<std::vector<entry_of<List>>>();
      for (const auto value : list) copy->push_back(value);
      copy_ = copy;
      return detail::describe(*copy);
    }
  }

  std::shared_ptr<void> copy_;
  region cells_;
  any_integer (*at_)(const std::byte*, std::size_t);
};

}  // namespace detail
}  // namespace coll
