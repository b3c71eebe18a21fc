// The one description of a distributed array that everything below the public templates works with.
#pragma once

#include "coll/array/layout.hpp"
#include "coll/comm/communicator.hpp"
#include "coll/data/overlap.hpp"

namespace coll::detail {

struct array_state {
  [[nodiscard]] std::size_t rank() const { return to_size(comm.rank()); }
  [[nodiscard]] std::size_t ranks() const { return layout.ranks(); }
  [[nodiscard]] const element_type& element() const { return *local.element; }

  communicator comm;
  array_layout layout{};
  region local = describe_bytes(nullptr, 0);
  std::shared_ptr<const void> owner = nullptr;  ///< Null if the elements are borrowed.
};

/// A region without gaps under another shape, or the first elements of it.
inline region with_extents(const region& dense, const extent_list& extents) {
  region result = describe_dense(dense.address(), *dense.element, extents);
  result.device = dense.device;
  result.stream = dense.stream;
  return result;
}

/// Sets `owner` and where `local` is. The elements have no values yet.
inline void allocate_on_host(array_state& array, std::size_t bytes) {
  const std::size_t size = array.element().size;
  const std::align_val_t alignment{std::clamp(size & (0 - size), alignof(std::max_align_t), std::size_t{4096})};
  array.local.data = static_cast<std::byte*>(::operator new(bytes, alignment));
  array.owner.reset(array.local.data, [alignment](std::byte* memory) { ::operator delete(memory, alignment); });
}

template <class T, class Space>
void allocate_in(array_state& array, std::size_t bytes) {
  const auto elements = std::make_shared<tensor<T, dims<1>, Space>>(bytes / sizeof(T));
  array.local = detail::describe(*elements);
  array.owner = elements;
}

/// The element type and the memory space of an array that is to be made.
struct array_kind {
  [[nodiscard]] array_state make(const communicator& comm, array_layout layout) const {
    array_state array{comm, std::move(layout)};
    const extent_list part = array.layout.part(array.rank());
    array.layout.turned = false;
    array.local.element = element;
    allocate(array, part.count() * element->size);
    array.local = with_extents(array.local, part);
    return array;
  }

  const element_type* element;
  void (*allocate)(array_state&, std::size_t) = &allocate_on_host;
};

template <class T, class Space>
constexpr array_kind kind_of() {
  if constexpr (std::same_as<Space, host_memory>) return {&element_type_of<T>};
  else return {&element_type_of<T>, &allocate_in<T, Space>};
}

}  // namespace coll::detail
