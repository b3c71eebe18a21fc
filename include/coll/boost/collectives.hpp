// Collectives that move serialized objects. Ranks agree on the type and the root, and every error is thrown on all.
#pragma once

#include "coll/boost/serialized.hpp"
#include "coll/collective/launch.hpp"

namespace coll {
namespace detail {

template <class Range>
using objects_of = std::vector<std::ranges::range_value_t<Range&>>;
using ragged_bytes = ragged<std::vector<char>>;

/// Calls `work` on the root or everywhere, and lets all ranks learn of a failure, a bad root or another type.
template <class T, class Work>
void agree_on_objects(const communicator& comm, const call_options& options, bool is_everywhere, Work work) {
  agree(*state_of(comm), options.site, [&](signature& call) {
    call.element = &serialized_type<std::remove_const_t<T>>();
    if (options.root) call.root = to_size(checked_rank(value_of(*options.root), comm.size(), "root", options.site));
    if (is_everywhere || call.root == to_size(comm.rank())) work();
  });
}

/// The objects of one archive for each rank.
template <class T>
ragged<std::vector<T>> unpack_parts(const communicator& comm, const ragged_bytes& parts) {
  ragged<std::vector<T>> objects;
  for (std::span<const char> rest{parts.data}; const std::size_t count : parts.counts) {
    objects.counts.push_back(detail::unpack_onto(comm, rest.first(count), objects.data));
    rest = rest.subspan(count);
  }
  return objects;
}

/// One archive for each rank: of the parts that `counts` gives, or else of one object each.
template <class Range>
ragged_bytes pack_parts(const communicator& comm, Range& objects, const count_source& counts, const call_site& site) {
  const std::size_t ranks = to_size(comm.size());
  const std::size_t size = to_size(std::ranges::distance(objects));
  const offset_list offsets = counts.is_given() ? counts.offsets(ranks, "counts", site) : block_offsets(ranks, ranks);
  const word_list places = counts.places(offsets, site);
  if (counts.is_placed() ? places.back() > size : offsets.back() != size)
    site.fail({"there are ", size, " objects, but the parts for ", ranks, " ranks take ",
               (counts.is_placed() ? places : offsets).back()});
  ragged_bytes parts;
  for (std::size_t rank = 0; rank != ranks; ++rank) {
    const auto first = std::ranges::begin(objects) + to_signed((counts.is_placed() ? places : offsets)[rank]);
    const std::size_t before = parts.data.size();
    detail::pack(comm, first, first + to_signed(share_of(offsets, rank)), parts.data, site);
    parts.counts.push_back(parts.data.size() - before);
  }
  return parts;
}

template <class Iterator, class T = std::iter_value_t<Iterator>>
ragged<std::vector<T>> join_objects(const communicator& comm, Iterator first, Iterator last,
                                    const call_options& options) {
  std::vector<char> mine;
  agree_on_objects<T>(comm, options, true, [&] { detail::pack(comm, first, last, mine, options.site); });
  return unpack_parts<T>(comm, run<ragged_join_call>(comm, options, mine, returned<ragged_bytes>{}));
}

template <class Range>
objects_of<Range> split_objects(const communicator& comm, Range& objects, const count_source& counts, root at,
                                const call_site& site) {
  ragged_bytes parts;
  agree_on_objects<typename objects_of<Range>::value_type>(
      comm, {site, at}, false, [&] { parts = detail::pack_parts(comm, objects, counts, site); });
  objects_of<Range> mine;
  detail::unpack_onto(
      comm, run<ragged_split_call>(comm, {site, at, parts.counts}, parts.data, returned<ragged_bytes>{}).data, mine);
  return mine;
}

template <class Range, class T = typename objects_of<Range>::value_type>
ragged<std::vector<T>> trade_objects(const communicator& comm, Range& objects, const count_source& counts,
                                     const call_site& site) {
  ragged_bytes parts;
  agree_on_objects<T>(comm, {site}, true, [&] { parts = detail::pack_parts(comm, objects, counts, site); });
  return unpack_parts<T>(comm,
                         run<ragged_alltoall_call>(comm, {site, parts.counts}, parts.data, returned<ragged_bytes>{}));
}

/// The root's `source` replaces `target` on every other rank.
template <class T>
void broadcast_object(const communicator& comm, const T& source, T& target, const call_options& options) {
  std::vector<char> bytes;
  agree_on_objects<T>(comm, options, false, [&] { bytes = detail::pack(comm, source, options.site); });
  run<resizing_broadcast_call>(comm, options, bytes, resizing{});
  if (value_of(*options.root) != comm.rank()) detail::unpack(comm, bytes, target);
}

}  // namespace detail

/// Replaces the object on every rank by the root's. Ranks agree on its type and the root.
/// @throws argument_error, mismatch_error on all ranks.
template <deserializable T>
void broadcast(const communicator& comm, serialized<T> object, root at,
               std::source_location where = std::source_location::current()) {
  detail::broadcast_object(comm, object.get(), object.get(), {{"broadcast", where}, at});
}

/// On the root, all ranks' objects in rank order; elsewhere nothing.
template <returnable_object T>
[[nodiscard]] std::vector<std::remove_const_t<T>> gather(const communicator& comm, serialized<T> object, root at,
                                                         std::source_location where = std::source_location::current()) {
  const T* const one = std::addressof(object.get());
  return detail::join_objects(comm, one, one + 1, {{"gather", where}, at}).data;
}

/// All ranks' objects, in rank order.
template <returnable_object T>
[[nodiscard]] std::vector<std::remove_const_t<T>> allgather(
    const communicator& comm, serialized<T> object, std::source_location where = std::source_location::current()) {
  const T* const one = std::addressof(object.get());
  return detail::join_objects(comm, one, one + 1, {{"allgather", where}}).data;
}

/// On the root, the objects of all ranks' containers in rank order, and how many each had; elsewhere nothing.
template <object_range Range>
[[nodiscard]] ragged<detail::objects_of<Range>> gatherv(const communicator& comm, serialized<Range> objects, root at,
                                                        std::source_location where = std::source_location::current()) {
  return detail::join_objects(comm, std::ranges::begin(objects.get()), std::ranges::end(objects.get()),
                              {{"gatherv", where}, at});
}

/// The same on all ranks.
template <object_range Range>
[[nodiscard]] ragged<detail::objects_of<Range>> allgatherv(
    const communicator& comm, serialized<Range> objects, std::source_location where = std::source_location::current()) {
  return detail::join_objects(comm, std::ranges::begin(objects.get()), std::ranges::end(objects.get()),
                              {{"allgatherv", where}});
}

/// This rank's one of the root's objects, of which there is one for each rank. Off the root, `objects` is ignored.
template <object_range Range>
[[nodiscard]] std::ranges::range_value_t<Range&> scatter(const communicator& comm, serialized<Range> objects, root at,
                                                         std::source_location where = std::source_location::current()) {
  return std::move(detail::split_objects(comm, objects.get(), {}, at, {"scatter", where})[0]);
}

/// This rank's part of the root's objects. Off the root, `objects` and `counts` are ignored.
template <object_range Range, part_list Counts>
[[nodiscard]] detail::objects_of<Range> scatterv(const communicator& comm, serialized<Range> objects, Counts&& counts,
                                                 root at,
                                                 std::source_location where = std::source_location::current()) {
  return detail::split_objects(comm, objects.get(), counts, at, {"scatterv", where});
}

/// Sends object r to rank r, and returns the one from each rank.
template <object_range Range>
[[nodiscard]] detail::objects_of<Range> alltoall(const communicator& comm, serialized<Range> objects,
                                                 std::source_location where = std::source_location::current()) {
  return detail::trade_objects(comm, objects.get(), {}, {"alltoall", where}).data;
}

/// Sends the next `send_counts[r]` objects to each rank r. Returns what arrives, in rank order, and how many from each.
template <object_range Range, part_list Sent>
[[nodiscard]] ragged<detail::objects_of<Range>> alltoallv(
    const communicator& comm, serialized<Range> objects, Sent&& send_counts,
    std::source_location where = std::source_location::current()) {
  return detail::trade_objects(comm, objects.get(), send_counts, {"alltoallv", where});
}

}  // namespace coll
