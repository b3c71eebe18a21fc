// How ranks lie on a grid, for a number of axes that is known at run time only.
#pragma once

#include "coll/comm/communicator.hpp"
#include "coll/exchange/axes.hpp"
#include "coll/exchange/numbers.hpp"
#include "coll/memory/small_list.hpp"

namespace coll::detail {

/// Fills `factors` with falling numbers of at most `most` whose product is `product`: the first as small as it can be,
/// then the second, and so on. Returns whether there are such numbers.
inline bool factor_evenly(std::int64_t product, std::int64_t most, std::span<std::int64_t> factors) {
  if (factors.empty()) return product == 1;
  for (std::int64_t first = factors.size() == 1 ? product : 1; first <= most && first <= product; ++first) {
    factors[0] = first;
    if (product % first == 0 && factor_evenly(product / first, first, {factors.data() + 1, factors.size() - 1}))
      return true;
  }
  return false;
}

/// Makes settings part of a signature, so that ranks that differ in them are shown these words.
inline hashed_name form_of(const std::string& words) {
  hashed_name form;
  form.text = words.c_str();
  form.hash = hash_text(words);
  return form;
}

class grid_layout {
 public:
  using place = std::array<std::int64_t, max_axes>;

  /// Collective.
  grid_layout(const communicator& ranks, number_span wanted, std::span<const bool> wraps, const call_site& site)
      : comm(ranks), ndim(wanted.size()) {
    std::copy(wraps.begin(), wraps.end(), periodic.begin());
    extent_list shown{ndim};
    std::string form = "periodic =";
    for (const bool each : wraps) form += each ? " true" : " false";
    agree(*state_of(comm), site, [&](signature& shared) {
      choose_dims(wanted, site);
      for (std::size_t axis = 0; axis != ndim; ++axis) shown[axis] = to_size(dims[axis]);
      shared.shape = &shown;
      shared.form = form_of(form);
    });
    coords = coords_of(comm.rank());
  }

  [[nodiscard]] place coords_of(std::int64_t rank) const {
    place result{};
    for (std::size_t axis = ndim; axis-- != 0; rank /= dims[axis]) result[axis] = rank % dims[axis];
    return result;
  }

  /// The rank that lies `steps` away from `origin`, or `no_rank` beyond an open boundary.
  [[nodiscard]] int rank_at(const place& origin, number_span steps) const {
    std::int64_t rank = 0;
    for (std::size_t axis = 0; axis != ndim; ++axis) {
      const std::int64_t length = dims[axis];
      if (!periodic[axis] && (steps[axis] < -origin[axis] || steps[axis] >= length - origin[axis])) return no_rank;
      rank = rank * length + (origin[axis] + steps[axis] % length + length) % length;
    }
    return static_cast<int>(rank);
  }

  /// The other ranks that lie at most one step away on every axis, in rising order.
  [[nodiscard]] std::vector<int> neighbors() const {
    std::size_t directions = 1;
    for (std::size_t axis = 0; axis != ndim; ++axis) directions *= 3;
    rank_set found;
    for (std::size_t direction = 0; direction != directions; ++direction) {
      place steps{};
      for (std::size_t axis = 0, rest = direction; axis != ndim; ++axis, rest /= 3)
        steps[axis] = to_signed(rest % 3) - 1;
      const int other = rank_at(coords, steps);
      if (other != no_rank && other != comm.rank()) found.push_back(other);
    }
    found.sort_unique();
    return {found.begin(), found.end()};
  }

  [[nodiscard]] std::size_t checked(any_integer axis, const call_site& site) const {
    if (!wraps_into(axis, ndim)) site.fail({"axis ", axis, " is out of range for a grid of ", ndim, " axes"});
    return wrapped(axis, ndim);
  }

  [[nodiscard]] axis_set checked(integer_span given, const call_site& site) const {
    axis_set chosen = 0;
    for (const any_integer along : given) {
      const std::size_t axis = checked(along, site);
      if (has_axis(chosen, axis)) site.fail({"axis ", axis, " is given twice"});
      chosen |= 1U << axis;
    }
    return chosen;
  }

  /// Collective. The ranks whose places differ from this one's only on the `chosen` axes, in their order.
  [[nodiscard]] communicator subgrid(axis_set chosen, const call_site& site) const {
    place first = coords;
    rank_set listed;
    for (std::size_t axis = 0; axis != ndim; ++axis)
      if (has_axis(chosen, axis)) first[axis] = 0, listed.push_back(static_cast<int>(axis));
    const std::string form = text({"axes{", numbers_text(listed, ", "), "}"});
    agree(*state_of(comm), site, [&](signature& shared) {
      if (listed.size() == 1) shared.axis = to_size(listed[0]);
      shared.form = listed.size() == 1 ? hashed_name{"one axis"} : form_of(form);
    });
    return comm.split(rank_at({}, {first.data(), ndim}), comm.rank(), site.where);
  }

  // They never change.
  communicator comm;
  std::size_t ndim;
  place dims{};
  place coords{};
  std::array<bool, max_axes> periodic{};

 private:
  void choose_dims(number_span wanted, const call_site& site) {
    std::int64_t left = comm.size();
    std::size_t open = 0;
    bool fits = true;
    for (const std::int64_t length : wanted) {
      if (length < 0) site.fail({"dims ", numbers_text(wanted, " x "), " has a negative length"});
      if (length == 0) ++open;
      else if (left % length == 0) left /= length;
      else fits = false;
    }
    place chosen{};
    if (!fits || !factor_evenly(left, left, {chosen.data(), open}))
      site.fail({"dims ", numbers_text(wanted, " x "), open == 0 ? " do not" : " cannot", " multiply to ", comm.size(),
                 ", the number of ranks"});
    for (std::size_t axis = 0, next = 0; axis != ndim; ++axis)
      dims[axis] = wanted[axis] != 0 ? wanted[axis] : chosen[next++];
  }
};

}  // namespace coll::detail
