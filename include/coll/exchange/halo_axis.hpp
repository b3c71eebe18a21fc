// One axis of a halo: which stretches of it travel between which of the tiles that lie along it.
#pragma once

#include "coll/core/handshake.hpp"
#include "coll/exchange/grid_layout.hpp"
#include "coll/exchange/plan_types.hpp"

namespace coll::detail {

/// Each costs a rank some hundred bytes while the plan is built, and a copy of its own in each run.
inline constexpr std::size_t most_halo_links = std::size_t{1} << 18U;

[[noreturn, gnu::cold]] inline void refuse_halo_links(const call_site& site) {
  site.fail({"the halo is so much wider than the tiles that it has more than ", most_halo_links, " pieces"});
}

class halo_axis {
 public:
  /// A stretch of the padded tile, and the steps from here to the tile at its other end.
  struct piece {
    std::int64_t steps;
    std::size_t start;
    std::size_t length;
  };

  /// A stretch of the interior, and all that hold it: each with its start in the padded tile that lies `steps` away.
  struct zone {
    std::size_t start;
    std::size_t length;
    std::vector<piece> holders;
  };

  /// The arguments have been checked.
  halo_axis(const grid_layout& ranks, const halo_widths& given, std::size_t axis)
      : tiles_(ranks.dims[axis]),
        coordinate_(ranks.coords[axis]),
        wraps_(ranks.periodic[axis]),
        widths_{to_size(given.lower[axis]), to_size(given.upper[axis])},
        shared_(given.overlap[axis] ? 1 : 0),
        own_(to_size(given.interior[axis]) - shared_) {}

  /// Collective, among ranks that agree on the widths. Each learns the lengths of the tiles that its halo reaches, a
  /// further step away in each round. Two tiles talk while those between them are too thin, which both know by then.
  static void learn_lengths(std::vector<halo_axis>& axes, const grid_layout& ranks, const call_site& site) {
    handshake lengths{*state_of(ranks.comm), site};
    for (std::int64_t distance = 1;; ++distance) {
      bool goes_on = false;
      for (std::size_t axis = 0; axis != axes.size(); ++axis)
        for (const std::size_t side : {0U, 1U}) {
          halo_axis& line = axes[axis];
          grid_layout::place steps{};
          steps[axis] = side == 0 ? -distance : distance;
          if (!line.known_[side].empty() && to_signed(line.known_[side].size()) + 1 == distance)
            line.reached_[side] += line.known_[side].back();
          const std::size_t reach = larger(larger(line.widths_[0], line.widths_[1]), line.shared_);
          if (line.reached_[side] >= reach || distance >= line.tiles_ || !line.has(steps[axis])) continue;
          const int peer = ranks.rank_at(ranks.coords, steps);
          lengths.receive(&line.known_[side].push_back(0), sizeof(std::size_t), peer);
          lengths.send(&line.own_, sizeof(std::size_t), peer);
          goes_on = true;
        }
      if (!goes_on) return;
      lengths.complete();
    }
  }

  /// Whether it is periodic, and yet its tiles have no length.
  [[nodiscard]] bool is_point() const {
    return wraps_ && own_ == 0 && to_signed(known_[0].size()) + 1 == tiles_ &&
           std::ranges::all_of(known_[0], [](std::size_t length) { return length == 0; });
  }

  [[nodiscard]] piece interior() const { return {0, widths_[0], own_ + shared_}; }

  /// What is sent, or the ghosts that are received; the interior stands among them. Two tiles list
  /// what passes between them in the same order, so that neighbors on several sides never swap those.
  [[nodiscard]] std::vector<piece> pieces(bool ghosts, const call_site& site) const {
    std::vector<piece> result;
    // What travels down an axis fills the receiver's upper ghosts.
    for (const bool upward : {false, true}) {
      const std::size_t width = is_point() || (!ghosts && own_ == 0) ? 0 : widths_[upward ? 0 : 1];
      const std::int64_t direction = upward != ghosts ? 1 : -1;
      std::size_t gap = 0;
      for (std::int64_t steps = direction; gap < width && has(steps); gap += length_at(steps), steps += direction) {
        const std::size_t length = smaller(ghosts ? length_at(steps) : own_, width - gap);
        const std::size_t ghost = upward ? width - gap - length : widths_[0] + own_ + shared_ + gap;
        if (length != 0)
          result.push_back({steps, ghosts ? ghost : widths_[0] + (upward ? own_ - length : shared_), length});
        if (result.size() > most_halo_links) refuse_halo_links(site);
      }
      if (upward) break;
      std::reverse(result.begin(), result.end());
      result.push_back(interior());
    }
    return result;
  }

  /// The first layer, the last, and what lies between; but a layer that nobody else holds is not set apart.
  [[nodiscard]] std::vector<zone> zones() const {
    const std::size_t first = widths_[0];
    const std::size_t end = first + own_ + shared_;
    const bool below = shared_ != 0 && has(-1);
    const bool above = shared_ != 0 && has(1);
    if (own_ == 0 && (below || above)) return {layer(first, below, above)};
    std::vector<zone> result;
    if (below) result.push_back(layer(first, true, false));
    const std::size_t start = first + (below ? 1 : 0);
    if (const std::size_t length = end - (above ? 1 : 0) - start; length != 0 || shared_ == 0)
      result.push_back({start, length, {{0, start, length}}});
    if (above) result.push_back(layer(end - 1, false, true));
    return result;
  }

 private:
  [[nodiscard]] bool has(std::int64_t steps) const {
    return wraps_ || (coordinate_ + steps >= 0 && coordinate_ + steps < tiles_);
  }

  /// Without a layer that it shares with the next.
  [[nodiscard]] std::size_t length_at(std::int64_t steps) const {
    const std::size_t distance = to_size(steps < 0 ? -steps : steps) % to_size(tiles_);
    return distance == 0 ? own_ : known_[steps < 0 ? 0 : 1][distance - 1];
  }

  /// A tile of one layer passes it on to the next.
  [[nodiscard]] zone layer(std::size_t start, bool below, bool above) const {
    zone result{start, 1, {{0, start, 1}}};
    for (const std::int64_t direction : {-1, 1})
      for (std::int64_t steps = direction; (direction < 0 ? below : above) && has(steps); steps += direction) {
        result.holders.push_back({steps, widths_[0] + (direction < 0 ? length_at(steps) : 0), 1});
        if (length_at(steps) != 0) break;
      }
    return result;
  }

  std::int64_t tiles_;
  std::int64_t coordinate_;
  bool wraps_;
  std::array<std::size_t, 2> widths_;
  std::size_t shared_;                ///< The layers that neighbors have in common: 0 or 1.
  std::size_t own_;                   ///< As `length_at`.
  small_list<std::size_t> known_[2];  ///< The same of the tiles below and above, the nearest first.
  std::size_t reached_[2]{};          ///< Their sums, while they are learnt.
};

}  // namespace coll::detail
