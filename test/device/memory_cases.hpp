// To a transport, device memory is plain memory, whatever was read ahead or is yet to be written.
#pragma once

#include <algorithm>
#include <complex>
#include <numeric>

#include "device_testing.hpp"

namespace testing {

/// Random accesses to several views of one array, each repeated on a copy that the host holds.
class access_model {
 public:
  explicit access_model(unsigned seed) : roll_(seed) {
    std::iota(twin_.begin(), twin_.end(), 0);
    storage_ = upload(twin_);
    for (const auto& [origin, strides] : layouts) {
      const coll::view<int, coll::dims<2>, coll::device_memory> seen{storage_.data() + origin,
                                                                     coll::dims<2>{rows, columns}, strides};
      regions_.push_back(coll::detail::describe(seen));
    }
  }

  void step() {
    if (roll_(0, 5) == 0) view_ = roll_(0, layouts.size() - 1);
    const int count = roll_(1, 60);
    if (roll_(0, 9) == 0 || next_ + count > size) next_ = roll_(0, size - count);
    const int kind = roll_(0, 11);
    // Mostly as a transport does: reads go forward, and writes follow them.
    const int start = kind < 5 ? std::exchange(next_, next_ + count) : std::max(next_ - roll_(0, 70), 0);
    std::vector<std::size_t> positions(count);
    for (int i = 0; i != count; ++i) positions[i] = kind < 8 || kind == 11 ? start + i : (start + i * 7) % size;
    apply(kind, regions_[view_], positions);
  }

  void finish() {
    coll::detail::flush_staging();
    CHECK(download(storage_) == twin_);
  }

 private:
  static constexpr int rows = 40, columns = 30, size = rows * columns;
  struct layout {
    int origin;
    std::array<std::ptrdiff_t, 2> strides;
  };
  /// The last one lies apart from the others.
  static constexpr std::array<layout, 6> layouts{
      {{0, {30, 1}}, {5, {30, 1}}, {0, {1, 40}}, {1, {62, 2}}, {1300, {-32, 1}}, {2500, {30, 1}}}};

  int& twin(std::size_t view, std::size_t position) {
    const auto& [origin, strides] = layouts[view];
    return twin_[origin + position / columns * strides[0] + position % columns * strides[1]];
  }

  void apply(int kind, const coll::detail::region& at, const std::vector<std::size_t>& positions) {
    coll::detail::device_interface& memory = staged(at);
    auto values = generated(positions.size(), [&](int) { return roll_(-999, 999); });
    auto* const host = reinterpret_cast<std::byte*>(values.data());
    const std::size_t offset = positions[0] * sizeof(int), bytes = positions.size() * sizeof(int);
    bool adds = false;
    if (kind < 5 || kind == 8) {
      if (kind == 8) memory.gather(at, positions, host);
      else memory.read(at, offset, bytes, host);
      REQUIRE(values == generated(values.size(), [&](int i) { return twin(view_, positions[i]); }));
    } else if (kind == 11) {
      const bool inward = roll_(0, 1) == 0;
      REQUIRE(memory.copy_within(inward ? regions_.back() : at, inward ? at : regions_.back(), offset, bytes));
      for (const std::size_t i : positions)
        twin(inward ? view_ : layouts.size() - 1, i) = twin(inward ? layouts.size() - 1 : view_, i);
      return;
    } else if (kind == 7 || kind == 10) {
      adds = kind == 7 ? memory.add_to(at, offset, bytes, host) : memory.add_at(at, positions, host);
      REQUIRE(adds == coll::detail::has_kernel());
      if (!adds) return;
    } else if (kind == 9) {
      memory.scatter(at, positions, host);
    } else {
      memory.write(at, offset, bytes, host);
    }
    for (std::size_t i = 0; i != values.size(); ++i)
      twin(view_, positions[i]) = values[i] + (adds ? twin(view_, positions[i]) : 0);
  }

  dice roll_;
  std::vector<int> twin_ = std::vector<int>(2500 + size);
  device_tensor<int> storage_;
  std::vector<coll::detail::region> regions_;
  std::size_t view_ = 0;
  int next_ = 0;
};

inline void check_random_accesses() {
  const small_blocks meanwhile;
  for (unsigned seed = 0; seed != 3; ++seed) {
    access_model model{seed + 10 * gpus().rank()};
    for (int step = 0; step != 400; ++step) model.step();
    model.finish();
  }
  // Writes alone, so that no read happens to wait for them before their blocks are used again.
  const auto many = values_of(1, 5000);
  CHECK(download(coll::to_device(many)) == many);
}

/// Adds 1, 2, 3 to every second element of 100, 101, ... 105, where the device can.
template <class T>
void check_addition(T unit) {
  const auto times = [&](int factor) { return static_cast<T>(unit * static_cast<T>(factor)); };
  auto data = upload(generated(6, [&](int i) { return times(100 + i); }));
  auto alternate = coll::subview(data, coll::slice{0, 6, 2});
  const coll::detail::region to = coll::detail::describe(alternate);
  const auto terms = generated(3, [&](int i) { return times(1 + i); });
  const bool adds = staged(to).add_to(to, 0, to.bytes, reinterpret_cast<const std::byte*>(terms.data()));
  coll::detail::flush_staging();
  CHECK(adds == (coll::detail::has_kernel() && !std::is_same_v<T, long double>));
  CHECK(download(data) == generated(6, [&](int i) { return times(100 + i + (adds && i % 2 == 0 ? 1 + i / 2 : 0)); }));
}

}  // namespace testing
