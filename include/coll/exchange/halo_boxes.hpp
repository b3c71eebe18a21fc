// The boxes of cells that a halo sends and receives: first those for ghosts, then those that tiles share.
#pragma once

#include "coll/exchange/field_cells.hpp"
#include "coll/exchange/halo_axis.hpp"

namespace coll::detail {

class halo_boxes : public field_cells {
 public:
  using corner = std::array<std::size_t, max_axes>;

  /// A box that has the same holders throughout.
  struct shared_box {
    corner start;
    std::size_t first;  ///< In `holders()`.
    std::size_t count;
  };

  /// Among the holders of a box, this tile.
  static constexpr std::size_t own = dyn;

  /// Checks this rank's arguments.
  halo_boxes(const halo_widths& given, const element_type& element, const call_site& site)
      : field_cells(given.interior.size(), element), has_corners_(given.corners) {
    padded_.ndim = axes;
    for (std::size_t axis = 0; axis != axes; ++axis) {
      for (const auto& [name, lengths] :
           {std::pair{"interior", given.interior}, {"width", given.lower}, {"upper_width", given.upper}}) {
        if (!any_integer{lengths[axis]}.below(max_size / 4))
          site.fail({"the ", name, " on axis ", axis, " cannot be ", lengths[axis]});
        padded_[axis] += to_size(lengths[axis]);
      }
      if (given.overlap[axis] && given.interior[axis] == 0)
        site.fail(
            {"the interior on axis ", axis, " cannot be 0, since tiles overlap there; one without cells has 1 node"});
      overlaps_ = overlaps_ || given.overlap[axis];
    }
    checked_size(padded_, element_bytes, site);
  }

  void list(const grid_layout& ranks, const std::vector<halo_axis>& lines, route& links, const call_site& site) {
    lister with{ranks, lines, links, site};
    for (const std::size_t side : {0U, 1U}) {
      std::vector<std::vector<halo_axis::piece>> pieces;
      pieces.reserve(axes);
      for (const halo_axis& line : lines) pieces.push_back(line.pieces(side == 1, site));
      add_ghost_links(with, pieces, side, 0, false);
      ghost_links_[side] = starts_[side].size();
    }
    if (overlaps_) add_shared_links(with);
  }

  [[nodiscard]] bool overlaps() const { return overlaps_; }
  [[nodiscard]] const small_list<shared_box>& shared_boxes() const { return shared_; }
  /// Of each shared box in rank order: a receive, counted from the first that is not for ghosts, or `own`.
  [[nodiscard]] const small_list<std::size_t>& holders() const { return holders_; }

  [[nodiscard]] link_range links_for(run_kind kind, std::size_t side) const override {
    if (kind != run_kind::allreduce) return {0, ghost_links_[side]};
    return {ghost_links_[side], starts_[side].size() - ghost_links_[side]};
  }

  void require_shape(const region& cells, std::size_t index, const call_site& site) const override {
    const extent_span wanted = padded_;
    if (cells.extents.ndim < wanted.size() || !std::equal(wanted.begin(), wanted.end(), cells.extents.values.begin()))
      site.fail({"field ", index, " has shape ", shape_text(cells.extents), ", but the interior and its ghosts are ",
                 shape_text(wanted)});
  }

  /// Of the box of a send or a receive.
  [[nodiscard]] const corner& start(bool is_received, std::size_t index) const {
    return starts_[is_received ? 1 : 0][index];
  }

  [[nodiscard]] region box(const region& field, const corner& first, const placed_link& link) const {
    return field.box(first.data(), {link.extents.values.data(), axes});
  }

  /// Calls `visit(link, part, offset)` for parts of the boxes of `links` that together cover them; `offset` is where
  /// the part lies in its packed box. The two faces of the last axis share cache lines and pages, so a large field is
  /// walked slab by slab, with all boxes in each. Ghosts are walked backward, to meet what packing left in the cache.
  template <class Visit>
  void for_each_part(const region& field, bool ghosts, std::span<const placed_link> links, Visit visit) const {
    constexpr std::size_t rows_in_cache = 1024;
    if (field.bytes == 0) return;
    const std::size_t fitting = larger(rows_in_cache / padded_.product(1, axes - 1), 1);
    const bool is_whole = field.device != nullptr || axes == 1 || padded_[0] <= 2 * fitting;
    const std::size_t thickness = is_whole ? padded_[0] : fitting;
    const std::size_t slabs = is_whole ? 1 : divide_up(padded_[0], thickness);
    for (std::size_t count = 0; count != slabs; ++count) {
      const std::size_t begin = (ghosts ? slabs - 1 - count : count) * thickness;
      for (std::size_t i = 0; i != links.size(); ++i) {
        const std::size_t top = start(ghosts, i)[0];
        const std::size_t first = larger(begin, top);
        const std::size_t last = smaller(begin + thickness, top + links[i].extents[0]);
        if (first >= last) continue;
        region part = box(field, start(ghosts, i), links[i]);
        if (!is_whole) part.narrow(0, first - top, last - first);
        visit(links[i], part, first == top ? 0 : part.bytes / (last - first) * (first - top));
      }
    }
  }

 private:
  /// A box of this tile, and the tile at the other end of its link.
  struct tile_box {
    void set(std::size_t axis, const halo_axis::piece& part) {
      steps[axis] = part.steps;
      start[axis] = part.start;
      extents[axis] = part.length;
    }

    grid_layout::place steps{};
    corner start{};
    extent_list extents{};
  };

  struct lister {
    const grid_layout& ranks;
    const std::vector<halo_axis>& lines;
    route& links;
    const call_site& site;
    tile_box next{};
  };

  /// This tile's share in a box that another holds too.
  struct sharing {
    tile_box mine;
    int peer;
    corner theirs;
    std::size_t holder;  ///< Its place in `holders_`.
  };

  void add_link(lister& with, std::size_t side, tile_box link) {
    if (starts_[side].size() == most_halo_links) refuse_halo_links(with.site);
    link.extents.ndim = axes;
    link_end end{with.ranks.rank_at(with.ranks.coords, link.steps), link.extents};
    end.name.assign(text({"side (", numbers_text({link.steps.data(), axes}, ", "), ")"}));
    (side == 0 ? with.links.sends : with.links.receives).push_back(end);
    starts_[side].push_back(link.start);
  }

  /// For each choice of a piece on the axes from `axis` on.
  void add_ghost_links(lister& with, const std::vector<std::vector<halo_axis::piece>>& pieces, std::size_t side,
                       std::size_t axis, bool has_moved) {
    if (axis == axes) return has_moved ? add_link(with, side, with.next) : void();
    const halo_axis::piece whole = with.lines[axis].interior();
    using choices = std::span<const halo_axis::piece>;
    for (const halo_axis::piece& part : has_moved && !has_corners_ ? choices{&whole, 1} : choices{pieces[axis]}) {
      with.next.set(axis, part);
      add_ghost_links(with, pieces, side, axis + 1, has_moved || part.steps != 0);
    }
  }

  /// Calls `visit` with each choice of one index below each of `counts`.
  void for_each_choice(const corner& counts, callback<void(const corner&)> visit) const {
    for (corner choice{};;) {
      visit(choice);
      std::size_t axis = axes;
      while (axis != 0 && ++choice[axis - 1] == counts[axis - 1]) choice[--axis] = 0;
      if (axis == 0) return;
    }
  }

  void add_shared_links(lister& with) {
    std::vector<std::vector<halo_axis::zone>> zones;
    zones.reserve(axes);
    corner counts{};
    for (std::size_t axis = 0; axis != axes; ++axis) counts[axis] = zones.emplace_back(with.lines[axis].zones()).size();
    small_list<sharing> all;
    for_each_choice(counts, [&](const corner& chosen) {
      std::array<const halo_axis::zone*, max_axes> parts{};
      for (std::size_t axis = 0; axis != axes; ++axis) parts[axis] = &zones[axis][chosen[axis]];
      add_shared_box(with, parts, all);
    });
    // Two tiles order their links by the sender's box, and then by the receiver's.
    for (const sharing& link : all) add_link(with, 0, link.mine);
    std::sort(all.begin(), all.end(), [](const sharing& a, const sharing& b) {
      return std::tie(a.theirs, a.mine.start, a.peer) < std::tie(b.theirs, b.mine.start, b.peer);
    });
    for (const sharing& link : all) {
      holders_[link.holder] = starts_[1].size() - ghost_links_[1];
      add_link(with, 1, link.mine);
    }
  }

  /// Adds its other holders to `all`, by rank and then by their box.
  void add_shared_box(const lister& with, const std::array<const halo_axis::zone*, max_axes>& parts,
                      small_list<sharing>& all) {
    corner counts{};
    for (std::size_t axis = 0; axis != axes; ++axis) counts[axis] = parts[axis]->holders.size();
    const std::size_t first = all.size();
    for_each_choice(counts, [&](const corner& chosen) {
      if (all.size() > most_halo_links) refuse_halo_links(with.site);
      sharing& added = all.push_back({});
      for (std::size_t axis = 0; axis != axes; ++axis) {
        const halo_axis::piece& holder = parts[axis]->holders[chosen[axis]];
        added.mine.set(axis, {holder.steps, parts[axis]->start, parts[axis]->length});
        added.theirs[axis] = holder.start;
      }
      added.peer = with.ranks.rank_at(with.ranks.coords, added.mine.steps);
    });
    if (all.size() == first + 1) return all.truncate(first);
    std::sort(all.begin() + first, all.end(), [](const sharing& a, const sharing& b) {
      return std::tie(a.peer, a.theirs) < std::tie(b.peer, b.theirs);
    });
    shared_.push_back({all[first].mine.start, holders_.size(), all.size() - first});
    std::size_t kept = first;
    for (std::size_t i = first; i != all.size(); ++i) {
      all[i].holder = holders_.size();
      holders_.push_back(own);
      if (all[i].mine.steps != grid_layout::place{}) all[kept++] = all[i];
    }
    all.truncate(kept);
  }

  extent_list padded_;
  bool has_corners_;
  bool overlaps_ = false;
  small_list<corner> starts_[2];
  std::size_t ghost_links_[2]{};
  small_list<shared_box> shared_;
  small_list<std::size_t> holders_;
};

}  // namespace coll::detail
