// The course of a save and of a load.
#pragma once

#include "coll/exchange/tiling.hpp"
#include "coll/io/file_transfer.hpp"
#include "coll/io/npy.hpp"

namespace coll::detail {

/// Checks the path, and makes it part of what ranks compare. `shown` must outlive the signature.
inline void sign_path(const file_call& call, std::string& shown, signature& shared) {
  const std::string_view path = call.path;
  if (path.empty()) call.site.fail({"the path is empty"});
  if (path.find('\0') != std::string_view::npos) call.site.fail({"the path \"", excerpt(path), "\" has a null in it"});
  // A report has little room, and paths mostly differ at their ends.
  const std::size_t cut = path.size() - smaller(path.size(), 72);
  shown = text({"path \"", cut != 0 ? "..." : "", path.substr(cut), "\""});
  shared.form.text = shown.c_str();
  shared.form.hash = mix(hash_text(path), call.ndim == 0 ? 1 : 2);
}

inline void agree_on_file(const communicator& comm, const file_call& call, callback<void(array_terms&)> check = {}) {
  std::string shown;
  agree_on(comm, call.site, [&](array_terms& terms) {
    sign_path(call, shown, terms.call);
    if (check) check(terms);
  });
}

inline void write_file(const communicator& comm, const tiled_array& array, const file_call& call) {
  const char* const outcome = "; nothing was replaced";
  const file_site site{call.site, call.path};
  const bool leads = comm.rank() == 0;
  std::string header = npy_header_for(call.type, {array.shape.values.data(), call.ndim});
  os::replacement next;
  together(comm, site, outcome, [&] {
    if (!os::segment::may_write_up_to(header.size() + array.shape.count() * call.type.size))
      site.fail({"cannot be written: File too large for the limit of ulimit -f"});
    if (leads) require_success(next.create(call.path), "written", site);
  });
  std::string temporary = next.path();
  communicate(comm, call.site, [&](call_sequence& via) { broadcast_text(via, temporary, 0); });

  shared_file file{site};
  together(comm, site, outcome, [&] {
    file.open(comm, temporary, true);
    if (leads) file.write(0, header.size(), header.data());
  });
  file_transfer{comm, array, file, {{}, false, {}, header.size()}, call.type, site}.run(true, outcome);
  together(comm, site, outcome, [&] { file.finish_writing(); });
  together(comm, site, "", [&] {
    if (!leads) return;
    if (const int error = next.commit()) site.fail({"cannot be written: ", os::file_error_text(error), outcome});
    if (const int error = next.sync_folder())
      site.fail({"was replaced, but a loss of power may undo that: ", os::file_error_text(error)});
  });
}

/// A file that all ranks have opened, and found to have one header and the call's number of axes and element type.
class stored_array {
 public:
  stored_array(const communicator& comm, const file_call& call) : comm_(comm), call_(call) {
    // If another job saves it meanwhile, ranks may hold different files. The one with the older then finds it gone.
    for (int tries = 0; !opens(); ++tries)
      if (tries == 100) site_.fail({"is replaced faster than it can be opened"});
    if (header_.shape.ndim != call.ndim)
      site_.fail({"has shape ", shape_text(header_.shape), ", but the call loads ", call.ndim,
                  call.ndim == 1 ? " axis" : " axes"});
  }

  [[nodiscard]] const extent_list& shape() const { return header_.shape; }

  void read_into(const tiled_array& array) const {
    if (call_.ndim != 0 && array.shape != shape())
      site_.fail({"has shape ", shape_text(shape()), ", but the ranks' parts make up ", shape_text(array.shape)});
    file_transfer{comm_, array, *file_, header_, call_.type, site_}.run(false, "; the buffers may have changed");
  }

 private:
  bool opens() {
    std::size_t key = 0;
    const auto read = [&](std::size_t offset, std::size_t bytes) {
      std::string part(bytes, '\0');
      file_->read(offset, bytes, part.data());
      key = mix(key, hash_text(part));
      return part;
    };
    together(comm_, site_, "", [&] {
      file_.emplace(site_).open(comm_, call_.path, false);
      const std::size_t size = file_->size();
      header_ = read_npy_header(size, read, site_);
      require_elements(header_, call_.type, size, site_);
    });
    std::size_t words[]{file_->lies_at(call_.path) ? 0U : 1U, key, ~key};
    communicate(comm_, call_.site, [&](call_sequence& via) { unite(via, words); });
    if (words[0] == 0 && (words[1] & words[2]) != 0) site_.fail({"is not the same file on all ranks"});
    return words[0] == 0;
  }

  const communicator& comm_;
  const file_call& call_;
  file_site site_{call_.site, call_.path};
  std::optional<shared_file> file_;
  npy_header header_;
};

/// Collective. Checks the arguments, and hands `use` the array that the tiles make up.
inline void with_tiles(const grid_layout& grid, const region& tile, const file_call& call, bool is_output,
                       callback<void(const tiled_array&)> use) {
  std::string shown;
  const tiling tiles = tiling_of(grid, tile, call.site, [&](signature& shared) {
    sign_path(call, shown, shared);
    if (is_output) require_writable(tile, call.site);
    require_reachable(grid.comm, tile, call.site);
  });
  use({tiles.extents, tile, [&](std::size_t rank) {
         file_block block{tiles.extents};
         const grid_layout::place place = grid.coords_of(to_signed(rank));
         for (std::size_t axis = 0; axis != grid.ndim; ++axis) {
           block.start[axis] = tiles.cuts[axis][to_size(place[axis])];
           block.extents[axis] = share_of(tiles.cuts[axis], to_size(place[axis]));
         }
         return block;
       }});
}

/// The same for the parts of a distributed array, without a check.
inline void with_parts(const array_state& array, callback<void(const tiled_array&)> use) {
  use({array.layout.extents, array.local, [&](std::size_t rank) {
         file_block block{array.layout.part(rank)};
         block.start[array.layout.axis] = array.layout.start(rank);
         return block;
       }});
}

COLL_DETAIL_INLINE void save_tiles(const grid_layout& grid, const region& tile, const file_call& call) {
  with_tiles(grid, tile, call, false, [&](const tiled_array& whole) { write_file(grid.comm, whole, call); });
}

COLL_DETAIL_INLINE void load_tiles(const grid_layout& grid, const region& tile, const file_call& call) {
  with_tiles(grid, tile, call, true, [&](const tiled_array& whole) { stored_array{grid.comm, call}.read_into(whole); });
}

COLL_DETAIL_INLINE void save_array(const array_state& array, const file_call& call) {
  agree_on_file(array.comm, call, [&](array_terms& terms) { terms.name(array); });
  with_parts(array, [&](const tiled_array& whole) { write_file(array.comm, whole, call); });
}

COLL_DETAIL_INLINE void load_array(const array_state& array, const file_call& call) {
  agree_on_file(array.comm, call, [&](array_terms& terms) {
    terms.name(array);
    require_writable(array.local, call.site);
  });
  with_parts(array, [&](const tiled_array& whole) { stored_array{array.comm, call}.read_into(whole); });
}

COLL_DETAIL_INLINE array_state loaded_array(const communicator& comm, axis along, const array_kind& kind,
                                            const file_call& call) {
  agree_on_file(comm, call, [&](array_terms& terms) { terms.call.element = kind.element, terms.add(call.ndim); });
  const stored_array file{comm, call};
  std::array<any_integer, max_axes> extents;
  std::copy_n(file.shape().values.begin(), max_axes, extents.begin());
  array_state result = new_array(comm, {extents.data(), call.ndim}, along, kind, call.site);
  with_parts(result, [&](const tiled_array& whole) { file.read_into(whole); });
  return result;
}

COLL_DETAIL_INLINE extent_list shape_in_file(const communicator& comm, const file_call& call) {
  agree_on_file(comm, call, [&](array_terms& terms) { terms.add(call.ndim); });
  return stored_array{comm, call}.shape();
}

}  // namespace coll::detail
