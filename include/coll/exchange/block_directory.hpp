// Finds which ranks' index blocks meet, and whether they fill their box, without any rank seeing them all.
//
// The box is cut into bins as large as the mean `from` block, and each bin has a home rank. Blocks are sent to the
// homes of the bins that they touch. A home checks its bin, and tells both owners of each pair of blocks that meet.
#pragma once

#include "coll/core/call_sequence.hpp"
#include "coll/exchange/grid_layout.hpp"
#include "coll/exchange/redistribution.hpp"
#include "coll/exchange/route.hpp"

namespace coll::detail {

using cell_index = std::array<std::size_t, max_axes>;

inline std::size_t volume_of(const any_block& cells) { return extent_list{max_axes, cells.extents}.count(); }

inline any_block intersection(const any_block& a, const any_block& b) {
  any_block both;
  for (std::size_t axis = 0; axis != max_axes; ++axis) {
    const std::size_t start = both.start[axis] = larger(a.start[axis], b.start[axis]);
    const std::size_t end = smaller(a.start[axis] + a.extents[axis], b.start[axis] + b.extents[axis]);
    both.extents[axis] = end > start ? end - start : 0;
  }
  return both;
}

inline bool holds(const any_block& cells, const cell_index& cell) {
  for (std::size_t axis = 0; axis != max_axes; ++axis)
    if (cell[axis] - cells.start[axis] >= cells.extents[axis]) return false;
  return true;
}

/// A rank's block on its way to a home, or on the way back, the part that it shares with another.
struct owned_block {
  bool operator<(const owned_block& other) const { return peer != other.peer ? peer < other.peer : side < other.side; }

  int peer;          ///< Where it goes, and then where it came from.
  int partner;       ///< On the way back.
  std::size_t side;  ///< 0 for a `from` block, and 1 for a `to` block.
  any_block cells;
};

template <class T>
void fold_by_merging(const fold_job& job) {
  for (std::size_t at = 0; at != job.count * sizeof(T); at += sizeof(T)) {
    T total = load_unaligned<T>(job.inputs[0] + at);
    for (std::size_t input = 1; input != job.input_count; ++input)
      total.merge(load_unaligned<T>(job.inputs[input] + at));
    std::memcpy(job.out + at, &total, sizeof total);
    if (job.copy != nullptr) std::memcpy(job.copy + at, &total, sizeof total);
  }
}

class block_directory {
 public:
  /// Collective. Every error is thrown on all ranks.
  block_directory(context& comm, const block_pair& mine, const element_type& element, const call_site& site)
      : comm_(comm), ndim_(mine.ndim), site_(site) {
    merge_across_ranks(survey_,
                       [&](signature& shared) { shared.form = form_of(form_), survey(mine, element, shared); });
    if (survey_.high[0] == 0) return;
    choose_bins(element);
    const small_list<owned_block> guests = exchange_sends(comm, addressed(mine), site);
    check_bin(guests);
    const small_list<owned_block> answers = verdict_.is_sound() ? pairs_among(guests) : small_list<owned_block>{};
    merge_across_ranks(verdict_, {});
    if (!verdict_.is_sound()) explain_fault();
    shared_ = exchange_sends(comm, answers, site);
  }

  /// What each of this rank's two blocks has in common with the other kind of block of a partner, or of its own.
  [[nodiscard]] const small_list<owned_block>& shared() const { return shared_; }
  /// The most cells that any rank sends to one other.
  [[nodiscard]] std::size_t longest() const { return verdict_.longest; }

 private:
  /// Of the blocks that are not empty.
  struct block_survey {
    void merge(const block_survey& other) {
      for (std::size_t axis = 0; axis != max_axes; ++axis) {
        low[axis] = smaller(low[axis], other.low[axis]);
        high[axis] = larger(high[axis], other.high[axis]);
        sums[axis] += other.sums[axis];
      }
      count += other.count;
    }

    cell_index low{dyn, dyn, dyn, dyn, dyn, dyn, dyn, dyn};
    cell_index high{};
    cell_index sums{};      ///< Of the extents of `from` blocks.
    std::size_t count = 0;  ///< Of `from` blocks.
  };

  /// The first cell that is not in exactly one block of a side.
  struct verdict {
    [[nodiscard]] bool is_sound() const { return side == 2; }

    void merge(const verdict& other) {
      const std::size_t most = larger(longest, other.longest);
      if (other.side != side ? other.side < side : other.cell < cell) *this = other;
      longest = most;
    }

    std::size_t longest = 0;
    std::size_t side = 2;
    cell_index cell{};
    int holders[2][2]{{no_rank, no_rank}, {no_rank, no_rank}};  ///< The first two on each side.
  };

  struct corner {
    bool operator<(const corner& other) const { return cell < other.cell; }

    cell_index cell;
    std::ptrdiff_t weight;
  };

  template <class T>
  void merge_across_ranks(T& value, callback<void(signature&)> check) {
    static constexpr reduction_type merging{.fold = &fold_by_merging<T>, .unit = sizeof(T), .commutative = true};
    call_sequence::run(comm_, site_, check, [&](call_sequence& via) {
      const region bytes = describe_bytes(&value, sizeof value);
      via({&patterns::allreduce, bytes, bytes, {&merging}});
    });
  }

  void survey(const block_pair& mine, const element_type& element, signature& shared) {
    shared.element = &element;
    for (const std::size_t side : {0U, 1U}) {
      const any_block& cells = mine.sides[side];
      checked_size({cells.extents.data(), ndim_}, element.size, site_);
      if (volume_of(cells) == 0) continue;
      block_survey one{cells.start, {}, side == 0 ? cells.extents : cell_index{}, 1 - side};
      for (std::size_t axis = 0; axis != max_axes; ++axis) {
        if (cells.start[axis] > max_size - cells.extents[axis])
          site_.fail(
              {"the ", names[side], " block starts at ", words(cells.start), ", which is negative or too large"});
        one.high[axis] = cells.start[axis] + cells.extents[axis];
      }
      survey_.merge(one);
    }
  }

  void choose_bins(const element_type& element) {
    for (std::size_t axis = 0; axis != max_axes; ++axis) {
      box_.start[axis] = survey_.low[axis];
      box_.extents[axis] = survey_.high[axis] - survey_.low[axis];
      widths_[axis] =
          std::clamp(divide_up(survey_.sums[axis], larger(survey_.count, 1)), std::size_t{1}, box_.extents[axis]);
      bins_[axis] = divide_up(box_.extents[axis], widths_[axis]);
    }
    checked_size({box_.extents.data(), ndim_}, element.size, site_);
    while (bins_.count() > comm_.ranks.size) {
      const auto axis = to_size(std::max_element(bins_.values.begin(), bins_.values.end()) - bins_.values.begin());
      bins_[axis] = divide_up(box_.extents[axis], widths_[axis] *= 2);
    }
    std::size_t rest = comm_.ranks.rank;
    for (std::size_t axis = max_axes; axis-- != 0; rest /= bins_[axis])
      bin_.start[axis] = box_.start[axis] + rest % bins_[axis] * widths_[axis];
    bin_ = rest == 0 ? intersection({bin_.start, widths_}, box_) : any_block{};
  }

  [[nodiscard]] small_list<owned_block> addressed(const block_pair& mine) const {
    small_list<owned_block> result;
    for (const std::size_t side : {0U, 1U}) {
      const any_block& cells = mine.sides[side];
      if (volume_of(cells) == 0) continue;
      any_block touched;
      for (std::size_t axis = 0; axis != max_axes; ++axis) {
        const std::size_t first = cells.start[axis] - box_.start[axis];
        touched.start[axis] = first / widths_[axis];
        touched.extents[axis] = divide_up(first + cells.extents[axis], widths_[axis]) - touched.start[axis];
      }
      for (std::size_t i = volume_of(touched); i-- != 0;) {
        std::size_t home = 0;
        for (std::size_t axis = 0, rest = i; axis != max_axes; rest /= touched.extents[axis++])
          home = home * bins_[axis] + touched.start[axis] + rest % touched.extents[axis];
        result.push_back({static_cast<int>(home), no_rank, side, cells});
      }
    }
    result.sort();
    return result;
  }

  /// Give the corners of each block the weights +1 and -1 by turns. The sum over all corners up to a cell, on every
  /// axis, then counts the blocks that hold it. So blocks fill the bin exactly if their weights cancel, but for 1 at
  /// its start; and the first corner where they do not is the first cell that is wrong.
  void check_bin(const small_list<owned_block>& guests) {
    for (std::size_t side = 0; side != 2 && volume_of(bin_) != 0; ++side) {
      small_list<corner> corners;
      corners.push_back({bin_.start, -1});
      for (const owned_block& guest : guests)
        if (guest.side == side) add_corners(intersection(guest.cells, bin_), corners);
      corners.sort();
      std::ptrdiff_t sum = 0;
      for (std::size_t i = 0; i != corners.size(); ++i) {
        sum += corners[i].weight;
        if (sum != 0 && (i + 1 == corners.size() || corners[i] < corners[i + 1]))
          return note_fault(side, corners[i].cell, guests);
      }
    }
  }

  /// Those beyond the bin count for none of its cells.
  void add_corners(const any_block& cells, small_list<corner>& corners) const {
    const std::size_t first = corners.size();
    corners.push_back({cells.start, 1});
    for (std::size_t axis = 0; axis != max_axes; ++axis) {
      const std::size_t end = cells.start[axis] + cells.extents[axis];
      if (end == bin_.start[axis] + bin_.extents[axis]) continue;
      for (std::size_t i = first, last = corners.size(); i != last; ++i)
        corners.push_back({corners[i].cell, -corners[i].weight}).cell[axis] = end;
    }
  }

  [[gnu::cold]] void note_fault(std::size_t side, const cell_index& cell, const small_list<owned_block>& guests) {
    verdict_ = {0, side, cell};
    for (const owned_block& guest : guests) {
      int* const holders = verdict_.holders[guest.side];
      if (holds(guest.cells, cell) && holders[1] == no_rank) holders[holders[0] == no_rank ? 0 : 1] = guest.peer;
    }
  }

  /// Of the homes that see two blocks meet, the one with their first common cell answers.
  small_list<owned_block> pairs_among(const small_list<owned_block>& guests) {
    small_list<owned_block> answers;
    for (const owned_block& source : guests)
      for (std::size_t i = 0; source.side == 0 && i != guests.size(); ++i) {
        const owned_block& target = guests[i];
        if (target.side == 0) continue;
        const any_block both = intersection(source.cells, target.cells);
        if (volume_of(both) == 0 || !holds(bin_, both.start)) continue;
        answers.push_back({source.peer, target.peer, 0, both});
        answers.push_back({target.peer, source.peer, 1, both});
        if (source.peer != target.peer) verdict_.longest = larger(verdict_.longest, volume_of(both));
      }
    answers.sort();
    return answers;
  }

  [[noreturn, gnu::cold]] void explain_fault() const {
    const std::size_t side = verdict_.side;
    const int* const holders = verdict_.holders[side];
    const std::string cell = words(verdict_.cell);
    if (holders[0] != no_rank)
      site_.fail<mismatch_error>(
          {"the ", names[side], " blocks of ranks ", holders[0], " and ", holders[1], " overlap at cell ", cell});
    const int other = verdict_.holders[1 - side][0];
    site_.fail<mismatch_error>(
        {"the ", names[side], " blocks leave a gap at cell ", cell, ", which ",
         other != no_rank ? text({"is in the ", names[1 - side], " block of rank ", other}) : text({"is in no block"}),
         "; all blocks span ", shape_text({box_.extents.data(), ndim_}), " cells from ", words(box_.start)});
  }

  [[nodiscard, gnu::cold]] std::string words(const cell_index& cell) const {
    return text({"(", numbers_text(extent_span{cell.data(), ndim_}, ", "), ")"});
  }

  static constexpr const char* names[]{"`from`", "`to`"};

  context& comm_;
  std::size_t ndim_;
  const call_site& site_;
  std::string form_ = text({"blocks of ", ndim_, ndim_ == 1 ? " axis" : " axes"});
  block_survey survey_;
  any_block box_;  ///< The least that holds all blocks.
  cell_index widths_{};
  extent_list bins_{max_axes};
  any_block bin_;  ///< This rank's, which may be empty.
  verdict verdict_;
  small_list<owned_block> shared_;
};

}  // namespace coll::detail
