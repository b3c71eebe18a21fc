// What a halo or a mesh gives to the plan that runs it: its cells, and a way to pack them.
//
// A field's leading axes choose a cell, and the others are the cell's components. In a message, each link holds its
// cells of the first field, then those of the second, and so on.
#pragma once

#include "coll/exchange/plan_run.hpp"

namespace coll::detail {

/// Moves the fields of one halo or mesh to and from the messages of a run, which it may share with others.
class field_packer {
 public:
  struct field {
    region cells;
    std::size_t depth = 1;   ///< Components of a cell.
    std::size_t before = 0;  ///< Components of the earlier fields.

    [[nodiscard]] std::size_t cell_bytes() const { return depth * cells.element->size; }
  };

  explicit field_packer(const plan_run& run) : run_(run) {}
  field_packer(const field_packer&) = delete;
  field_packer& operator=(const field_packer&) = delete;
  virtual ~field_packer() = default;

  /// Before an allreduce sends anything. Throws if there can be none, and adds to what `peers` must agree on.
  virtual void prepare_allreduce(std::vector<peer>& peers) = 0;
  virtual void pack() = 0;
  virtual void unpack() = 0;
  /// As that of `plan_run`.
  [[nodiscard]] virtual device_interface* device_to(motion how) const = 0;

  // Set before each run.
  small_list<field> fields;
  std::size_t depth = 0;                  ///< Of all fields together.
  reducer op{};                           ///< For accumulate, its identity is what ghosts become.
  std::span<const placed_link> links[2];  ///< Those that the run uses: the sends and the receives of its forward form.

 protected:
  [[nodiscard]] run_kind kind() const { return run_.label().kind; }
  [[nodiscard]] bool goes_back() const { return run_.label().goes_back(); }
  [[nodiscard]] std::span<const placed_link> sends() const { return links[goes_back() ? 1 : 0]; }
  [[nodiscard]] std::span<const placed_link> receives() const { return links[goes_back() ? 0 : 1]; }

  [[nodiscard]] std::byte* outbox(const placed_link& link, const field& of) const {
    return run_.outbox(link) + link.bytes * of.before;
  }
  [[nodiscard]] const std::byte* inbox(const placed_link& link, const field& of) const {
    return run_.inbox(link) + link.bytes * of.before;
  }

  /// The one that holds all fields, if it can do that with them.
  [[nodiscard]] device_interface* device_for(motion how, bool is_listed) const {
    device_interface* const device = fields.empty() ? nullptr : fields[0].cells.device;
    for (const field& each : fields)
      if (device == nullptr || each.cells.device != device || !device->can_move(how, *each.cells.element, is_listed))
        return nullptr;
    return device;
  }

  /// Lasts until the next call of it.
  std::byte* scratch(std::size_t bytes) { return scratch_.retake(bytes); }

  /// values = values op arrived
  void fold(std::byte* values, const std::byte* arrived, std::size_t bytes) const {
    const std::array<const std::byte*, 2> operands{values, arrived};
    if (bytes != 0) op.fold(values, operands.data(), operands.size(), bytes);
  }

  /// For accumulate: fills `bytes` with the zeros of `of`.
  std::byte* clear(std::byte* values, std::size_t bytes, const field& of) const {
    const std::size_t size = of.cells.element->size;
    copy_runs({values, to_signed(size), static_cast<const std::byte*>(op.identity), 0, size, bytes / size});
    return values;
  }

  const plan_run& run_;

 private:
  scratch_pool scratch_;
};

/// It never changes once its plan is built, so that groups can share it.
class field_cells {
 public:
  struct link_range {
    std::size_t first;
    std::size_t count;
  };

  field_cells(std::size_t cell_axes, const element_type& element) : axes(cell_axes), element_bytes(element.size) {}
  field_cells(const field_cells&) = delete;
  field_cells& operator=(const field_cells&) = delete;
  virtual ~field_cells() = default;

  virtual void require_shape(const region& field, std::size_t index, const call_site& site) const = 0;
  /// Those of its sends (side 0) or receives that a run uses.
  [[nodiscard]] virtual link_range links_for(run_kind kind, std::size_t side) const = 0;
  /// An override is inline. Else it is its class's key function, and every program compiles the packer.
  [[nodiscard]] virtual std::unique_ptr<field_packer> make_packer(const plan_run& run) const = 0;

  std::size_t axes;
  std::size_t element_bytes;
};

}  // namespace coll::detail
