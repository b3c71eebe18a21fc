// Host memory that stands in for the buffers of a request, where only the program's own threads may touch those: they
// are on a device, or have yet to be allocated.
#pragma once

#include "coll/data/overlap.hpp"
#include "coll/memory/partition.hpp"
#include "coll/memory/scratch.hpp"

namespace coll::detail {

class stand_ins {
 public:
  stand_ins() {}  // NOLINT(modernize-use-equals-default): most requests have none

  /// Replaces those that this rank uses and that are on a device. The input is copied now. The output's part for the
  /// rank `kept` holds its result already.
  void replace(region& in, bool reads, region& out, bool writes, std::size_t kept = dyn) {
    memory_.recycle();
    kept_ = kept;
    out_ = nullptr;
    const bool is_in_place = reads && same_elements(in, out);
    if (reads && needs_one(in)) {
      std::byte* const copy = memory_.take(in.bytes);
      read(in, 0, in.bytes, copy);
      in = describe_dense(copy, *in.element, in.extents);
    }
    if (writes && needs_one(out)) replace_output(out, out.extents, is_in_place ? in.data : nullptr);
  }

  /// For a result whose shape has become known. Unless this thread `may_allocate` it, `deliver` does.
  void make_result(region& out, const result_maker& maker, const extent_list& extents, bool may_allocate) {
    if (may_allocate) out = allocate_result(maker, extents);
    if (!may_allocate || needs_one(out)) replace_output(out, extents, nullptr);
    maker_ = may_allocate ? nullptr : &maker;
  }

  /// Copies the output to where it belongs. Of `parts` that have gaps between them, it leaves those alone.
  void deliver(const partition& parts, std::size_t ranks) {
    if (out_ == nullptr) return;
    const region result = *out_;
    region& out = *std::exchange(out_, nullptr);
    out = maker_ != nullptr ? allocate_result(*maker_, out.extents) : real_;
    if (!parts.is_placed() && kept_ == dyn) return write(out, 0, out.bytes, result.data);
    if (kept_ != dyn && parts.bytes(kept_) == out.bytes) return;
    for (std::size_t rank = 0; rank != ranks; ++rank)
      if (rank != kept_) copy(parts.part_of(result, rank), parts[rank], 0, parts.bytes(rank));
  }

 private:
  static bool needs_one(const region& buffer) { return buffer.bytes != 0 && reaches_device(buffer); }

  void replace_output(region& out, const extent_list& extents, std::byte* shared) {
    ::new (&real_) region{out};
    out_ = &out;
    std::byte* const data = shared != nullptr ? shared : memory_.take(extents.count() * out.element->size);
    out = describe_dense(data, *out.element, extents);
  }

  scratch_pool memory_;
  region* out_ = nullptr;  ///< Set while it describes a stand-in.
  const result_maker* maker_ = nullptr;
  std::size_t kept_ = dyn;
  union {
    region real_;
  };
};

}  // namespace coll::detail
