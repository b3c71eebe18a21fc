// The shapes that an exchange sends and receives.
#pragma once

#include "coll/data/region.hpp"

namespace coll {

namespace detail::no_adl {

template <class... Shapes>
class shape_list {
 public:
  shape_list() = default;
  explicit shape_list(const Shapes&... given)
    requires(sizeof...(Shapes) != 0)
      : value_{extent_list::of(given.extents())...} {}

 private:
  friend private_access;

  std::array<extent_list, sizeof...(Shapes)> value_{extent_list::of(Shapes{}.extents())...};
};

}  // namespace detail::no_adl

/// The shapes of the inputs of an exchange. As a value, it gives their `dyn` extents.
template <any_shape... Shapes>
struct sends : detail::no_adl::shape_list<Shapes...> {
  using detail::no_adl::shape_list<Shapes...>::shape_list;
};

/// The shapes of the outputs of an exchange. As a value, it gives their `dyn` extents.
template <any_shape... Shapes>
struct receives : detail::no_adl::shape_list<Shapes...> {
  using detail::no_adl::shape_list<Shapes...>::shape_list;
};

/// Takes the types of the shapes.
template <any_shape... Shapes>
sends(Shapes...) -> sends<Shapes...>;

/// Takes the types of the shapes.
template <any_shape... Shapes>
receives(Shapes...) -> receives<Shapes...>;

namespace detail {

template <class List, class T, class... Buffers>
inline constexpr bool buffers_fit = false;

template <template <class...> class List, class... Shapes, class T, buffer... Buffers>
  requires(sizeof...(Shapes) == sizeof...(Buffers))
inline constexpr bool buffers_fit<List<Shapes...>, T, Buffers...> =
    ((buffer_of<Buffers, T> && shapes_can_match<Shapes, shape_of<Buffers>>()) && ...);

namespace rule {
struct one_buffer_is_needed_for_each_declared_shape;
struct each_buffer_must_hold_the_element_type_of_the_plan;
struct each_buffer_must_have_its_declared_shape;
}  // namespace rule

template <std::size_t Count, class T, class... Buffers>
constexpr auto find_broken_exchange_rule() {
  using std::type_identity;
  if constexpr (Count != sizeof...(Buffers)) return type_identity<rule::one_buffer_is_needed_for_each_declared_shape>{};
  else if constexpr (!(buffer_of<Buffers, T> && ...))
    return type_identity<rule::each_buffer_must_hold_the_element_type_of_the_plan>{};
  else return type_identity<rule::each_buffer_must_have_its_declared_shape>{};
}

}  // namespace detail

/// A specialization of `sends`.
template <class T>
concept send_list = detail::is_a<T, sends>;

/// A specialization of `receives`.
template <class T>
concept receive_list = detail::is_a<T, receives>;

/// One buffer of `T` for each shape of `List`, with as many axes and no static extent that differs.
template <class List, class T, class... Buffers>
concept fitting_buffers = (send_list<List> || receive_list<List>) && detail::buffers_fit<List, T, Buffers...>;

}  // namespace coll
