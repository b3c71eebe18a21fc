#pragma once

#include "coll/backend/shm/shared_buffers.hpp"
#include "coll/comm/shared_buffer.hpp"
#include "coll/core/call_sequence.hpp"
#include "coll/core/shared_segment.hpp"

namespace coll::detail {

/// One rank's part of an area of memory that all ranks of a node map.
struct shared_part {
  shared_part(std::shared_ptr<shm::shared_buffers_backend> users, os::segment memory, std::size_t stride,
              std::size_t rank)
      : collectives(std::move(users)), area(std::move(memory)), data(area.data() + stride * rank) {
    collectives->areas().add(area.data(), stride, rank);
  }
  shared_part(const shared_part&) = delete;
  shared_part& operator=(const shared_part&) = delete;
  ~shared_part() { collectives->areas().remove(data); }

  std::shared_ptr<shm::shared_buffers_backend> collectives;
  os::segment area;
  std::byte* data;
};

/// The distance from one rank's part to the next, or 0 if they are not to be shared.
inline std::size_t stride_of_parts(const std::vector<std::size_t>& sizes, const rank_set& members) {
  // Asking for more than the machine has would take all its memory before it fails.
  const std::size_t page = os::page_bytes();
  std::size_t pages_left = os::physical_pages();
  std::size_t stride = 0;
  for (const int member : members) {
    const std::size_t size = sizes[to_size(member)];
    if (divide_up(size, page) > pages_left) return 0;
    pages_left -= divide_up(size, page);
    stride = larger(stride, round_up(size, page));
  }
  // With no gap, the prefetcher at the end of one part takes lines from the rank at work on the next.
  return stride != 0 ? stride + page : 0;
}

COLL_DETAIL_INLINE std::shared_ptr<std::byte> make_shared_part(context& comm, const element_type& element,
                                                               any_integer size, bool want, const call_site& site) {
  std::size_t bytes = 0;
  const auto check = [&](signature& terms) {
    terms.element = &element;
    if (size.negative()) site.fail({"the size is ", size, ", which is negative"});
    bytes = checked_size(extent_list{1, {size.magnitude()}}, element.size, site) * element.size;
  };
  std::shared_ptr<shared_part> part;
  call_sequence::run(comm, site, check, [&](call_sequence& via) {
    // After a timeout_error nothing may touch the caller's buffers, and a late rank could not be kept from it.
    if (!want || comm.node_team() == nullptr || via.size() == 1 || comm.chosen.throws_on_timeout()) return;
    const rank_set& members = comm.places.members;
    shared_segment area{members, stride_of_parts(via.allgather(bytes), members), bytes};
    if (area.block_bytes != 0 && members.size() > 1) open_segments(comm, &area, 1, site);
    if (area.memory.data() == nullptr) return;
    if (!comm.shared_buffers) comm.shared_buffers = make_handle<shm::shared_buffers_backend>(*comm.node_team());
    const auto collectives = std::static_pointer_cast<shm::shared_buffers_backend>(comm.shared_buffers);
    comm.use_shared_buffers(*collectives);
    part =
        make_handle<shared_part>(collectives, std::move(area.memory), area.block_bytes, to_size(comm.places.node_rank));
  });
  return {part, part ? part->data : nullptr};
}

}  // namespace coll::detail
