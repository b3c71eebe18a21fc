// Many buffers in one call.
#pragma once

#include "coll/data/rules.hpp"
#include "coll/memory/buffer_sequence.hpp"

namespace coll {
namespace detail {

template <class B, class First>
concept listed_with = in_place_buffer<B> && buffer_of<B, element_of<First>>;

template <class First, class... Rest>
concept can_be_fused = (in_place_buffer<First> && ... && listed_with<Rest, First>);

template <class Range>
using item_of = decltype(*std::begin(std::declval<Range&>()));

}  // namespace detail

/// A range of writable buffers whose elements outlive the expression: an lvalue, or a range of views.
template <class Range>
concept buffer_range = requires(Range& range) { std::end(range); } && in_place_buffer<detail::item_of<Range>> &&
                       (std::is_reference_v<Range> || !detail::owns_elements<detail::bare<detail::item_of<Range>>> ||
                        std::ranges::enable_borrowed_range<Range> || std::ranges::enable_view<Range>);

/// Buffers of `T` that a call treats as one. Like a view, it borrows them as they are when it is made. It keeps
/// a temporary that may be holding their elements alive.
template <element T>
class buffer_list {
 public:
  using value_type = T;  ///< The elements of the buffers.

  /// Appends a buffer.
  /// @throws argument_error for an `any_view` whose dtype is not that of the first.
  template <in_place_buffer B>
    requires buffer_of<B, T>
  void add(B&& elements) {
    if constexpr (detail::run_time_buffer<B>) add_described(detail::describe(elements));
    else value_.add(detail::view_of(value_.kept.keep(std::forward<B>(elements))));
  }

  /// Makes room for `count` buffers.
  void reserve(std::size_t count) { value_.reserve(count); }

 private:
  friend detail::private_access;

  void add_described(const detail::region& added) {
    const detail::element_type& first = value_.element_or(*added.element);
    if (first.id != added.element->id)
      throw argument_error{detail::text(
          {"each: buffer ", value_.lengths().size(), " holds ", added.element->name, ", but the first ", first.name})};
    value_.add(added);
  }

  detail::buffer_sequence value_;
};

/// The buffers of a range, for a call that works in place, or a message, to handle in one pass.
template <buffer_range Range>
[[nodiscard]] auto each(Range&& buffers) {
  buffer_list<element_of<detail::item_of<Range>>> list;
  if constexpr (requires { std::size(buffers); }) list.reserve(static_cast<std::size_t>(std::size(buffers)));
  for (auto&& item : detail::private_access::value(list).kept.keep(std::forward<Range>(buffers)))
    list.add(std::forward<decltype(item)>(item));
  return list;
}

/// The same, for buffers of one element type that are named one by one.
template <in_place_buffer First, detail::listed_with<First> Second, detail::listed_with<First>... Rest>
[[nodiscard]] buffer_list<element_of<First>> each(First&& first, Second&& second, Rest&&... rest) {
  buffer_list<element_of<First>> list;
  list.add(std::forward<First>(first));
  list.add(std::forward<Second>(second));
  (list.add(std::forward<Rest>(rest)), ...);
  return list;
}

template <class First, class Second, class... Rest>
  requires(!detail::can_be_fused<First, Second, Rest...>)
void each(First&&, Second&&, Rest&&...) = delete;  // (writable buffers of one element type, no temporaries)
template <class Range>
  requires(!buffer_range<Range>)
void each(Range&&) = delete;  // (a range of writable buffers that outlive the call)

namespace detail {

template <class T>
inline constexpr bool is_buffer_list<buffer_list<T>> = true;

template <class T>
region describe(buffer_list<T>& buffers) {
  const buffer_sequence& all = detail::value_of(buffers);
  return all.joined(std::same_as<T, any_element> ? all.element_or(element_type_of<T>) : element_type_of<T>);
}

}  // namespace detail
}  // namespace coll
