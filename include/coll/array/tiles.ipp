// The calls on tiles. With its tiles in rank order, the whole is one stream, which the ragged collectives can move.
#pragma once

#include "coll/array/call.hpp"
#include "coll/array/tiles.hpp"
#include "coll/exchange/tiling.hpp"
#include "coll/memory/buffer_sequence.hpp"

namespace coll::detail {

/// One rank's share in a gather or a scatter.
class tile_call {
 public:
  tile_call(const grid_layout& ranks, operands& buffers, std::optional<root> at, const call_site& site)
      : ranks_(ranks), buffers_(buffers), at_(at), site_(site) {}

  void gather() {
    const tiling cut = tiling_of(ranks_, buffers_.in, site_, [&](signature& shared) { sign(shared); });
    const auto check = [&](array_terms& terms) {
      terms.shape = cut.extents;
      require_reachable(ranks_.comm, buffers_.in, site_);
      if (has_whole()) provide(cut.extents);
      list_tiles(cut, buffers_.out, buffers_.in);
    };
    communicate(ranks_.comm, site_, check, [&](call_sequence& via) {
      via({at_ ? &patterns::gather : &patterns::allgather,
           buffers_.in,
           partition::ragged(stream_, offsets_),
           {},
           root_});
    });
  }

  void scatter() {
    const auto sign_form = [&](signature& shared) {
      sign(shared);
      shared.form = is_returned() ? hashed_name{"result returned"} : hashed_name{"into an output"};
    };
    const tiling cut = is_returned() ? in_blocks(sign_form) : tiling_of(ranks_, buffers_.out, site_, sign_form);
    const auto check = [&](array_terms& terms) {
      terms.shape = cut.extents;
      if (has_whole()) require_reachable(ranks_.comm, buffers_.in, site_);
      provide(cut.part(shape_only(cut), ranks_, to_size(ranks_.comm.rank())).extents);
      list_tiles(cut, buffers_.in, buffers_.out);
    };
    communicate(ranks_.comm, site_, check, [&](call_sequence& via) {
      via({&patterns::scatter, partition::ragged(stream_, offsets_), buffers_.out, {}, root_});
    });
  }

 private:
  [[nodiscard]] bool has_whole() const { return !at_ || root_ == to_size(ranks_.comm.rank()); }
  [[nodiscard]] bool is_returned() const { return buffers_.maker.make != nullptr; }

  void sign(signature& shared) {
    if (at_) shared.root = root_ = to_size(checked_rank(value_of(*at_), ranks_.comm.size(), "root", site_));
  }

  /// Collective. The root's shape, cut as by `grid::block`.
  tiling in_blocks(callback<void(signature&)> sign_form) {
    tiling cut{buffers_.in.extents};
    const std::string form = text({"a result of ", cut.extents.ndim, " axes"});
    const auto check = [&](signature& shared) {
      sign_form(shared);
      sign_tiles(shared, ranks_, buffers_.in, site_);
      shared.form = form_of(form);
    };
    call_sequence::run(*state_of(ranks_.comm), site_, check, [&](call_sequence& via) {
      const region words = describe_bytes(&cut.extents, sizeof cut.extents);
      via({&patterns::broadcast, words, words, {}, root_});
    });
    for (std::size_t axis = 0; axis != ranks_.ndim; ++axis)
      cut.cuts[axis] = block_offsets(cut.extents[axis], to_size(ranks_.dims[axis]));
    return cut;
  }

  /// Makes the output if it is to be returned. `list_tiles` or the tiling vouches for the shape of any other.
  void provide(const extent_list& extents) {
    if (is_returned()) buffers_.out = allocate_result(buffers_.maker, extents);
    require_writable(buffers_.out, site_);
    require_reachable(ranks_.comm, buffers_.out, site_);
  }

  /// A whole whose parts all lie at no address.
  [[nodiscard]] region shape_only(const tiling& cut) const {
    region whole = describe_dense(nullptr, *buffers_.in.element, cut.extents);
    whole.strides = {};
    return whole;
  }

  /// Checks the whole, and makes it the stream of all ranks' tiles.
  void list_tiles(const tiling& cut, const region& given, const region& tile) {
    if (has_whole() && given.extents != cut.extents)
      site_.fail(
          {"the whole has shape ", shape_text(given.extents), ", but the tiles make up ", shape_text(cut.extents)});
    const region whole = has_whole() ? given : shape_only(cut);
    const auto ranks = to_size(ranks_.comm.size());
    offsets_.reset(ranks + 1);
    for (std::size_t rank = 0; rank != ranks; ++rank) {
      const region part = cut.part(whole, ranks_, rank);
      offsets_[rank + 1] = offsets_[rank] + part.count();
      if (has_whole()) tiles_.add(part);
      if (has_whole() && rank == to_size(ranks_.comm.rank()) && !same_elements(part, tile) && overlap(whole, tile))
        site_.fail({"the tile overlaps the whole without being this rank's own part of it"});
    }
    stream_ = has_whole() ? tiles_.joined(*tile.element) : describe_dense(nullptr, *tile.element, {1, {0}});
  }

  const grid_layout& ranks_;
  operands& buffers_;
  std::optional<root> at_;
  const call_site& site_;
  std::size_t root_ = transfer::no_root;
  buffer_sequence tiles_;
  region stream_;
  offset_list offsets_;
};

COLL_DETAIL_INLINE void gather_tiles(const grid_layout& ranks, operands& buffers, std::optional<root> at,
                                     const call_site& site) {
  tile_call{ranks, buffers, at, site}.gather();
}

COLL_DETAIL_INLINE void scatter_tiles(const grid_layout& ranks, operands& buffers, std::optional<root> at,
                                      const call_site& site) {
  tile_call{ranks, buffers, at, site}.scatter();
}

}  // namespace coll::detail
