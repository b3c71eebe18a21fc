// What a migration is told of its arguments: the vectors whose rows move, and where the rows go.
#pragma once

#include "coll/data/results.hpp"
#include "coll/exchange/integer_entries.hpp"
#include "coll/exchange/row_kernels.hpp"

namespace coll {

/// A container that a call may give another number of rows: a vector of any library, on a device too, or a tensor or
/// an Eigen matrix whose first extent is not static. A row is all that lies at one index of the first axis.
template <class B>
concept row_container =
    writable_buffer<B&> && storable_element<element_of<B&>> && ndim_of<B&> != 0 &&
    shape_of<B&>::static_extents[0] == dyn &&
    (detail::is_a<B, tensor> || detail::resizes<B> ||
     (detail::eigen_like<B> && std::same_as<B, typename B::PlainObject> && int{B::MaxRowsAtCompileTime} < 0));

namespace detail {

/// What depends on the type of a container.
struct column_kind {
  const element_type* element;
  decltype(&gather_rows<0>) gather;
  decltype(&move_blocks<0>) move;
  /// For a vector on the host, whose rows are moved where they lie. Returns its data.
  std::byte* (*resize)(void* container, std::size_t rows);
  // For any other container, which is copied to the host and made anew.
  region (*describe)(void* container);
  region (*remake)(void* container, const extent_list& extents);
};

/// One that has a capacity keeps its elements when it is resized.
template <class B>
concept host_vector =
    std::same_as<space_of<B&>, host_memory> && dense_range<B> && ndim_of<B&> == 1 && requires(B& b) { b.capacity(); };

template <class B>
consteval column_kind kind_of_column() {
  constexpr std::size_t bytes = ndim_of<B&> == 1 ? sizeof(element_of<B&>) : 0;
  column_kind kind{&element_type_of<element_of<B&>>, &gather_rows<bytes>, &move_blocks<bytes>, {}, {}, {}};
  if constexpr (host_vector<B>) {
    kind.resize = [](void* container, std::size_t rows) {
      static_cast<B*>(container)->resize(rows);
      return reinterpret_cast<std::byte*>(static_cast<B*>(container)->data());
    };
  } else {
    kind.describe = [](void* container) { return detail::describe(*static_cast<B*>(container)); };
    kind.remake = [](void* container, const extent_list& extents) {
      return allocate_result(detail::maker_of(*static_cast<B*>(container)), extents);
    };
  }
  return kind;
}

template <class B>
inline constexpr column_kind column_kind_of = kind_of_column<B>();

struct column {
  template <row_container B>
  explicit column(B& given) : kind(&column_kind_of<B>), container(std::addressof(given)) {
    const auto cells = detail::view_of(given);
    rows = cells.shape().extents()[0];
    for (std::size_t axis = 1; axis != ndim_of<B&>; ++axis) row_bytes *= cells.shape().extents()[axis];
    if constexpr (host_vector<B>) data = reinterpret_cast<std::byte*>(cells.data());
  }

  [[nodiscard]] bool is_in_place() const { return kind->resize != nullptr; }

  const column_kind* kind;
  void* container;
  std::size_t rows = 0;
  std::size_t row_bytes = kind->element->size;
  std::byte* data = nullptr;  ///< On the host. Of a container that is copied, it is null until then.
  bool is_repeat = false;     ///< Whether an earlier column is the same container.
};

}  // namespace detail

/// A rank for each row. Any `integer_entries` become one, for the length of a call.
class destination_list {
 public:
  /// The call that takes it checks the values.
  template <integer_entries List>
  destination_list(const List& ranks)
      : value_{detail::any_integers{ranks}, &detail::find_leavers<detail::entry_of<List>>} {}

 private:
  friend detail::private_access;

  struct {
    detail::any_integers ranks;
    decltype(&detail::find_leavers<int>) find_leavers;
  } value_;
};

}  // namespace coll
