// Describes one message to MPI, however long it is.
#pragma once

#include <span>

#include "coll/backend/limits.hpp"
#include "coll/data/datatype.hpp"

namespace coll::detail::mpi {

/// Not to be copied; MPI holds on to the datatype for as long as an operation needs it.
class wire {
 public:
  using block = std::span<std::byte>;

  /// Bytes that one MPI call is known to take.
  wire(std::byte* data, std::size_t bytes) : address(data), count(static_cast<int>(bytes)), datatype(MPI_BYTE) {}

  /// Any bytes.
  wire(block data, const limits& bounds, const call_site& site)
      : wire(data, element_type_of<std::byte>, bounds, site) {}

  /// Elements in one block.
  wire(block data, const element_type& element, const limits& bounds, const call_site& site) {
    const std::size_t items = exact_quotient(data.size(), element.size);
    if (items > bounds.mpi_count) {
      describe_blocks({data}, element, bounds, site);
      return;
    }
    address = data.data();
    count = static_cast<int>(items);
    datatype = element.datatype(site.where);
  }

  /// The elements of up to three blocks, one after another.
  wire(const limits& bounds, const call_site& site, std::initializer_list<block> blocks,
       const element_type& element = element_type_of<std::byte>) {
    describe_blocks(blocks, element, bounds, site);
  }

  wire(const wire&) = delete;
  wire& operator=(const wire&) = delete;
  ~wire() {
    if (is_derived_) MPI_Type_free(&datatype);
  }

  void* address = MPI_BOTTOM;
  int count = 1;
  MPI_Datatype datatype = MPI_DATATYPE_NULL;

 private:
  /// Each block becomes some large pages and a rest, so that no count outgrows an `int`.
  [[gnu::noinline]] void describe_blocks(std::initializer_list<block> blocks, const element_type& element,
                                         const limits& bounds, const call_site& site) {
    int lengths[6]{};
    MPI_Aint addresses[6]{};
    MPI_Datatype types[6]{};
    MPI_Datatype page = MPI_DATATYPE_NULL;
    std::size_t used = 0;
    const auto add = [&](std::byte* start, std::size_t length, MPI_Datatype type) {
      if (length == 0) return;
      MPI_Get_address(start, &addresses[used]);
      lengths[used] = static_cast<int>(length);
      types[used++] = type;
    };
    MPI_Datatype item = element.datatype(site.where);
    for (const block bytes : blocks) {
      const std::size_t items = bytes.size() / element.size;
      const std::size_t pages = items / bounds.mpi_count;
      if (pages != 0 && page == MPI_DATATYPE_NULL)
        check_mpi(MPI_Type_contiguous(static_cast<int>(bounds.mpi_count), item, &page), site);
      add(bytes.data(), pages, page);
      add(bytes.data() + pages * bounds.mpi_count * element.size, items % bounds.mpi_count, item);
    }
    check_mpi(MPI_Type_create_struct(static_cast<int>(used), lengths, addresses, types, &datatype), site);
    if (page != MPI_DATATYPE_NULL) MPI_Type_free(&page);
    check_mpi(MPI_Type_commit(&datatype), site);
    is_derived_ = true;
  }

  bool is_derived_ = false;
};

inline std::size_t received_bytes(const MPI_Status& status) {
  // This call is quicker, but gives up at 2 GiB.
  if (const int few = mpi_query(MPI_Get_count, &status, MPI_BYTE); few != MPI_UNDEFINED) return to_size(few);
  MPI_Count bytes = 0;
  MPI_Get_elements_x(&status, MPI_BYTE, &bytes);
  return static_cast<std::size_t>(bytes);
}

}  // namespace coll::detail::mpi
