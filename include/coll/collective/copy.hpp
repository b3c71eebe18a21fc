// Copies elements within one rank, between any layouts and memory spaces.
#pragma once

#include "coll/data/overlap.hpp"
#include "coll/memory/copy.hpp"

namespace coll {
namespace detail {

inline void copy_elements(const region& from, const region& to, const call_site& site) {
  require_same_type(from, to, site);
  require_readable(from, site);
  require_writable(to, site);
  require_same_or_apart(from, to, site);
  if (from.bytes != to.bytes || (from.extents.ndim == to.extents.ndim && from.extents != to.extents))
    site.fail({"the input has shape ", shape_text(from.extents), ", but the output ", shape_text(to.extents)});
  with_staging([&] { copy_nearby(from, to, 0, from.bytes); });
}

template <class Space, class B>
tensor<element_of<B>, shape_of<B>, Space> copied_to(B& elements, const call_site& site) try {
  tensor<element_of<B>, shape_of<B>, Space> result{detail::view_of(elements).shape(), site.where};
  copy_elements(detail::describe(elements), detail::describe(result), site);
  return result;
} catch (const device_error&) {
  rethrow_at(site);
}

}  // namespace detail

/// Copies the elements of `in` to `out`, in row-major order of their indices. No message is sent. The two have the
/// same shape, or if their numbers of axes differ, the same size.
/// @throws argument_error if they do not, or if they overlap without being the same buffer.
template <buffer In, output_for<In> Out>
void copy(In&& in, Out&& out, std::source_location where = std::source_location::current()) try {
  detail::copy_elements(detail::describe_beside<Out>(in), detail::describe_beside<In>(out), {"copy", where});
} catch (const device_error&) {
  detail::rethrow_at({"copy", where});
}

/// A copy of any buffer, as a tensor of its shape in its memory space.
template <returnable_buffer B>
[[nodiscard]] tensor<element_of<B>, shape_of<B>, space_of<B>> to_tensor(
    B&& elements, std::source_location where = std::source_location::current()) {
  return detail::copied_to<space_of<B>>(elements, {"to_tensor", where});
}

}  // namespace coll
