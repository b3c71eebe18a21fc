// The ghost cells around each rank's tile of a grid.
#pragma once

#include "coll/exchange/field_exchange.hpp"
#include "coll/exchange/grid.hpp"

namespace coll {

/// As a `std::optional`, but `{1, 2}` and an array make one.
template <std::size_t N>
struct optional_per_axis : std::optional<per_axis<N>> {
  /// Holds nothing.
  optional_per_axis() noexcept = default;

  /// Takes what `per_axis` takes.
  template <class... Values>
    requires(sizeof...(Values) != 0 && std::constructible_from<per_axis<N>, const Values&...>)
  constexpr optional_per_axis(const Values&... values) : std::optional<per_axis<N>>(std::in_place, values...) {}

  /// Takes one number, without braces, for all axes.
  template <integer T>
  constexpr optional_per_axis(const T& value) : std::optional<per_axis<N>>(std::in_place, all_of(value)) {}

  template <integer T>
    requires(N > 1)
  explicit optional_per_axis(const T&) = delete;  // braces need a number for each axis

 private:
  static constexpr per_axis<N> all_of(const per_axis<N>& values) { return values; }
};

/// As a `std::array` of `bool`. For several axes it needs its braces, since a lone `true` would look like all of them.
template <std::size_t N>
class flag_per_axis : public std::array<bool, N> {
  /// Only braces allow a conversion through it.
  struct braced {
    constexpr braced(bool flag) : value(flag) {}
    bool value;
  };

 public:
  /// All false.
  constexpr flag_per_axis() : std::array<bool, N>{} {}

  /// Takes those of the first axes. The others are false.
  template <std::convertible_to<bool>... Flags>
    requires(N > 1 && sizeof...(Flags) < N)
  constexpr flag_per_axis(braced first, Flags... rest) : std::array<bool, N>{first.value, static_cast<bool>(rest)...} {}

  /// Takes that of the only axis.
  constexpr flag_per_axis(bool flag)
    requires(N == 1)
      : std::array<bool, N>{flag} {}

  /// Takes them from an array.
  constexpr flag_per_axis(const std::array<bool, N>& flags) : std::array<bool, N>(flags) {}
};

/// What a halo is made from. All but `interior` are the same on all ranks.
template <std::size_t N>
  requires grid_axes<N>
struct halo_options {
  per_axis<N> interior;                             ///< This rank's own cells along each axis.
  per_axis<N> width = detail::on_every_axis<N, 1>;  ///< The ghosts on each side of each axis.
  /// If given, the ghosts after the interior; `width` then counts those before it.
  optional_per_axis<N> upper_width{};
  bool corners = false;  ///< Whether edges and corners are filled too, or only faces.
  /// The axes along which a tile's last layer is its neighbor's first, as with the nodes around cells.
  flag_per_axis<N> overlap{};
};

/// Fills the ghosts of fields whose first `N` axes are each `width + interior + upper_width` long. Ghosts beyond an
/// open boundary stay untouched. Its calls are those of `field_exchange`.
template <storable_element T, std::size_t N>
  requires grid_axes<N>
class halo : public field_exchange<T, N> {
 public:
  /// Empty, until a plan is assigned to it.
  halo() = default;

  /// Collective over the grid.
  /// @throws argument_error, mismatch_error on all ranks: for a negative length, neighbors whose faces differ, or ranks
  /// that differ in the other options.
  halo(const grid<N>& ranks, const halo_options<N>& choices,
       std::source_location where = std::source_location::current())
      : field_exchange<T, N>(make_plan(ranks, choices, {"halo", where})),
        shape_(padded(choices)),
        interior_{dims<N>{choices.width.values()}.extents(), dims<N>{choices.interior.values()}.extents()} {}

  /// The shape of a field without components: the interior and its ghosts.
  [[nodiscard]] const dims<N>& shape() const { return shape_; }

  /// The cells of the interior that lie at least the halo's width away from the ghosts, so that a stencil can update
  /// them while an exchange is under way. Indices are those of a field. It may be empty.
  [[nodiscard]] index_block<N> core() const {
    index_block<N> result = interior_;
    for (std::size_t axis = 0; axis != N; ++axis) {
      const std::size_t length = interior_.extents[axis];
      const std::size_t ghosts = shape_.extents()[axis] - length;
      result.start[axis] += detail::smaller(interior_.start[axis], length);
      result.extents[axis] -= detail::smaller(ghosts, length);
    }
    return result;
  }

  /// The rest of the interior: at most 2 `N` blocks, which are disjoint and not empty.
  [[nodiscard]] std::vector<index_block<N>> rim() const {
    const index_block<N> inner = core();
    std::vector<index_block<N>> blocks;
    index_block<N> rest = interior_;
    for (std::size_t axis = 0; axis != N; ++axis) {
      const auto cut = [&](std::size_t begin, std::size_t end) {
        rest.start[axis] = begin;
        rest.extents[axis] = end - begin;
        return std::find(rest.extents.begin(), rest.extents.end(), 0) == rest.extents.end();
      };
      const std::size_t end = inner.start[axis] + inner.extents[axis];
      if (cut(interior_.start[axis], inner.start[axis])) blocks.push_back(rest);
      if (cut(end, interior_.start[axis] + interior_.extents[axis])) blocks.push_back(rest);
      cut(inner.start[axis], end);
    }
    return blocks;
  }

  /// The `view` of a field without its ghosts. The axes of its components are taken whole.
  /// @throws argument_error if the field has another shape.
  template <viewable_buffer Field>
    requires(ndim_of<Field> >= N)
  [[nodiscard]] view<typename view_for<Field>::element_type, dims<ndim_of<Field>>, space_of<Field>> interior(
      Field&& field, std::source_location where = std::source_location::current()) const {
    (void)this->plan();
    const auto whole = detail::view_of(field);
    auto extents = whole.shape().extents();
    std::ptrdiff_t offset = 0;
    for (std::size_t axis = 0; axis != N; ++axis) {
      if (extents[axis] != shape_.extents()[axis])
        detail::call_site{"interior", where}.fail({"the field has shape ", detail::shape_text(whole.shape().extents()),
                                                   ", but the interior and its ghosts are ",
                                                   detail::shape_text(shape_.extents())});
      extents[axis] = interior_.extents[axis];
      offset += detail::to_signed(interior_.start[axis]) * whole.strides()[axis];
    }
    return {whole.data() + (whole.empty() ? 0 : offset), dims<ndim_of<Field>>{extents}, whole.strides(), whole.space()};
  }

 private:
  static auto make_plan(const grid<N>& ranks, const halo_options<N>& choices, const detail::call_site& site) {
    const per_axis<N> upper = choices.upper_width.value_or(choices.width);
    const detail::halo_widths widths{choices.interior.values(), choices.width.values(), upper.values(), choices.corners,
                                     choices.overlap};
    return detail::make_halo_plan(detail::private_access::state(ranks), widths, detail::element_type_of<T>, site);
  }

  static dims<N> padded(const halo_options<N>& choices) {
    per_axis<N> lengths = choices.upper_width.value_or(choices.width);
    for (std::size_t axis = 0; axis != N; ++axis) lengths[axis] += choices.width[axis] + choices.interior[axis];
    return dims<N>{lengths.values()};
  }

  dims<N> shape_;
  index_block<N> interior_;
};

}  // namespace coll
