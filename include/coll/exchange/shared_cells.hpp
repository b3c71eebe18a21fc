// An allreduce over a mesh: for each cell, its own value and those that arrive, in the order of their holders.
#pragma once

#include "coll/exchange/cell_list.hpp"
#include "coll/exchange/plan_run.hpp"
#include "coll/memory/rows.hpp"

namespace coll::detail {

/// Cells whose operands come over the same links form a batch, which is folded at once.
class shared_cells {
 public:
  struct links {
    const cell_list& sent;
    std::span<const placed_link> sends;
    const cell_list& received;
    std::span<const placed_link> receives;
  };

  shared_cells(const links& mesh, const plan_run& run) {
    require_symmetry(mesh, run.site());
    const small_list<operand> operands = list_operands(mesh, run.rank());
    small_list<std::span<const operand>> cells;
    small_list<std::uint64_t> keys(mesh.received.distinct.size());
    for (const operand* next = operands.begin(); next != operands.end();) {
      const operand* const first = next;
      for (; next != operands.end() && next->place == first->place; ++next)
        keys[first->place] = mix(keys[first->place] + 1, to_size(next->rank));
      cells.push_back({first, next});
    }
    // Both sides list the same cells, so they have the same places.
    holders_keys_.reset(mesh.sends.size());
    for (std::size_t i = 0; i != mesh.sends.size(); ++i)
      for (std::size_t at = mesh.sent.starts[i]; at != mesh.sent.starts[i + 1]; ++at)
        holders_keys_[i] += keys[mesh.sent.places[at]];
    make_batches(cells, mesh.received.distinct);
  }

  /// A hash of who holds the cells of a send. Over all links to a peer, its sum is the peer's too.
  [[nodiscard]] std::uint64_t holders_key(std::size_t send) const { return holders_keys_[send]; }

  /// `inbox` gives what has come over a receive for this field.
  void fold(const region& field, const reducer& op, callback<const std::byte*(std::size_t)> inbox) {
    const std::size_t size = field.extents.product(1, field.extents.ndim) * field.element->size;
    if (size == 0) return;
    std::byte* const all = values_.retake(indices_.size() * size);
    rows_.read(field, indices_, all);
    std::byte* values = all;
    const std::size_t* number = numbers_.begin();
    for (const auto& [holders, count] : batches_) {
      std::byte* room = gathered_.retake(holders * count * size);
      inputs_.clear();
      for (std::size_t i = 0; i != holders; ++i, room += count * size) {
        const std::size_t link = *number++;
        inputs_.push_back(link == own ? values : room);
        if (link == own) continue;
        region arrived = describe_bytes(inbox(link), 0);
        arrived.extents = {2, {0, size}};
        arrived.strides = {to_signed(size), 1};
        rows_.read(arrived, {std::exchange(number, number + count), count}, room);
      }
      op.fold(values, inputs_.data(), holders, count * size, holders);
      values += count * size;
    }
    rows_.write(field, indices_, all);
  }

 private:
  static constexpr std::size_t own = dyn;

  struct operand {
    bool operator<(const operand& other) const {
      return std::tie(place, rank, order) < std::tie(other.place, other.rank, other.order);
    }

    std::size_t place;  ///< Of its cell, among the distinct ones.
    int rank;
    std::size_t order;  ///< Among those of that rank.
    std::size_t link = own;
    std::size_t position = 0;  ///< In that link.
  };

  struct batch {
    std::size_t holders;
    std::size_t count;
  };

  static void require_symmetry(const links& mesh, const call_site& site) {
    const auto pairs = [](const cell_list& cells, std::span<const placed_link> ends) {
      small_list<std::array<std::size_t, 2>> result;
      for (std::size_t i = 0; i != ends.size(); ++i)
        for (std::size_t at = cells.starts[i]; at != cells.starts[i + 1]; ++at)
          result.push_back({to_size(ends[i].rank), cells.indices[at]});
      result.sort();
      result.push_back({dyn, dyn});
      return result;
    };
    const auto sent = pairs(mesh.sent, mesh.sends);
    const auto received = pairs(mesh.received, mesh.receives);
    const auto [out, in] = std::mismatch(sent.begin(), sent.end(), received.begin(), received.end());
    if (out == sent.end()) return;
    const auto [rank, index] = std::min(*out, *in);
    site.fail({"allreduce needs links that go both ways, but cell ", index,
               *out < *in ? " is sent to rank " : " is received from rank ", rank, " more often than the reverse"});
  }

  static small_list<operand> list_operands(const links& mesh, int rank) {
    const cell_list& cells = mesh.received;
    small_list<operand> operands;
    for (std::size_t place = 0; place != cells.distinct.size(); ++place)
      operands.push_back({place, rank, cells.distinct[place]});
    for (std::size_t i = 0, send = 0; i != mesh.receives.size(); ++i) {
      const int source = mesh.receives[i].rank;
      while (source == rank && mesh.sends[send++].rank != rank) continue;
      for (std::size_t position = 0, at = cells.starts[i]; at != cells.starts[i + 1]; ++position, ++at) {
        const std::size_t order = source == rank ? mesh.sent.indices[mesh.sent.starts[send - 1] + position] : at;
        // A cell that is linked with itself has no further holder.
        if (source != rank || order != cells.indices[at])
          operands.push_back({cells.places[at], source, order, i, position});
      }
    }
    operands.sort();
    return operands;
  }

  void make_batches(small_list<std::span<const operand>>& cells, const cell_list::cells& distinct) {
    const auto compare = [](std::span<const operand> a, std::span<const operand> b) {
      const auto by_link = [](const operand& x, const operand& y) { return x.link <=> y.link; };
      return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(), by_link);
    };
    std::sort(cells.begin(), cells.end(), [&](auto a, auto b) {
      const auto order = compare(a, b);
      return std::is_eq(order) ? a.data() < b.data() : std::is_lt(order);
    });
    for (std::size_t first = 0, end = 0; first != cells.size(); first = end) {
      for (; end != cells.size() && std::is_eq(compare(cells[first], cells[end])); ++end)
        indices_.push_back(distinct[cells[end][0].place]);
      batches_.push_back({cells[first].size(), end - first});
      for (std::size_t holder = 0; holder != cells[first].size(); ++holder) {
        if (numbers_.push_back(cells[first][holder].link) == own) continue;
        for (std::size_t i = first; i != end; ++i) numbers_.push_back(cells[i][holder].position);
      }
    }
  }

  small_list<std::uint64_t> holders_keys_;
  small_list<batch> batches_;
  cell_list::cells indices_;  ///< Of the cells, batch by batch.
  /// For each holder in each batch: its link, and unless that is `own`, each cell's position in it.
  small_list<std::size_t> numbers_;
  small_list<const std::byte*> inputs_;
  scratch_pool values_;
  scratch_pool gathered_;
  row_copier rows_;
};

}  // namespace coll::detail
