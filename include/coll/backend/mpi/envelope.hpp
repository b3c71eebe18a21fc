// What goes before a message's elements when the receiver needs to know more than their number.
#pragma once

#include "coll/data/region.hpp"

namespace coll::detail::mpi {

/// It is part of the same MPI message, so that no wildcard can come between the two.
struct envelope {
  static constexpr std::uint64_t mark = hash_text("coll envelope 1");

  static envelope of(const element_type& element, const extent_list* shape) {
    envelope result{mark, element.item_id, shape != nullptr ? 1U : 0U, shape != nullptr ? *shape : extent_list{}, {}};
    result.element_name.assign(element.name);
    return result;
  }

  std::uint64_t signature = 0;
  std::uint64_t item_id = 0;
  std::uint64_t has_shape = 0;
  extent_list extents{};
  fixed_text<64> element_name{};
};

}  // namespace coll::detail::mpi
