// How the host back ends reach a device's memory: through a pipeline, or by giving MPI its address.
#pragma once

#include <memory>
#include <mutex>

#include "coll/core/settings.hpp"
#include "coll/device/pipeline.hpp"

namespace coll::detail::inline COLL_DETAIL_BACKEND {

enum class staging_choice : std::uint8_t { from_environment, automatic, always };

inline std::atomic<staging_choice> chosen_staging{staging_choice::from_environment};

/// Each rank decides for itself, since MPI's calls match wherever their buffers are.
inline bool passes_addresses(const call_site& site) {
  static const bool is_aware = runtime::mpi_takes_device_addresses();
  if (const staging_choice choice = chosen_staging.load(); choice != staging_choice::from_environment)
    return is_aware && choice == staging_choice::automatic;
  static const bool always_stages = variable{"COLL_DEVICE_STAGING", site}.chooses("auto", "always");
  return is_aware && !always_stages;
}

/// A thread holds a pipeline only while it has copies in flight, so there are no more than calls that run at once.
/// They are never destroyed, since the runtime may end before static destructors run.
class pipeline_pool {
 public:
  struct entry {
    int device;
    pipeline line;
    entry* next_idle;
  };

  static entry& take() {
    const int device = runtime::current_device();
    const std::scoped_lock lock{mutex};
    for (entry** link = &idle; *link != nullptr; link = &(*link)->next_idle)
      if ((*link)->device == device) return *std::exchange(*link, (*link)->next_idle);
    return *new entry{device, {}, nullptr};
  }

  static void give_back(entry* used) {
    const std::scoped_lock lock{mutex};
    used->next_idle = std::exchange(idle, used);
  }

 private:
  static inline std::mutex mutex;
  static inline entry* idle = nullptr;
};

/// Calls `visit(offset, bytes)` for each run of consecutive positions.
template <class Visit>
void for_each_run(position_span positions, std::size_t element_size, Visit visit) {
  for (std::size_t start = 0, end = 0; start != positions.size(); start = end) {
    for (end = start + 1; end != positions.size() && positions[end] == positions[end - 1] + 1;) ++end;
    visit(positions[start] * element_size, (end - start) * element_size);
  }
}

class device_access final : public device_interface {
 public:
  void read(const region& from, std::size_t offset, std::size_t bytes, std::byte* to) override {
    line().read(from, offset, bytes, to);
  }

  void write(const region& to, std::size_t offset, std::size_t bytes, const std::byte* from) override {
    line().write(motion::unpack, to, offset, bytes, from);
  }

  void flush() override {
    if (held == nullptr) return;
    const std::unique_ptr<pipeline_pool::entry, void (*)(pipeline_pool::entry*)> used{std::exchange(held, nullptr),
                                                                                      &pipeline_pool::give_back};
    used->line.flush();
  }

  void gather(const region& from, position_span positions, std::byte* to) override {
    const auto fetch = [&](position_span some, std::size_t at) { line().gather(from, some, to + at); };
    if (!in_blocks(from, positions, fetch))
      for_each_run(positions, from.element->size, [&](std::size_t offset, std::size_t bytes) {
        read(from, offset, bytes, std::exchange(to, to + bytes));
      });
  }

  void scatter(const region& to, position_span positions, const std::byte* from) override {
    if (!deliver(motion::unpack, to, positions, from))
      for_each_run(positions, to.element->size, [&](std::size_t offset, std::size_t bytes) {
        write(to, offset, bytes, std::exchange(from, from + bytes));
      });
  }

  bool add_to(const region& to, std::size_t offset, std::size_t bytes, const std::byte* from) override {
    const addition sum{*to.element};
    if (sum.bytes == 0 || !has_kernel()) return false;
    if (bytes != 0) line().write(sum.how, to, offset, bytes, from);
    return true;
  }

  bool add_at(const region& to, position_span positions, const std::byte* from) override {
    const addition sum{*to.element};
    return sum.bytes != 0 && deliver(sum.how, to, positions, from);
  }

  bool copy_within(const region& from, const region& to, std::size_t offset, std::size_t bytes) override {
    if (from.device != to.device) return false;
    const region source = from.window(offset, bytes);
    const region target = to.window(offset, bytes);
    if (bytes == 0 || (source.first == target.first && same_elements(source, target))) return true;
    if (!from.dense && !to.dense) return false;
    if (from.dense && to.dense && source.address() == target.address()) return true;
    line().copy(source, target);
    return true;
  }

  bool expose_to_mpi(const region& buffer) override {
    if (!passes_addresses({"a call on device memory", std::source_location::current()})) return false;
    flush();
    runtime::wait(static_cast<device_stream>(buffer.stream));
    return true;
  }

 private:
  static pipeline& line() {
    if (held == nullptr) held = &pipeline_pool::take();
    return held->line;
  }

  /// Calls `work(some positions, their offset in the packed bytes)`, unless the device cannot use a list.
  template <class Work>
  static bool in_blocks(const region& buffer, position_span positions, Work work) {
    const std::size_t most = pipeline::listed_per_block(buffer);
    if (most == 0 || !has_kernel()) return false;
    for (std::size_t done = 0; done < positions.size(); done += most)
      work(positions.subspan(done, smaller(most, positions.size() - done)), done * buffer.element->size);
    return true;
  }

  static bool deliver(motion how, const region& to, position_span positions, const std::byte* from) {
    return in_blocks(to, positions,
                     [&](position_span some, std::size_t at) { line().scatter(how, to, some, from + at); });
  }

  static inline thread_local pipeline_pool::entry* held = nullptr;
};

inline device_access current_device_access;

}  // namespace coll::detail::inline COLL_DETAIL_BACKEND
