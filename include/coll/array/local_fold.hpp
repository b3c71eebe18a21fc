// Folds some axes of one rank's elements, in chunks that stay in the nearest cache.
#pragma once

#include "coll/array/selection.hpp"
#include "coll/data/reducer.hpp"
#include "coll/memory/copy.hpp"

namespace coll::detail {

/// The elements of a region as a table with one line for each result, which holds that result's operands.
struct operand_table {
  /// If `in_any_order`, the operands of a result follow their order in memory.
  operand_table(const region& elements, axis_set folded, bool in_any_order) : elements_(elements) {
    for (std::size_t axis = 0; axis != elements.extents.ndim; ++axis) {
      (has_axis(folded, axis) ? operands : results) *= elements.extents[axis];
      (has_axis(folded, axis) ? folded_ : kept_).push_back(axis);
    }
    for (auto next = folded_.begin(); in_any_order && next != folded_.end(); ++next)
      std::iter_swap(next, std::max_element(next, folded_.end(), [&](auto a, auto b) { return step(a) < step(b); }));
  }

  /// A stream in which the operands of each result lie together.
  [[nodiscard]] region by_result() const { return joined(kept_, folded_); }
  /// A stream with the first operand of each result, then the second of each, and so on.
  [[nodiscard]] region by_operand() const { return joined(folded_, kept_); }

  /// Whether `by_result` is the better way through memory.
  [[nodiscard]] bool has_long_lines() const {
    return results == 1 || (operands >= 64 && step(folded_.back()) < step(kept_.back()));
  }

  std::size_t results = 1;
  std::size_t operands = 1;

 private:
  [[nodiscard]] std::size_t step(std::size_t axis) const {
    return elements_.extents[axis] == 1 ? max_size : any_integer{elements_.strides[axis]}.magnitude();
  }

  [[nodiscard]] region joined(word_list order, const word_list& inner) const {
    for (const std::size_t axis : inner) order.push_back(axis);
    return reordered(elements_, {order.data(), order.size()});
  }

  const region& elements_;
  word_list folded_;
  word_list kept_;
};

/// Its partial results are floats for half precision and sums for a mean, so that `finish` rounds only once.
class local_folder {
 public:
  local_folder(const reducer& op, const element_type& element)
      : op_(op),
        partial_op_(op.carried()),
        element_(element),
        partial_{op.growth() * element.size, element.name, element.id, element.item_id, element.datatype, no_dtype},
        chunk_(divide_up(16384, element.size)) {}

  /// It lives as long as the folder.
  [[nodiscard]] const element_type& partial() const { return partial_; }

  /// Writes the partial results for elements or for partial results, in row-major order, to host memory.
  void fold(const region& in, axis_set folded, std::byte* out) {
    if (in.bytes == 0) return;
    room_.resize(larger(room_.size(), smaller(chunk_, in.count()) * partial_.size));
    const operand_table table{in, folded, op_.type->commutative};
    if (table.has_long_lines()) {
      const region lines = table.by_result();
      for (std::size_t result = 0; result != table.results; ++result)
        fold_rows(lines, result * table.operands, table.operands, 1, out + result * partial_.size);
    } else {
      fold_rows(table.by_operand(), 0, table.operands, table.results, out);
    }
  }

  /// Turns `count` partial results, each for `operands` elements, into elements in place.
  void finish(std::byte* results, std::size_t count, std::size_t operands) const {
    if (op_.type->wide != nullptr || op_.type->kind == op_kind::mean)
      op_.finish(results, results, count * element_.size, operands);
  }

 private:
  /// Folds `rows` rows of `width` elements into one.
  void fold_rows(const region& in, std::size_t first, std::size_t rows, std::size_t width, std::byte* out) {
    const std::size_t rows_at_once = larger(chunk_ / width, 1);
    for (std::size_t column = 0; column < width; column += chunk_) {
      const std::size_t columns = smaller(chunk_, width - column);
      const std::size_t row_bytes = columns * partial_.size;
      std::byte* const totals = out + column * partial_.size;
      for (std::size_t row = 0; row < rows; row += rows_at_once) {
        const std::size_t count = smaller(rows_at_once, rows - row);
        const std::array<const std::byte*, 2> pair{
            totals, collapsed(loaded(in, first + row * width + column, count * columns), count, row_bytes)};
        if (row == 0) std::memcpy(totals, pair[1], row_bytes);
        else partial_op_.fold(totals, pair.data(), 2, row_bytes);
      }
    }
  }

  const std::byte* loaded(const region& in, std::size_t first, std::size_t count) {
    const std::size_t size = in.element->size;
    const std::byte* const operands =
        readable(in, first * size, count * size, room_.data() + count * (partial_.size - size));
    if (size == partial_.size) return operands;
    op_.load(room_.data(), operands, count * size);
    return room_.data();
  }

  /// Where the order is free, rows are folded as a tree of long vectors, which is both quicker and more accurate.
  const std::byte* collapsed(const std::byte* data, std::size_t rows, std::size_t row_bytes) {
    for (; rows != 1; data = room_.data()) {
      const std::size_t groups = op_.type->commutative ? smaller(rows, 8) : rows;
      const std::size_t group_rows = rows / groups;
      inputs_.resize(groups);
      for (std::size_t i = 0; i != groups; ++i) inputs_[i] = data + i * group_rows * row_bytes;
      partial_op_.fold(room_.data(), inputs_.data(), groups, group_rows * row_bytes);
      const std::size_t left_over = rows - groups * group_rows;
      inputs_[0] = room_.data();
      for (std::size_t i = 1; i <= left_over; ++i) inputs_[i] = data + (rows - i) * row_bytes;
      if (left_over != 0) partial_op_.fold(room_.data(), inputs_.data(), left_over + 1, row_bytes);
      rows = group_rows;
    }
    return data;
  }

  reducer op_;
  reducer partial_op_;
  const element_type& element_;
  element_type partial_;
  std::size_t chunk_;
  std::vector<std::byte> room_;
  std::vector<const std::byte*> inputs_;
};

}  // namespace coll::detail
