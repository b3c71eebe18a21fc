// Moves the elements between the ranks' tiles and a file, in pieces that have no gaps there.
//
// Where tiles lie in long runs of the file, each rank takes the pieces of its own. Otherwise each takes an equal share
// of the file, and in each round the ranks exchange what belongs to one piece of each.
#pragma once

#include "coll/io/shared_file.hpp"

namespace coll::detail {

/// An `index_block` whose number of axes is known at run time only.
struct file_block {
  [[nodiscard]] file_block reversed() const {
    file_block result = *this;
    std::reverse(result.extents.values.data(), result.extents.values.data() + extents.ndim);
    std::reverse(result.start.data(), result.start.data() + extents.ndim);
    return result;
  }

  /// Those of its `elements` that lie in `other` too.
  [[nodiscard]] region shared_with(const file_block& other, region elements) const {
    for (std::size_t axis = 0; axis != extents.ndim; ++axis) {
      const std::size_t low = larger(start[axis], other.start[axis]);
      const std::size_t high = smaller(start[axis] + extents[axis], other.start[axis] + other.extents[axis]);
      if (low >= high) return {};
      elements.narrow(axis, low - start[axis], high - low);
    }
    return elements;
  }

  /// Of its first element, in row-major order of `shape`.
  [[nodiscard]] std::size_t position_in(const extent_list& shape) const {
    std::size_t position = 0;
    for (std::size_t axis = 0; axis != shape.ndim; ++axis) position = position * shape[axis] + start[axis];
    return position;
  }

  extent_list extents;
  std::array<std::size_t, max_axes> start{};
};

/// Cuts a block of `shape` into blocks without gaps, of at most `most` elements.
class file_pieces {
 public:
  file_pieces(const file_block& block, const extent_list& shape, std::size_t most)
      : block_(block), axis_(shape.ndim - 1) {
    if (block.extents.count() == 0) return;
    while (axis_ != 0 && block.extents[axis_] == shape[axis_] && shape[axis_] <= most) most /= shape[axis_--];
    per_row_ = divide_up(block.extents[axis_], most);
  }

  [[nodiscard]] std::size_t size() const { return block_.extents.product(0, axis_) * per_row_; }

  file_block operator[](std::size_t index) const {
    file_block piece = block_;
    const std::size_t first = block_start(block_.extents[axis_], per_row_, index % per_row_);
    piece.start[axis_] += first;
    piece.extents[axis_] = block_start(block_.extents[axis_], per_row_, index % per_row_ + 1) - first;
    for (std::size_t axis = axis_, row = index / per_row_; axis-- != 0; row /= block_.extents[axis]) {
      piece.start[axis] += row % block_.extents[axis];
      piece.extents[axis] = 1;
    }
    return piece;
  }

 private:
  file_block block_;
  std::size_t axis_;  ///< A piece has one index of the axes before it, and all of those after it.
  std::size_t per_row_ = 0;
};

/// An array in memory, as the ranks hold it. One without axes has one axis here, as in `region`.
struct tiled_array {
  extent_list shape;
  region tile;
  callback<file_block(std::size_t)> block_of;  ///< For any rank.
};

/// A plain loop over constant widths, which compilers turn into their own instructions.
template <std::size_t Width>
void swap_bytes(std::byte* data, std::size_t bytes) {
  for (std::byte* number = data; number != data + bytes; number += Width) std::reverse(number, number + Width);
}

class file_transfer {
 public:
  file_transfer(const communicator& comm, const tiled_array& array, const shared_file& file, const npy_header& header,
                scalar_type type, const file_site& site)
      : comm_(comm), array_(array), file_(file), header_(header), type_(type), site_(site) {
    if (!header.fortran_order) return;
    // The file holds the transposed array in row-major order.
    array_.shape = file_block{array.shape}.reversed().extents;
    array_.tile.extents = file_block{array.tile.extents}.reversed().extents;
    std::reverse(array_.tile.strides.data(), array_.tile.strides.data() + array.shape.ndim);
    array_.tile.measure();
  }

  /// Collective. An error has `outcome` at its end.
  void run(bool writes, const char* outcome) {
    const std::size_t total = array_.shape.count();
    const std::size_t most = larger(state_of(comm_)->ranks.bounds.chunk_bytes / 2 / type_.size, 1);
    const std::size_t least = divide_up(most, 4);
    std::size_t runs = 0;
    for (std::size_t rank = 0; rank != ranks(); ++rank) runs += file_pieces{block_of(rank), array_.shape, total}.size();
    if (runs <= larger(total / least, 1)) together(comm_, site_, outcome, [&] { move_own(most, writes); });
    else move_shares(std::clamp(divide_up(total, ranks()), least, most), writes, outcome);
  }

 private:
  [[nodiscard]] std::size_t ranks() const { return to_size(comm_.size()); }
  [[nodiscard]] std::size_t rank() const { return to_size(comm_.rank()); }
  [[nodiscard]] file_block block_of(std::size_t holder) const {
    return header_.fortran_order ? array_.block_of(holder).reversed() : array_.block_of(holder);
  }

  void move_own(std::size_t most, bool writes) {
    const file_block own = block_of(rank());
    const file_pieces pieces{own, array_.shape, most};
    for (std::size_t index = 0; index != pieces.size(); ++index) {
      const file_block piece = pieces[index];
      const region part = own.shared_with(piece, array_.tile);
      std::byte* const data = part.direct() ? part.address() : room_.retake(part.bytes);
      if (writes) read(part, 0, part.bytes, data);
      move_piece(piece, data, writes);
      if (!writes) write(part, 0, part.bytes, data);
    }
  }

  void move_shares(std::size_t most, bool writes, const char* outcome) {
    const file_block own = block_of(rank());
    const file_pieces pieces{{array_.shape}, array_.shape, most};
    std::byte* data = nullptr;
    together(comm_, site_, outcome, [&] { data = room_.take(pieces[0].extents.count() * type_.size); });
    for (std::size_t round = 0; round != divide_up(pieces.size(), ranks()); ++round) {
      // A rank's pieces follow each other, so that most of their elements come from ranks near it.
      const auto piece_of = [&](std::size_t taker) {
        const std::size_t index = block_start(pieces.size(), ranks(), taker) + round;
        return index < block_start(pieces.size(), ranks(), taker + 1) ? pieces[index] : file_block{{own.extents.ndim}};
      };
      const file_block piece = piece_of(rank());
      const region elements = describe_dense(data, *array_.tile.element, piece.extents);
      const auto in_tile = [&](std::size_t peer) { return own.shared_with(piece_of(peer), array_.tile); };
      const auto in_piece = [&](std::size_t peer) { return piece.shared_with(block_of(peer), elements); };
      if (writes) communicate(comm_, site_.call, [&](call_sequence& via) { exchange_parts(via, in_tile, in_piece); });
      together(comm_, site_, outcome, [&] { move_piece(piece, data, writes); });
      if (!writes) communicate(comm_, site_.call, [&](call_sequence& via) { exchange_parts(via, in_piece, in_tile); });
    }
  }

  void move_piece(const file_block& piece, std::byte* data, bool writes) const {
    const std::size_t offset = header_.data_offset + piece.position_in(array_.shape) * type_.size;
    const std::size_t bytes = piece.extents.count() * type_.size;
    if (writes) return file_.write(offset, bytes, data);
    file_.read(offset, bytes, data);
    const std::size_t width = !header_.is_swapped() ? 1 : type_.kind == 'c' ? type_.size / 2 : type_.size;
    if (width != 1) (width == 2 ? swap_bytes<2> : width == 4 ? swap_bytes<4> : swap_bytes<8>)(data, bytes);
    // To NumPy any byte but 0 is true. In C++ it would be undefined.
    if (type_.kind == 'b')
      for (std::size_t i = 0; i != bytes; ++i) data[i] = std::min(data[i], std::byte{1});
  }

  const communicator& comm_;
  tiled_array array_;
  const shared_file& file_;
  const npy_header& header_;
  scalar_type type_;
  const file_site& site_;
  scratch_pool room_;
};

}  // namespace coll::detail
