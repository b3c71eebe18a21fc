// What halos and meshes share below their templates: a plan whose links are sets of cells in any number of fields.
//
// A field's leading axes choose a cell, and the others are the cell's components. In a message, each link holds its
// cells of the first field, then those of the second, and so on.
#pragma once

#include "coll/exchange/plan_run.hpp"
#include "coll/memory/apart.hpp"

namespace coll::detail {

class field_run : public plan_run {
 public:
  using plan_run::plan_run;

  /// A request lets go of it. It stays with its plan, for a later run.
  void dispose() noexcept final {
    action_.kept = {};
    const std::shared_ptr<void> last_owner = std::move(holder_);
  }

 protected:
  struct field {
    region cells;
    std::size_t depth = 1;   ///< Components of a cell.
    std::size_t before = 0;  ///< Components of the earlier fields.
  };

  [[nodiscard]] const small_list<field>& fields() const { return fields_; }
  [[nodiscard]] run_kind kind() const { return action_.kind; }

  [[nodiscard]] std::byte* outbox(const placed_link& link, const field& of) const {
    return plan_run::outbox(link) + link.bytes * of.before;
  }
  [[nodiscard]] const std::byte* inbox(const placed_link& link, const field& of) const {
    return plan_run::inbox(link) + link.bytes * of.before;
  }

  /// The one that holds all fields, if it can do that with them.
  [[nodiscard]] device_interface* device_for(motion how, bool is_listed) const {
    device_interface* const device = fields_.empty() ? nullptr : fields_[0].cells.device;
    for (const field& each : fields_)
      if (device == nullptr || each.cells.device != device || !device->can_move(how, *each.cells.element, is_listed))
        return nullptr;
    return device;
  }

  /// Lasts until the next call of it.
  std::byte* scratch(std::size_t bytes) { return scratch_.retake(bytes); }

  /// values = values op arrived
  void fold(std::byte* values, const std::byte* arrived, std::size_t bytes) const {
    const std::array<const std::byte*, 2> operands{values, arrived};
    if (bytes != 0) action_.op.fold(values, operands.data(), operands.size(), bytes);
  }

  /// For accumulate: fills `bytes` with the zeros of `of`.
  std::byte* clear(std::byte* values, std::size_t bytes, const field& of) const {
    const std::size_t size = of.cells.element->size;
    copy_runs({values, to_signed(size), static_cast<const std::byte*>(action_.op.identity), 0, size, bytes / size});
    return values;
  }

 private:
  template <class, class>
  friend class field_plan;

  small_list<field> fields_;
  field_action action_;
  scratch_pool scratch_;
  std::shared_ptr<void> holder_;  ///< Set while a request holds the run.
};

/// It runs once at a time. Once it has met its largest set of fields, it allocates nothing. `Cells` lists the links and
/// knows what shape a field needs, and `Run` packs those cells.
template <class Cells, class Run>
class field_plan final : public field_plan_interface {
 public:
  /// Collective. `list` is as for `plan`, and fills in the cells too.
  field_plan(const communicator& comm, const element_type& element, std::size_t cell_axes, const call_site& site,
             callback<void(Cells&, route&, signature&)> list)
      : links_(comm, element, link_depth::any, site,
               [&](route& ends, signature& shared) { list(cells_, ends, shared); }),
        cell_axes_(cell_axes) {}
  field_plan(const field_plan&) = delete;
  field_plan& operator=(const field_plan&) = delete;
  ~field_plan() {
    for (field_run* const known : runs_) known->destroy();
  }

  std::weak_ptr<void> self;  ///< Set by its maker, so that a request can keep it alive.

  void open() final {
    if (latest_ != nullptr && latest_->holder_ && !latest_->is_over())
      site().fail({"the plan is already running; wait for its request first"});
    state_of(links_.comm())->require_working(site());
    count_ = 0;
  }

  void add(const region& cells) final {
    if (count_ != given_.size() && is_like(given_[count_], cells)) {
      given_[count_++] = cells;
      return;
    }
    cells_.require_shape(cells, count_, site());
    is_checked_ = false;
    given_.truncate(count_++);
    given_.push_back(cells);
  }

  void run(field_action action) final { prepare(std::move(action)).wait(); }

  call_pointer start(field_action action) final {
    field_run& started = prepare(std::move(action));
    started.start(state_of(links_.comm()), nullptr);
    started.holder_ = self.lock();
    return call_pointer{&started};
  }

 private:
  [[nodiscard]] const call_site& site() const { return links_.site(); }

  static bool is_like(const region& a, const region& b) {
    return a.data == b.data && a.device == b.device && a.extents == b.extents && a.strides == b.strides;
  }

  /// Whether interleaved fields overlap takes a pass over them, so the fields of the last run are not checked again.
  void check_fields() {
    given_.truncate(count_);
    if (is_checked_) return;
    spans_.clear();
    for (std::size_t i = 0; i != count_; ++i) {
      require_writable(given_[i], site());
      state_of(links_.comm())->require_reachable(given_[i], site());
      if (given_[i].bytes != 0) spans_.push_back(address_span::of(given_[i], i));
    }
    require_apart(spans_, [this](std::size_t i) { return given_[i]; }, "fields ", site());
    is_checked_ = true;
  }

  /// A finished request may still hold an earlier run.
  field_run& idle_run() {
    for (field_run* const known : runs_)
      if (!known->holder_) return *known;
    return *runs_.push_back(call::make<Run>(links_, cells_));
  }

  field_run& prepare(field_action action) {
    check_fields();
    field_run& next = *(latest_ = &idle_run());
    run_label label{.depth = 0, .fields = static_cast<std::uint32_t>(count_), .kind = action.kind};
    if (action.kind == run_kind::combine) label.reduction = action.op.type->kind;
    next.fields_.clear();
    for (std::size_t i = 0; i != count_; ++i) {
      field_run::field& each = next.fields_.push_back({given_[i]});
      each.depth = each.cells.extents.product(cell_axes_, each.cells.extents.ndim);
      each.before = std::exchange(label.depth, label.depth + each.depth);
      label.layout = mix(label.layout + 1, each.depth);
    }
    links_.resize([&](std::size_t, std::size_t) { return label.depth; });
    next.action_ = std::move(action);
    next.prepare(label);
    return next;
  }

  Cells cells_;
  plan links_;
  std::size_t cell_axes_;
  small_list<region> given_;
  small_list<address_span, 8> spans_;
  std::size_t count_ = 0;
  bool is_checked_ = false;
  small_list<field_run*> runs_;
  field_run* latest_ = nullptr;
};

}  // namespace coll::detail
