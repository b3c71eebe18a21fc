// A communicator's back end on a GPU: which path a call takes, and how it is ordered among the streams.
//
// A queue's call lies in the queue's stream, and any other in one of coll's. Each waits for the one before it.
#pragma once

#include <mutex>

#include "coll/backend/mpi/group.hpp"
#include "coll/device/aware_mpi.hpp"
#include "coll/device/ipc.hpp"

namespace coll::detail::inline COLL_DETAIL_BACKEND {

/// Whether MPI's collective would work on this rank's contiguous buffers alone, with no copy on the host.
inline bool suits_mpi(const flows& data, const device_group& ranks) {
  const transfer& task = *data.task;
  if (!data.folds()) return task.in.is_even() && task.out.is_even();
  return data.kind() == transfer_kind::fold && task.is_allreduce() &&
         mpi::reduces_by_itself(*task.op.type, {.regroups_reductions = ranks.regroups_reductions});
}

class cuda_paths final : public device_backend {
 public:
  /// `number` is the current device, and `device` its interface.
  cuda_paths(const device_interface& device, int number, const device_group& ranks)
      : device_(device), number_(number), ranks_(ranks), ipc_(std::make_unique<ipc_route>(ranks, number)) {
    if (const auto make = make_nccl_route.load()) nccl_ = make(ranks, number);
    load_kernel<packing>(), load_kernel<list_packing>(), load_kernel<folding>();
  }
  cuda_paths(const cuda_paths&) = delete;
  cuda_paths& operator=(const cuda_paths&) = delete;
  ~cuda_paths() {
    runtime::clean_up_on(number_, [this] { nccl_.reset(), ipc_.reset(); });
  }

  device_call_pointer open(const region& in, const region& out, const queued_on* queue) override {
    if (in.device != &device_ || out.device != &device_) return nullptr;
    if (queue == nullptr) ipc_block::release_dropped();
    const turn mine{*this};
    auto found = std::find_if(calls_.begin(), calls_.end(), [](const auto& next) { return !next->is_open; });
    if (found == calls_.end()) found = calls_.insert(found, std::make_unique<call>(*this));
    (*found)->open(static_cast<device_stream>(in.stream), static_cast<device_stream>(out.stream), queue);
    return device_call_pointer{found->get()};
  }

  bool is_idle() override {
    const turn mine{*this};
    if (nccl_) nccl_->check();
    return runtime::has_happened(latest_.get());
  }

  bool abandon() noexcept override try {
    const turn mine{*this};
    is_abandoned_ = true;
    for (const path way : by_preference)
      if (route_of(way) != nullptr) route_of(way)->give_up("a call has failed");
    if (nccl_) nccl_->release_streams();
    if (runtime::has_happened(latest_.get())) return true;
    ipc_->release_streams();
    return false;
  } catch (const error&) {
    return true;  // After such an error, the device runs nothing.
  }

  [[nodiscard]] bool has_taken_last_call() const override { return has_taken_last_call_; }

  [[nodiscard]] std::string obstacle() override {
    const std::scoped_lock lock{mutex_};
    std::string result;
    for (const path way : by_preference)
      if (const route* const known = route_of(way);
          allows(ranks_.paths, way) && (known == nullptr || known->state == route::readiness::unusable))
        append(result,
               {result.empty() ? "do not use " : ", nor ", way == path::nccl ? "NCCL" : "IPC", ", since ",
                known != nullptr ? std::string_view{known->obstacle} : "the program is not linked to coll::nccl"});
    return result;
  }

 private:
  static constexpr path by_preference[]{path::nccl, path::ipc};

  static unsigned bit_of(path way) { return way == path::nccl ? device_paths::nccl : device_paths::ipc; }
  static bool allows(std::size_t paths, path way) { return (paths & bit_of(way)) != 0; }
  [[nodiscard]] route* route_of(path way) const { return way == path::nccl ? nccl_.get() : ipc_.get(); }

  [[nodiscard]] path first_ready() const {
    for (const path way : by_preference)
      if (route_of(way) != nullptr && route_of(way)->state == route::readiness::ready) return way;
    return path::staged;
  }

  /// coll's own threads may be at one call while the program is at another.
  struct turn {
    explicit turn(cuda_paths& paths) : lock(paths.mutex_), scope(paths.number_) {}

    std::scoped_lock<std::mutex> lock;
    runtime::device_scope scope;
  };

  class call final : public device_call {
   public:
    explicit call(cuda_paths& paths) : paths_(paths) {}

    void open(device_stream in, device_stream out, const queued_on* queue) {
      job_ = {.is_queued = queue != nullptr,
              .stream = queue != nullptr ? static_cast<device_stream>(queue->stream) : paths_.stream_.get()};
      streams_ = {in, out};
      for (std::size_t i = 0; i != streams_followed(); ++i) runtime::record(ready_[i].get(), streams_[i]);
      has_ballots_ = is_in_stream_ = false;
      route_ = nullptr;
      is_open = true;
      ++ipc_block::calls_under_way;
    }

    ballot vote(const transfer& task) override {
      const device_group& ranks = paths_.ranks_;
      const flows& data = job_.data = {&task, ranks.rank, ranks.size};
      ballot mine{task.op.widens() ? device_paths::all : 0, 0};
      const auto inspect = [&](const region& part) {
        if (part.bytes == 0) return;
        const bool is_followed = job_.is_queued || part.stream == streams_[0] || part.stream == streams_[1];
        if (part.device != &paths_.device_ || !is_followed) mine.refusals = device_paths::all;
        if (!part.dense) mine.notes |= ballot::has_gaps;
        mine.longest = larger(mine.longest, part.bytes);
      };
      for (std::size_t peer = 0; peer != ranks.size; ++peer) {
        inspect(data.sent_to(peer)), inspect(data.folds() ? data.result() : data.received_from(peer));
        if (data.overwrites_input(peer)) mine.notes |= ballot::has_gaps;
      }
      for (const path way : by_preference)
        if (paths_.route_of(way) == nullptr || !paths_.route_of(way)->takes(data)) mine.refusals |= bit_of(way);
      if (mine.notes != 0 || !suits_mpi(data, ranks) || !may_pass_addresses()) mine.refusals |= device_paths::aware_mpi;
      if (allows(ranks.paths & ~mine.refusals, path::ipc)) mine.place = paths_.ipc_->place_of(data);
      mine.negated_place = ~mine.place;
      return mine;
    }

    std::optional<path> decide(word_list& words) override {
      const turn mine{paths_};
      if (!std::exchange(has_ballots_, true)) job_.agreed = load_unaligned<ballot>(words.data());
      paths_.has_taken_last_call_ = false;
      const std::size_t open = paths_.ranks_.paths & ~job_.agreed.refusals;
      for (const path way : by_preference) {
        if (!allows(open, way)) continue;
        route& next = *paths_.route_of(way);
        if (next.state == route::readiness::unknown) next.set_up(words);
        if (next.state == route::readiness::unknown) return std::nullopt;
        if (next.state == route::readiness::ready &&
            (paths_.ranks_.is_named || job_.is_queued || next.beats_staging(job_)))
          return route_ = &next, paths_.has_taken_last_call_ = true, way;
      }
      return (open & device_paths::aware_mpi) != 0 ? path::mpi : path::staged;
    }

    [[nodiscard]] path path_for(const region& data, bool is_in_place) override {
      const path way = paths_.first_ready();
      return way != path::staged && paths_.route_of(way)->takes_message(data, is_in_place) ? way : path::staged;
    }

    void start_messages(path way, device_message sent, device_message received) override {
      route_ = paths_.route_of(way);
      job_.sent = sent;
      job_.received = received;
      start({});
    }

    bool start(const transfer&) override {
      const turn mine{paths_};
      runtime::order_after(job_.stream, paths_.latest_.get());
      for (std::size_t i = 0; i != streams_followed(); ++i) runtime::order_after(job_.stream, ready_[i].get());
      return true;
    }

    progress advance() override {
      const turn mine{paths_};
      if (paths_.is_abandoned_) throw device_error("the communicator's work on the device has been given up");
      if (!is_in_stream_) return fill_stream();
      route_->check();
      return runtime::has_happened(done_.get()) ? progress::done : progress::waiting;
    }

    [[nodiscard]] bool needs_polling() const override { return !is_in_stream_; }

    /// With other ranks the communicator is broken by now, and has waited for its streams.
    bool abandon() noexcept override { return paths_.ranks_.size > 1 || paths_.abandon(); }

    std::atomic<bool> is_open{false};

   private:
    [[nodiscard]] std::size_t streams_followed() const {
      return job_.is_queued ? 0 : streams_[0] == streams_[1] ? 1 : 2;
    }

    progress fill_stream() {
      progress state = progress::moved;
      try {
        while (state == progress::moved) state = route_->advance(job_);
      } catch (const device_error&) {
        runtime::record(paths_.latest_.get(), job_.stream);
        throw;
      }
      if (state != progress::done) return state;
      runtime::record(paths_.latest_.get(), job_.stream);
      is_in_stream_ = true;
      if (job_.is_queued) return progress::done;
      runtime::record(done_.get(), job_.stream);
      return progress::moved;
    }

    void close() noexcept override { --ipc_block::calls_under_way, is_open = false; }

    cuda_paths& paths_;
    route_job job_;
    route* route_ = nullptr;
    std::array<device_stream, 2> streams_{};
    runtime::owned<device_event> ready_[2]{runtime::owned<device_event>{runtime::make_event()},
                                           runtime::owned<device_event>{runtime::make_event()}};
    runtime::owned<device_event> done_{runtime::make_event()};
    bool has_ballots_ = false;
    bool is_in_stream_ = false;
  };

  const device_interface& device_;
  int number_;
  device_group ranks_;
  std::mutex mutex_;
  std::unique_ptr<ipc_route> ipc_;
  std::unique_ptr<route> nccl_;  ///< Null in a program without it.
  runtime::owned<device_stream> stream_{runtime::make_stream()};
  runtime::owned<device_event> latest_{runtime::make_event()};  ///< The end of all calls so far.
  std::vector<std::unique_ptr<call>> calls_;                    ///< They serve again and again.
  bool is_abandoned_ = false;
  std::atomic<bool> has_taken_last_call_{false};
};

}  // namespace coll::detail::inline COLL_DETAIL_BACKEND
