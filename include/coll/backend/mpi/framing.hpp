// The form in which MPI carries the operands of a user's callable.
//
// MPI cannot be told that a reduction has failed, and would hand the other ranks a wrong result. So it reduces frames:
// a few elements behind a head that says whether a rank has failed on them. The news travels with the data.
#pragma once

#include "coll/data/reducer.hpp"

namespace coll::detail::mpi {

class framing {
 public:
  struct head {
    void store(std::byte* frame) const { std::memcpy(frame, this, sizeof *this); }

    std::uint32_t bytes = 0;  ///< Of its elements. The last frame may have room to spare.
    std::int32_t failed_rank = -1;
  };

  explicit framing(const reduction_type& type) : room_(larger(round_down(usual_room, type.unit), type.unit)) {}

  [[nodiscard]] std::size_t frame_bytes() const { return sizeof(head) + room_; }
  [[nodiscard]] std::size_t count(std::size_t bytes) const { return (bytes + room_ - 1) / room_; }

  /// `elements` may lie at the end of the memory of `frames`.
  [[gnu::noinline]] void spread(const std::byte* elements, std::size_t bytes, std::byte* frames) const {
    for (std::size_t at = 0; at < bytes; at += room_, frames += frame_bytes()) {
      const std::size_t length = smaller(room_, bytes - at);
      std::memmove(frames + sizeof(head), elements + at, length);
      std::memset(frames + sizeof(head) + length, 0, room_ - length);
      head{static_cast<std::uint32_t>(length)}.store(frames);
    }
  }

 private:
  /// The heads add 3% to a long message, and a short one stays within what MPIs send at once.
  static constexpr std::size_t usual_room = 256 - sizeof(head);

  std::size_t room_;
};

}  // namespace coll::detail::mpi
