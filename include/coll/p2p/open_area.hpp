// Where a blocking receive lets MPI put a message of any length, to judge it afterwards. No MPI ever has to cut one.
#pragma once

#include "coll/data/datatype.hpp"
#include "coll/p2p/landing_area.hpp"

namespace coll::detail {

class open_area {
 public:
  /// Never destroyed, since MPI may end after static destructors have run.
  static open_area& instance(const call_site& site) {
    static open_area* const only = new open_area{site};
    return *only;
  }

  /// False if it is in use, if the system has refused it, or once MPI_Finalize has freed its datatype.
  [[nodiscard]] bool take(bool has_threads) {
    if (data() == nullptr || datatype() == MPI_DATATYPE_NULL || is_taken_.load(std::memory_order_relaxed)) return false;
    if (has_threads) return !is_taken_.exchange(true, std::memory_order_acquire);
    is_taken_.store(true, std::memory_order_relaxed);
    return true;
  }

  /// `used` bytes have been written.
  void give_back(std::size_t used) {
    if (used > piece_bytes) pages_.discard(0);
    is_taken_.store(false, std::memory_order_release);
  }

  [[nodiscard]] std::byte* data() const { return pages_.data(); }
  [[nodiscard]] int count() const { return pieces_; }
  [[nodiscard]] MPI_Datatype datatype() const { return piece_.type; }

 private:
  /// So that the count fits an `int`.
  static constexpr int piece_bytes = 1 << 16;

  /// MPI_PACKED matches a message of any type.
  [[gnu::cold]] explicit open_area(const call_site& site) : piece_{piece_bytes, MPI_PACKED, site} {}

  int pieces_ = static_cast<int>(landing_area::capacity() / piece_bytes);
  os::mapping pages_ = os::mapping::unreserved(landing_area::capacity());
  lasting_datatype piece_;
  std::atomic<bool> is_taken_{false};
};

}  // namespace coll::detail
