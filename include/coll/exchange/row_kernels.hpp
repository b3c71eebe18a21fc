// The loops of a migration. They are templates, so that a program compiles them for its own types, and for no others.
#pragma once

#include "coll/memory/rows.hpp"

namespace coll::detail {

/// The rows of one word of a mask.
inline constexpr std::size_t mask_rows = 64;

inline constexpr auto single_bits = [] {
  std::array<std::uint32_t, 32> bits{};
  for (std::size_t i = 0; i != bits.size(); ++i) bits[i] = std::uint32_t{1} << i;
  return bits;
}();

/// Where `find_leavers` puts what it finds.
struct leaver_lists {
  std::uint64_t* mask;  ///< A bit for each row.
  std::size_t* rows;
  int* ranks;  ///< -1 for what is no `int`.
};

/// Lists the rows whose destination is not `rank`, and returns how many there are.
template <class T>
std::size_t find_leavers(const std::byte* entries, std::size_t count, int rank, leaver_lists found) {
  const auto at = [entries](std::size_t row) { return load_unaligned<T>(entries + row * sizeof(T)); };
  const T own = static_cast<T>(rank);
  std::size_t total = 0;
  for (std::size_t first = 0; first < count; first += mask_rows) {
    const std::size_t length = smaller(mask_rows, count - first);
    std::uint64_t leaves = 0;
    if (length == mask_rows && any_integer{own} == rank) {
      // The compiler makes vector code of this.
      for (std::size_t half = 0; half != mask_rows; half += single_bits.size()) {
        std::uint32_t bits = 0;
        for (std::size_t i = 0; i != single_bits.size(); ++i)
          bits |= single_bits[i] & (at(first + half + i) != own ? UINT32_MAX : 0);
        leaves |= std::uint64_t{bits} << half;
      }
    } else {
      for (std::size_t i = 0; i != length; ++i) leaves |= std::uint64_t{any_integer{at(first + i)} != rank} << i;
    }
    for (found.mask[first / mask_rows] = leaves; leaves != 0; leaves &= leaves - 1, ++total) {
      const T to = at(found.rows[total] = first + to_size(std::countr_zero(leaves)));
      found.ranks[total] = any_integer{static_cast<int>(to)} == to ? static_cast<int>(to) : -1;
    }
  }
  return total;
}

/// Rows that move towards the start of their column, up to the `to` of the next such block.
struct row_block {
  /// The most that a block holds. It moves at least so far, so that so many may be copied.
  static constexpr std::size_t rows = 8;

  std::size_t from;
  std::size_t to;
};

#ifdef __x86_64__
template <std::size_t Bytes>
[[gnu::target("avx2,f16c,prfchw")]] void move_wide_blocks(std::byte* data, std::span<const row_block> blocks) {
  for (const auto [from, to] : blocks)
    [&]<std::size_t... Part>(std::index_sequence<Part...>) __attribute__((always_inline)) {
      lanes<char, 32> parts[sizeof...(Part)];
      (std::memcpy(&parts[Part], data + from * Bytes + 32 * Part, 32), ...);
      (std::memcpy(data + to * Bytes + 32 * Part, &parts[Part], 32), ...);
    }(std::make_index_sequence<row_block::rows * Bytes / 32>{});
}
#endif

/// `Bytes` is that of a row, or 0 if the compiler need not know it. The last block only marks the end. Short rows are
/// copied in excess, since a length that varies is a branch that the processor cannot predict.
template <std::size_t Bytes>
void move_blocks(std::byte* data, std::span<const row_block> blocks, std::size_t bytes) {
  constexpr bool is_short = Bytes != 0 && Bytes <= 32;
#ifdef __x86_64__
  if constexpr (is_short && Bytes % 4 == 0)
    if (__builtin_cpu_supports("avx2")) return move_wide_blocks<Bytes>(data, blocks.first(blocks.size() - 1));
#endif
  for (std::size_t i = 0; i + 1 != blocks.size(); ++i) {
    const auto [from, to] = blocks[i];
    if constexpr (is_short) std::memcpy(data + to * Bytes, data + from * Bytes, row_block::rows * Bytes);
    else std::memcpy(data + to * bytes, data + from * bytes, (blocks[i + 1].to - to) * bytes);
  }
}

/// Copies listed rows to consecutive places, which may lie before them in the same column.
template <std::size_t Bytes>
void gather_rows(std::byte* data, row_indices rows, std::byte* to, std::size_t bytes) {
  if constexpr (Bytes != 0) bytes = Bytes;
  for (; rows.size() >= 4; rows = rows.subspan(4), to += 4 * bytes) {
    std::memcpy(to, data + rows[0] * bytes, bytes);
    std::memcpy(to + bytes, data + rows[1] * bytes, bytes);
    std::memcpy(to + 2 * bytes, data + rows[2] * bytes, bytes);
    std::memcpy(to + 3 * bytes, data + rows[3] * bytes, bytes);
  }
  copy_dense_rows<true, Bytes>(data, to_signed(bytes), rows, to, bytes);
}

}  // namespace coll::detail
