// One rank's part in a migration, however the rows travel: sorts out those that leave, packs them, closes the gaps, and
// appends those that arrive.
//
// A message holds its rows of the first column, then those of the second, and so on. No column changes before `settle`.
#pragma once

#include "coll/core/context.hpp"
#include "coll/data/overlap.hpp"
#include "coll/exchange/columns.hpp"

namespace coll::detail {

/// Its memory serves call after call.
class row_mover {
 public:
  /// A destination, and the rows that it gets.
  struct partner {
    int rank;
    std::size_t number;  ///< In the order in which they were added.
    std::size_t count = 0;
    const std::size_t* rows = nullptr;
  };

  /// A message from another rank.
  using arrival = std::span<const std::byte>;

  /// Begins a call. It throws if the arguments cannot be used at all.
  void open(const context& comm, const destination_list& destinations, std::span<column> columns,
            const call_site& site) {
    destinations_ = &destinations;
    columns_ = columns;
    leavers_ = {};
    row_bytes_ = layout_ = 0;
    fault_.clear();
    memory_.recycle();
    for (partner& each : partners_) each.count = 0;
    require_readable(ranks().cells(), site);
    comm.require_reachable(ranks().cells(), site);
    for (std::size_t i = 0; i != columns.size(); ++i) {
      row_bytes_ += columns[i].row_bytes;
      layout_ = mix(layout_ + 1, columns[i].kind->element->id);
      if (!columns[i].is_in_place()) admit_copied(comm, described(columns[i]), site);
      note_fault(i);
    }
    // The length of a message tells how many rows it has.
    row_bytes_ = larger(row_bytes_, 1);
  }

  /// Empty, or what is wrong with the arguments.
  [[nodiscard]] const std::string& fault() const { return fault_; }
  /// A hash of the types and shapes of the rows.
  [[nodiscard]] std::uint64_t layout() const { return layout_; }

  /// "double, float[3]"
  [[nodiscard, gnu::cold]] std::string layout_text() const {
    std::string words;
    for (const column& each : columns_) {
      append(words, {words.empty() ? "" : ", ", each.kind->element->name});
      const extent_list extents = each.is_in_place() ? extent_list{} : described(each).extents;
      for (std::size_t axis = 1; axis < extents.ndim; ++axis) append(words, {"[", extents[axis], "]"});
    }
    return words;
  }

  /// In rising order of rank.
  [[nodiscard]] std::span<const partner> partners() const { return {partners_.begin() + 1, partners_.end()}; }
  void forget_partners() { partners_.truncate(1); }

  partner& add_partner(int rank) {
    std::size_t at = place_of(rank);
    if (partners_[at].rank != rank) partners_.insert(++at, {rank, partners_.size()});
    return partners_[at];
  }

  /// Gives the rows that leave to the partners. If it `adds_partners`, any rank may become one.
  void sort_rows(const context& comm, bool adds_partners) {
    const std::size_t count = ranks().size();
    const std::byte* const entries = ranks().fetch(memory_);
    const auto [mask, rows, targets] =
        leaver_lists{take<std::uint64_t>(count / mask_rows + 1), take<std::size_t>(count), take<int>(count)};
    const std::size_t found = value_of(*destinations_).find_leavers(entries, count, comm.rank(), {mask, rows, targets});
    std::size_t kept = 0;
    for (std::size_t i = 0; i != found; ++i) {
      partner* to = &partners_[place_of(targets[i])];
      if (to->rank != targets[i]) [[unlikely]] {
        if (!adds_partners || !any_integer{targets[i]}.below(comm.size())) {
          if (fault_.empty()) fault_ = stray_text(ranks().at(entries, rows[i]), rows[i], comm.size());
          mask[rows[i] / mask_rows] ^= std::uint64_t{1} << rows[i] % mask_rows;
          continue;
        }
        to = &add_partner(targets[i]);
      }
      ++to->count;
      rows[kept] = rows[i];
      targets[kept++] = static_cast<int>(to->number);
    }
    if (kept != found)
      append(fault_, {"; ", found - kept, found - kept == 1 ? " such row has" : " such rows have", " stayed"});
    mask_ = mask;
    leavers_ = {rows, kept};
    group_leavers(targets);
  }

  [[nodiscard]] std::size_t bytes_for(const partner& to) const { return to.count * row_bytes_; }

  void pack(const partner& to, std::byte* message) {
    if (to.count == 0) return;
    for (column& each : columns_) {
      each.kind->gather(on_host(each), {to.rows, to.count}, message, each.row_bytes);
      message += to.count * each.row_bytes;
    }
  }

  /// Once all is packed. `arrivals` are in the order in which they are to be appended.
  void settle(std::span<const arrival> arrivals) {
    std::size_t arrived = 0;
    for (const arrival& message : arrivals) {
      arrived += message.size() / row_bytes_;
      claim_lines(message.data(), smaller(message.size(), 4096));
    }
    if (arrived == 0 && leavers_.empty()) return;
    for (column& each : columns_) on_host(each);
    if (arrived > leavers_.size()) grow(arrived - leavers_.size());
    if (!leavers_.empty())
      ranks().size() <= 6 * leavers_.size() + mask_rows ? close_gaps_by_rows() : close_gaps_by_blocks();
    std::size_t before = 0;
    for (column& each : columns_) {
      if (!each.is_repeat) refill(each, arrivals, arrived, before);
      before += each.row_bytes;
    }
  }

  /// Memory that lasts until `trim`. Its size is rounded up, so that a count which varies seldom outgrows it.
  template <class T>
  T* take(std::size_t count) {
    taken_ += std::bit_ceil(count) * sizeof(T);
    return reinterpret_cast<T*>(memory_.take(std::bit_ceil(count) * sizeof(T)));
  }

  /// Much memory is kept only if two calls in a row have needed it, since a program's first migration often moves far
  /// more than any later one. `elsewhere` is what the caller has needed, and the result what it may keep.
  std::size_t trim(const context& comm, std::size_t elsewhere = 0) {
    const std::size_t little = 2 * comm.ranks.bounds.chunk_bytes;
    const std::size_t now = std::exchange(taken_, 0) + elsewhere;
    const std::size_t before = std::exchange(taken_before_, now);
    return larger(now, before) > little ? memory_.trim(larger(little, 4 * smaller(now, before))) : max_size;
  }

  void require_no_fault(const call_site& site) const {
    if (!fault_.empty()) site.fail({fault_});
  }

 private:
  [[nodiscard]] const any_integers& ranks() const { return value_of(*destinations_).ranks; }
  static region described(const column& each) { return each.kind->describe(each.container); }

  void admit_copied(const context& comm, const region& cells, const call_site& site) {
    require_readable(cells, site);
    comm.require_reachable(cells, site);
    for (std::size_t axis = 1; axis != cells.extents.ndim; ++axis) layout_ = mix(layout_ + 2, cells.extents[axis]);
  }

  void note_fault(std::size_t index) {
    column& each = columns_[index];
    for (std::size_t earlier = 0; earlier != index && !each.is_repeat; ++earlier) {
      each.is_repeat = columns_[earlier].container == each.container;
      if (each.is_repeat && fault_.empty()) fault_ = text({"vectors ", earlier, " and ", index, " are the same"});
    }
    if (each.rows != ranks().size() && fault_.empty())
      fault_ = text({"vector ", index, " has ", each.rows, " rows, but there are ", ranks().size(), " destinations"});
  }

  [[gnu::cold]] static std::string stray_text(any_integer destination, std::size_t row, int size) {
    return text({"destination ", destination, " of row ", row, " is not a ",
                 destination.below(size) ? "neighbor" : text({"rank: the communicator has ranks 0 to ", size - 1})});
  }

  /// Of the last partner that is not above `rank`, or else 0. It has no branch that depends on `rank`.
  [[nodiscard]] std::size_t place_of(int rank) const {
    std::size_t place = 0;
    for (std::size_t count = partners_.size(); count > 1; count -= count / 2)
      place += partners_[place + count / 2].rank <= rank ? count / 2 : 0;
    return place;
  }

  /// A counting sort, by the number of each leaver's partner.
  void group_leavers(const int* numbers) {
    auto* const grouped = take<std::size_t>(leavers_.size());
    auto* const next = take<std::size_t>(partners_.size());
    for (partner& each : partners_)
      if (each.count == leavers_.size()) return void(each.rows = leavers_.data());
    std::size_t start = 0;
    for (partner& each : partners_) {
      each.rows = grouped + start;
      next[each.number] = std::exchange(start, start + each.count);
    }
    for (std::size_t i = 0; i != leavers_.size(); ++i) grouped[next[numbers[i]]++] = leavers_[i];
  }

  std::byte* on_host(column& each) {
    if (each.is_in_place() || each.data != nullptr) return each.data;
    const region cells = described(each);
    read(cells, 0, cells.bytes, each.data = take<std::byte>(cells.bytes));
    return each.data;
  }

  /// If memory runs out, the vectors are as they were.
  void grow(std::size_t more) {
    try {
      for (column& each : columns_)
        if (each.is_in_place()) each.data = each.kind->resize(each.container, each.rows + more);
    } catch (...) {
      for (const column& each : columns_)
        if (each.is_in_place()) each.kind->resize(each.container, each.rows);
      throw;
    }
  }

  /// For many gaps, or few rows.
  void close_gaps_by_rows() {
    constexpr std::size_t enough = 512;
    std::size_t stayers[enough + mask_rows];
    const std::size_t rows = ranks().size();
    for (std::size_t row = leavers_[0], to = row; row < rows;) {
      std::size_t count = 0;
      for (; row < rows && count < enough; row = round_down(row, mask_rows) + mask_rows) {
        std::uint64_t stays = ~mask_[row / mask_rows] >> row % mask_rows;
        if (rows - row < mask_rows) stays &= (std::uint64_t{1} << (rows - row)) - 1;
        for (; stays != 0; stays &= stays - 1) stayers[count++] = row + to_size(std::countr_zero(stays));
      }
      for (const column& each : columns_)
        each.kind->gather(each.data, {stayers, count}, each.data + to * each.row_bytes, each.row_bytes);
      to += count;
    }
  }

  /// Runs of rows that stay are cut into blocks once, for all columns.
  void close_gaps_by_blocks() {
    constexpr std::size_t longest = 32 * row_block::rows;
    constexpr std::size_t enough = 512;
    row_block blocks[enough + longest / row_block::rows + 1];
    std::size_t count = 0;
    const auto flush = [&](std::size_t end) {
      if (count == 0) return;
      blocks[count].to = end;
      for (const column& each : columns_) each.kind->move(each.data, {blocks, count + 1}, each.row_bytes);
    };
    const std::size_t rows = ranks().size();
    for (std::size_t gone = 1; gone <= leavers_.size(); ++gone) {
      std::size_t from = leavers_[gone - 1] + 1;
      const std::size_t end = gone != leavers_.size() ? leavers_[gone] : rows;
      const bool fits_blocks = gone >= row_block::rows && end - from <= longest && end + row_block::rows <= rows;
      if (!fits_blocks || count >= enough) flush(from - gone), count = 0;
      if (fits_blocks) {
        // Eight at a time, since most runs then take one turn, which the processor can predict.
        row_block* next = blocks + count;
        count += divide_up(end - from, row_block::rows);
        do {
#ifndef __CUDACC__
#pragma GCC unroll 8
#endif
          for (int i = 0; i != 8; ++i, from += row_block::rows) *next++ = {from, from - gone};
        } while (from < end);
      } else if (from != end) {
        for (const column& each : columns_)
          std::memmove(each.data + (from - gone) * each.row_bytes, each.data + from * each.row_bytes,
                       (end - from) * each.row_bytes);
      }
    }
  }

  /// `before` is the bytes that the earlier columns have in a row.
  void refill(column& each, std::span<const arrival> arrivals, std::size_t arrived, std::size_t before) const {
    const std::size_t stayed = each.rows - leavers_.size();
    const auto append_with = [&](auto put) {
      std::size_t end = stayed * each.row_bytes;
      for (const arrival& message : arrivals) {
        const std::size_t rows = message.size() / row_bytes_;
        if (rows != 0) put(end, rows * each.row_bytes, message.data() + rows * before);
        end += rows * each.row_bytes;
      }
    };
    if (each.is_in_place()) {
      append_with(
          [&](std::size_t at, std::size_t bytes, const std::byte* from) { copy_claimed(each.data + at, from, bytes); });
      if (arrived < leavers_.size()) each.kind->resize(each.container, stayed + arrived);
      return;
    }
    flush_staging();
    region cells = described(each);
    if (arrived != leavers_.size()) cells = each.kind->remake(each.container, cells.extents.with(0, stayed + arrived));
    write(cells, 0, stayed * each.row_bytes, each.data);
    append_with([&](std::size_t at, std::size_t bytes, const std::byte* from) { write(cells, at, bytes, from); });
  }

  static small_list<partner> just_no_rank() {
    small_list<partner> list;
    list.push_back({no_rank, 0});
    return list;
  }

  const destination_list* destinations_ = nullptr;
  std::span<column> columns_;
  std::size_t row_bytes_ = 0;  ///< In all columns together.
  std::uint64_t layout_ = 0;
  std::string fault_;
  small_list<partner> partners_ = just_no_rank();  ///< The first gets the rows that are dropped.
  row_indices leavers_;
  const std::uint64_t* mask_ = nullptr;  ///< The same as bits.
  scratch_pool memory_;
  std::size_t taken_ = 0;
  std::size_t taken_before_ = 0;
};

}  // namespace coll::detail
