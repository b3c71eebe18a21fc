// What ranks must agree on in a collective call.
//
// A call that goes well compares one 64-bit digest. Only when digests differ do ranks exchange full reports.
#pragma once

#include "coll/data/reducer.hpp"
#include "coll/data/region.hpp"

namespace coll::detail {

inline constexpr hashed_name equal_lengths = "equal lengths";

struct signature {
  static constexpr std::size_t absent = dyn;

  hashed_name form{};  ///< Tells apart overloads whose messages differ.
  const element_type* element = nullptr;
  const reduction_type* reduction = nullptr;
  std::size_t root = absent;
  std::size_t axis = absent;
  std::size_t second_axis = absent;
  std::size_t length = absent;
  const extent_list* shape = nullptr;
  std::size_t free_axis = absent;  ///< The axis of `shape` on which ranks may differ.
  std::span<const std::size_t> counts{};
  std::uint64_t selection = 0;  ///< A hash of which part of a distributed array is meant, and how it is split.

  [[nodiscard]] std::uint64_t shape_key() const {
    if (shape == nullptr) return 0;
    std::uint64_t key = mix(1, shape->ndim);
    for (std::size_t i = 0; i != shape->ndim; ++i) key = mix(key, i == free_axis ? absent : (*shape)[i]);
    return key;
  }

  [[nodiscard]] std::uint64_t counts_key() const {
    std::uint64_t key = counts.size();
    // A sum, whose terms the processor works on side by side. After one round only, their differences could cancel.
    for (std::size_t i = 0; i != counts.size(); ++i) key += mix(mix(mix(1, i + 2), counts[i]), 0);
    return key;
  }

  [[nodiscard]] std::uint64_t element_key() const { return element != nullptr ? element->id : 0; }
  [[nodiscard]] std::uint64_t reduction_key() const { return reduction != nullptr ? reduction->name.hash : 0; }

  [[nodiscard, gnu::always_inline]] std::uint64_t digest(const call_site& site) const {
    // These are hashes already, so a sum will do, and it is quicker than a chain.
    const std::uint64_t keys = site.name.hash + 3 * form.hash + 5 * element_key() + 7 * reduction_key() +
                               11 * shape_key() + 13 * counts_key() + 17 * selection;
    return mix(mix(keys, length), root * 256 + axis * 16 + second_axis);
  }
};

}  // namespace coll::detail
