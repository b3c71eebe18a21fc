// The plan of a halo, of a mesh, or of a group of them. Its links are sets of cells in any number of fields.
#pragma once

#include "coll/exchange/field_cells.hpp"
#include "coll/exchange/run_pool.hpp"
#include "coll/memory/apart.hpp"

namespace coll::detail {

/// A halo or a mesh within a plan.
struct plan_member {
  std::shared_ptr<const field_cells> cells;
  std::size_t first_link[2]{};  ///< Among the plan's sends, and its receives.
  reducer op{};                 ///< Of the call that is being made.
};

class field_run final : public pooled_run {
 public:
  field_run(plan& links, const std::vector<plan_member>& members) : pooled_run(links) {
    for (const plan_member& member : members) packers.push_back(member.cells->make_packer(*this));
  }

  std::vector<std::unique_ptr<field_packer>> packers;

 private:
  void pack() override {
    for (const auto& packer : packers) packer->pack();
  }

  void unpack() override {
    for (const auto& packer : packers) packer->unpack();
  }

  [[nodiscard]] device_interface* device_to(motion how) const override {
    device_interface* const device = packers[0]->device_to(how);
    for (const auto& packer : packers)
      if (packer->device_to(how) != device) return nullptr;
    return device;
  }
};

/// It runs once at a time. Once it has met its largest set of fields, it allocates nothing.
class field_plan final : public field_plan_interface {
 public:
  /// Collective. `list` is as for `plan`, and fills in the members too.
  field_plan(const communicator& comm, const element_type& element, const call_site& site,
             callback<void(std::vector<plan_member>&, route&, signature&)> list)
      : links_(comm, element, link_depth::any, site,
               [&](route& ends, signature& shared) { list(members_, ends, shared); }) {}

  std::weak_ptr<void> self;  ///< Set by its maker, so that a request can keep it alive.

  [[nodiscard]] const plan& links() const { return links_; }
  [[nodiscard]] const std::shared_ptr<const field_cells>& cells() const { return members_[0].cells; }

  void open(run_kind kind) override {
    runs_.require_idle(site());
    state_of(links_.comm())->require_working(site());
    kind_ = kind;
    count_ = opened_ = 0;
  }

  void begin_member(const reducer& op) override { members_[opened_++].op = op; }

  void add(const region& cells) override {
    const std::size_t member = opened_ - 1;
    if (count_ != given_.size() && given_[count_].member == member && is_like(given_[count_].cells, cells)) {
      given_[count_++].cells = cells;
      return;
    }
    members_[member].cells->require_shape(cells, count_, site());
    is_checked_ = false;
    given_.truncate(count_++);
    given_.push_back({cells, member});
  }

  void run() override { prepare().wait(); }

  call_pointer start(keepalive kept) override {
    field_run& started = prepare();
    started.start(state_of(links_.comm()), nullptr);
    started.kept = std::move(kept);
    started.holder = self.lock();
    return call_pointer{&started};
  }

 private:
  struct given_field {
    region cells;
    std::size_t member;
  };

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
      const region& cells = given_[i].cells;
      require_writable(cells, site());
      state_of(links_.comm())->require_reachable(cells, site());
      if (cells.bytes != 0) spans_.push_back(address_span::of(cells, i));
    }
    require_apart(spans_, [this](std::size_t i) { return given_[i].cells; }, "fields ", site());
    is_checked_ = true;
  }

  field_run& prepare() {
    check_fields();
    const field_run* const before = runs_.latest();
    field_run& next = runs_.next(links_, members_);
    if (&next != before) placed_.reset();
    run_label label{.depth = 0, .fields = static_cast<std::uint32_t>(count_), .kind = kind_};
    if (members_[0].op.type != nullptr) label.reduction = members_[0].op.type->kind;
    for (std::size_t member = 0, i = 0; member != members_.size(); ++member) {
      field_packer& packer = *next.packers[member];
      packer.op = members_[member].op;
      packer.fields.clear();
      for (packer.depth = 0; i != count_ && given_[i].member == member; ++i) {
        const extent_list& extents = given_[i].cells.extents;
        const std::size_t depth = extents.product(members_[member].cells->axes, extents.ndim);
        packer.fields.push_back({given_[i].cells, depth, std::exchange(packer.depth, packer.depth + depth)});
        label.layout = mix(label.layout + 1 + member, depth);
      }
      label.depth += packer.depth;
    }
    if (label != placed_) place_links(next, label);
    next.prepare(label);
    return next;
  }

  [[gnu::noinline]] void place_links(field_run& next, const run_label& label) {
    placed_.reset();
    for (peer& other : links_.peers()) other.terms = 0;
    for (std::size_t member = 0; member != members_.size(); ++member) {
      field_packer& packer = *next.packers[member];
      for (const std::size_t side : {0U, 1U}) {
        const auto [first, count] = members_[member].cells->links_for(kind_, side);
        packer.links[side] = {links_.sends(side == 1).data() + members_[member].first_link[side] + first, count};
      }
      if (kind_ == run_kind::allreduce) packer.prepare_allreduce(links_.peers());
    }
    links_.resize([&](std::size_t side, std::size_t index) -> std::size_t {
      const placed_link* const link = &links_.sends(side == 1)[index];
      for (const auto& packer : next.packers)
        if (to_size(link - packer->links[side].data()) < packer->links[side].size()) return packer->depth;
      return 0;
    });
    placed_ = label;
  }

  std::vector<plan_member> members_;
  plan links_;
  small_list<given_field> given_;
  small_list<address_span, 8> spans_;
  run_kind kind_ = run_kind::exchange;
  std::size_t count_ = 0;
  std::size_t opened_ = 0;
  bool is_checked_ = false;
  std::optional<run_label> placed_;  ///< That of the latest run, once the links are placed for it.
  run_pool<field_run> runs_;
};

/// Collective. `list` fills in `cells`, and is otherwise as for `plan`.
inline field_plan_pointer make_field_plan(const communicator& comm, const element_type& element, const call_site& site,
                                          std::shared_ptr<const field_cells> cells,
                                          callback<void(route&, signature&)> list) {
  return make_plan<field_plan>(comm, element, site,
                               [&](std::vector<plan_member>& members, route& links, signature& shared) {
                                 list(links, shared);
                                 members.push_back({std::move(cells)});
                               });
}

}  // namespace coll::detail
