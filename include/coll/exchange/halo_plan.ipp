// A halo: how its plan is made, and how its boxes are packed.
#pragma once

#include "coll/exchange/field_plan.hpp"
#include "coll/exchange/halo_boxes.hpp"

namespace coll::detail {

class halo_packer final : public field_packer {
 public:
  halo_packer(const plan_run& run, const halo_boxes& boxes) : field_packer(run), boxes_(boxes) {}

 private:
  void prepare_allreduce(std::vector<peer>&) override {
    if (!boxes_.overlaps()) run_.site().fail({"allreduce needs tiles that share cells, but the halo has no overlap"});
  }

  [[nodiscard]] device_interface* device_to(motion how) const override {
    if (how == motion::unpack && kind() == run_kind::allreduce) return nullptr;
    return device_for(how == motion::unpack && goes_back() ? motion::add : how, false);
  }

  void pack() override {
    for (const field& each : fields) {
      if (kind() == run_kind::allreduce) pack_shared(each);
      else
        boxes_.for_each_part(each.cells, goes_back(), sends(), [&](auto& link, auto& part, std::size_t offset) {
          run_.put(link, part, outbox(link, each) + offset);
        });
    }
  }

  void unpack() override {
    for (const field& each : fields) {
      if (each.cells.bytes == 0) continue;
      if (kind() == run_kind::allreduce) fold_shared(each);
      else if (goes_back()) add_to_owners(each);
      else
        boxes_.for_each_part(each.cells, true, receives(), [&](auto& link, auto& part, std::size_t offset) {
          run_.take(link, part, inbox(link, each) + offset);
        });
    }
  }

  void add_to_owners(const field& each) {
    for (std::size_t i = 0; i != sends().size(); ++i) {
      const region box = boxes_.box(each.cells, boxes_.start(true, i), sends()[i]);
      write(box, 0, box.bytes, clear(scratch(box.bytes), box.bytes, each));
    }
    for (std::size_t i = 0; i != receives().size(); ++i) {
      const region box = boxes_.box(each.cells, boxes_.start(false, i), receives()[i]);
      if (box.bytes == 0) continue;
      if (run_.receives_by_box(receives()[i])) {
        move_on_device(motion::add, box, nullptr, inbox(receives()[i], each));
        continue;
      }
      if (box.device != nullptr && staged(box).add_to(box, 0, box.bytes, inbox(receives()[i], each))) continue;
      std::byte* const values = box.direct() ? box.address() : scratch(box.bytes);
      read(box, 0, box.bytes, values);
      fold(values, inbox(receives()[i], each), box.bytes);
      write(box, 0, box.bytes, values);
    }
  }

  void pack_shared(const field& each) {
    std::size_t index = boxes_.links_for(run_kind::allreduce, 0).first;
    for (const placed_link& link : sends()) {
      const halo_boxes::corner& start = boxes_.start(false, index++);
      if (link.bytes * each.depth != 0) run_.put(link, boxes_.box(each.cells, start, link), outbox(link, each));
    }
  }

  void fold_shared(const field& each) {
    for (const auto& [start, first, count] : boxes_.shared_boxes()) {
      const std::span<const std::size_t> holders{&boxes_.holders()[first], count};
      const region box = boxes_.box(each.cells, start, receives()[smaller(holders[0], holders[1])]);
      if (box.bytes == 0) continue;
      std::byte* const values = box.direct() ? box.address() : scratch(box.bytes);
      read(box, 0, box.bytes, values);
      operands_.clear();
      for (const std::size_t holder : holders)
        operands_.push_back(holder == halo_boxes::own ? values : inbox(receives()[holder], each));
      op.fold(values, operands_.data(), count, box.bytes, count);
      write(box, 0, box.bytes, values);
    }
  }

  const halo_boxes& boxes_;
  small_list<const std::byte*, 8> operands_;
};

struct halo_cells final : halo_boxes {
  using halo_boxes::halo_boxes;

  [[nodiscard]] std::unique_ptr<field_packer> make_packer(const plan_run& run) const override {
    return std::make_unique<halo_packer>(run, *this);
  }
};

COLL_DETAIL_INLINE field_plan_pointer make_halo_plan(const grid_layout& ranks, const halo_widths& given,
                                                     const element_type& element, const call_site& site) {
  const collective_guard guard{*state_of(ranks.comm), site};
  std::shared_ptr<halo_boxes> boxes;
  const auto flags = [](std::span<const bool> values) {
    return numbers_text(std::vector<int>(values.begin(), values.end()), " ");
  };
  const std::string form = text({"periodic ", flags({ranks.periodic.data(), ranks.ndim}), ", overlap ",
                                 flags(given.overlap), ", width ", numbers_text(given.lower, " "), ", upper ",
                                 numbers_text(given.upper, " "), given.corners ? ", with" : ", no", " corners"});
  extent_list dims{ranks.ndim};
  for (std::size_t axis = 0; axis != ranks.ndim; ++axis) dims[axis] = to_size(ranks.dims[axis]);
  agree(*state_of(ranks.comm), site, [&](signature& shared) {
    boxes = make_handle<halo_cells>(given, element, site);
    shared.form = form_of(form);
    shared.shape = &dims;
  });
  std::vector<halo_axis> lines;
  lines.reserve(ranks.ndim);
  for (std::size_t axis = 0; axis != ranks.ndim; ++axis) lines.emplace_back(ranks, given, axis);
  halo_axis::learn_lengths(lines, ranks, site);
  return make_field_plan(ranks.comm, element, site, boxes, [&](route& links, signature&) {
    for (std::size_t axis = 0; axis != ranks.ndim; ++axis)
      if (given.overlap[axis] && lines[axis].is_point())
        site.fail({"axis ", axis, " is periodic and its tiles overlap, so at least one needs an interior of 2"});
    boxes->list(ranks, lines, links, site);
  });
}

}  // namespace coll::detail
