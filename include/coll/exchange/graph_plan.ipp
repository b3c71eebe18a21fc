// A mesh: the check of its links, and how their cells are packed.
#pragma once

#include "coll/exchange/field_plan.hpp"
#include "coll/exchange/shared_cells.hpp"

namespace coll::detail {

class graph_cells final : public field_cells {
 public:
  explicit graph_cells(const element_type& element) : field_cells(1, element) {}

  /// Checks this rank's arguments, and lists its links.
  void list(const graph_options& given, int ranks, route& links, const call_site& site) {
    if (given.size && *given.size < 0) site.fail({"the size cannot be ", std::int64_t{*given.size}});
    if (given.size) size_ = to_size(*given.size);
    links.sends = list_side(given.sends, lists_[0], {"send", "destination"}, ranks, site);
    links.receives = list_side(given.receives, lists_[1], {"receive", "source"}, ranks, site);
  }

  [[nodiscard]] const cell_list& sent(bool back) const { return lists_[back ? 1 : 0]; }

  [[nodiscard]] link_range links_for(run_kind, std::size_t side) const override {
    return {0, lists_[side].is_block.size()};
  }

  [[nodiscard]] inline std::unique_ptr<field_packer> make_packer(const plan_run& run) const override;

  void require_shape(const region& field, std::size_t index, const call_site& site) const override {
    if (size_ && field.extents[0] != *size_)
      site.fail({"field ", index, " has shape ", shape_text(field.extents), ", but the plan has ", *size_, " cells"});
    if (field.extents[0] < needed_)
      site.fail({"field ", index, " has shape ", shape_text(field.extents), ", but the plan uses index ", needed_ - 1});
  }

 private:
  struct side_words {
    const char* end;
    const char* peer;
  };

  small_list<link_end> list_side(const std::vector<link>& given, cell_list& cells, side_words words, int ranks,
                                 const call_site& site) {
    small_list<link_end> ends;
    for (const link& each : given) {
      const int peer = checked_peer(std::int64_t{each.peer}, ranks, words.peer, site);
      for (const std::int64_t index : each.indices)
        if (!any_integer{index}.below(size_.value_or(max_size)))
          site.fail({"index ", index, " in ", words.end, " ", ends.size(), " is out of range",
                     size_ ? text({" for ", *size_, " cells"}) : ""});
      ends.push_back({peer, {1, {each.indices.size()}}});
      cells.add(each, peer);
    }
    cells.analyze();
    if (!cells.distinct.empty()) needed_ = larger(needed_, cells.distinct.back() + 1);
    return ends;
  }

  cell_list lists_[2];
  std::optional<std::size_t> size_;
  std::size_t needed_ = 0;
};

/// Of a field that the host cannot address, it fetches all listed cells at once and works on that copy.
class graph_packer final : public field_packer {
 public:
  graph_packer(const plan_run& run, const graph_cells& cells) : field_packer(run), cells_(cells) {}

 private:
  /// Where the host finds the cells of a list.
  struct host_cells {
    region rows;
    row_indices indices;

    [[nodiscard]] row_indices between(std::size_t first, std::size_t last) const {
      return indices.subspan(first, last - first);
    }
  };

  host_cells reach(const field& each, const cell_list& cells, bool needs_values) {
    if (each.cells.device == nullptr) return {each.cells, cells.indices};
    std::byte* const copy = mirror_.retake(cells.distinct.size() * each.cell_bytes());
    if (needs_values) rows_.read(each.cells, cells.distinct, copy);
    return {describe_dense(copy, *each.cells.element, {2, {cells.distinct.size(), each.depth}}), cells.places};
  }

  void prepare_allreduce(std::vector<peer>& peers) override {
    if (!shared_) shared_.emplace(shared_cells::links{cells_.sent(false), links[0], cells_.sent(true), links[1]}, run_);
    for (const placed_link& link : links[0])
      if (link.rank != no_rank) peers[link.peer].terms += shared_->holders_key(to_size(&link - links[0].data()));
  }

  [[nodiscard]] device_interface* device_to(motion how) const override {
    const bool back = goes_back();
    if (how == motion::pack ? back && !cells_.sent(back).overwritten.empty() : !back && kind() != run_kind::exchange)
      return nullptr;
    return device_for(how == motion::unpack && back ? motion::add : how, true);
  }

  /// For some of the cells of the link at `index`, whose box is on the device.
  void move_by_box(motion how, const field& each, const cell_list& cells, std::size_t index, row_indices listed,
                   const std::byte* packed) {
    const std::size_t size = each.cell_bytes();
    if (cells.is_block[index])
      move_on_device(how, each.cells.window(listed[0] * size, listed.size() * size), nullptr, packed);
    else rows_.move(how, each.cells, listed, packed);
  }

  void pack() override {
    const bool back = goes_back();
    const cell_list& cells = cells_.sent(back);
    const auto needs_host = [this](const placed_link& link) {
      return link.rank != no_rank && !run_.sends_by_box(link);
    };
    for (const field& each : fields) {
      const bool is_fetched = each.cells.device != nullptr && std::ranges::any_of(sends(), needs_host);
      const host_cells from = reach(each, cells, is_fetched);
      const std::size_t size = each.cell_bytes();
      const auto* lost = cells.overwritten.begin();
      for (std::size_t i = 0; i != sends().size(); ++i) {
        if (sends()[i].rank == no_rank) continue;
        std::byte* const packed = outbox(sends()[i], each);
        if (run_.sends_by_box(sends()[i])) {
          const host_cells all{each.cells, cells.indices};
          move_by_box(motion::pack, each, cells, i, all.between(cells.starts[i], cells.starts[i + 1]), packed);
          continue;
        }
        const row_indices listed = from.between(cells.starts[i], cells.starts[i + 1]);
        if (cells.is_block[i]) read(from.rows, listed[0] * size, listed.size() * size, packed);
        else rows_.read(from.rows, listed, packed);
        // A value that the exchange overwrites with a later one has no share in the ghost.
        for (; back && lost != cells.overwritten.end() && *lost < cells.starts[i + 1]; ++lost)
          clear(packed + (*lost - cells.starts[i]) * size, size, each);
      }
    }
  }

  void unpack() override {
    const bool back = goes_back();
    const cell_list& cells = cells_.sent(!back);
    for (const field& each : fields) {
      if (kind() == run_kind::allreduce) {
        shared_->fold(each.cells, op, [&](std::size_t link) { return inbox(links[1][link], each); });
        continue;
      }
      if (back) {
        const row_indices ghosts = cells_.sent(back).distinct;
        const std::size_t bytes = ghosts.size() * each.cell_bytes();
        rows_.write(each.cells, ghosts, clear(scratch(bytes), bytes, each));
      }
      // A device that can add these elements, or has them in a box, needs no copy on the host.
      const auto is_boxed = [this](const placed_link& link) {
        return link.rank != no_rank && run_.receives_by_box(link);
      };
      if (each.cells.device != nullptr &&
          (back ? rows_.add(each.cells, {}, nullptr) : std::ranges::any_of(receives(), is_boxed))) {
        deliver(each, cells, {each.cells, cells.indices});
        continue;
      }
      const host_cells to = reach(each, cells, kind() != run_kind::exchange);
      deliver(each, cells, to);
      if (each.cells.device != nullptr) rows_.write(each.cells, cells.distinct, to.rows.data);
    }
  }

  void deliver(const field& each, const cell_list& cells, const host_cells& to) {
    const std::size_t size = each.cell_bytes();
    const auto* cut = cells.cuts.begin();
    for (std::size_t i = 0; i != receives().size(); ++i)
      for (std::size_t first = cells.starts[i], end = cells.starts[i + 1]; first != end;) {
        const std::byte* const arrived = inbox(receives()[i], each) + (first - cells.starts[i]) * size;
        const bool is_cut =
            (kind() != run_kind::exchange || to.rows.device != nullptr) && cut != cells.cuts.end() && *cut < end;
        const row_indices stretch = to.between(first, is_cut ? *cut++ : end);
        first += stretch.size();
        if (run_.receives_by_box(receives()[i])) {
          move_by_box(goes_back() ? motion::add : motion::unpack, each, cells, i, stretch, arrived);
          continue;
        }
        if (goes_back() && rows_.add(to.rows, stretch, arrived)) continue;
        const std::byte* const values = kind() == run_kind::exchange ? arrived : combined(to, stretch, arrived, size);
        if (cells.is_block[i]) write(to.rows, stretch[0] * size, stretch.size() * size, values);
        else rows_.write(to.rows, stretch, values);
      }
  }

  const std::byte* combined(const host_cells& to, row_indices stretch, const std::byte* arrived, std::size_t size) {
    std::byte* const values = scratch(stretch.size() * size);
    rows_.read(to.rows, stretch, values);
    fold(values, arrived, stretch.size() * size);
    return values;
  }

  const graph_cells& cells_;
  scratch_pool mirror_;
  row_copier rows_;
  std::optional<shared_cells> shared_;
};

inline std::unique_ptr<field_packer> graph_cells::make_packer(const plan_run& run) const {
  return std::make_unique<graph_packer>(run, *this);
}

COLL_DETAIL_INLINE field_plan_pointer make_graph_plan(const communicator& comm, const graph_options& given,
                                                      const element_type& element, const call_site& site) {
  const std::shared_ptr<graph_cells> cells = make_handle<graph_cells>(element);
  return make_field_plan(comm, element, site, cells,
                         [&](route& links, signature&) { cells->list(given, comm.size(), links, site); });
}

}  // namespace coll::detail
