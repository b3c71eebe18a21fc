// Messages to a few ranks that do not know that they are coming.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "coll/collective/each.hpp"
#include "coll/collective/launch.hpp"
#include "coll/transport/mpi/sparse.hpp"

namespace coll {

/// What one rank sent.
template <std::movable Data>
struct parcel {
  int source = 0;  ///< The sender.
  Data data{};     ///< Its elements.
};

/// A range of pairs of a rank and a buffer, such as a `std::map<int, std::vector<T>>`.
template <class Range>
concept addressed_buffers =
    std::is_lvalue_reference_v<detail::item_of<Range>> && requires(detail::item_of<Range> item) {
      { item.first } -> integer;
      { item.second } -> returnable_buffer;
    };

/// What arrives from one rank, where all send a `Range`.
template <addressed_buffers Range>
using parcel_for = parcel<vector_for<decltype((std::declval<detail::item_of<Range>>().second))>>;

namespace detail {

template <class Parcel>
class sparse_call final : public collective {
 public:
  template <class Range>
  sparse_call(Range& messages, const call_site& site) : collective(site) {
    for (auto& message : messages) outgoing_.push_back({message.first, detail::describe(message.second)});
  }

  std::vector<Parcel> take() { return std::move(parcels_); }

 private:
  using data_type = decltype(Parcel::data);

  struct addressed {
    any_integer peer;
    region data;
  };

  /// It also lets all ranks learn of a bad destination.
  [[nodiscard]] bool needs_survey() const override { return true; }

  void prepare(const context& comm) override {
    signature_.element = &element_type_of<element_of<data_type>>;
    for (const addressed& message : outgoing_) {
      checked_peer(message.peer, comm.size(), "destination", site());
      require_readable(message.data, site());
      if (comm.chosen().full_checks) require_on_host_as_claimed(message.data, site());
    }
  }

  void transfer(const channel& via) override {
    exchange_.emplace(via.comm, site());
    for (const addressed& message : outgoing_) {
      if (!message.peer.negative()) exchange_->send(message.data, message.peer.magnitude());
      settle(message.data);
    }
  }

  bool poll(const channel&) override {
    return exchange_->poll([this](int source, std::size_t bytes) {
      return make_result<data_type>(&parcels_.emplace_back(Parcel{source}).data,
                                    {1, {bytes / signature_.element->size}});
    });
  }

  void conclude() override {
    for (Parcel& arrived : parcels_) settle(detail::describe(arrived.data));
    // Not std::stable_sort, which makes clang warn about libstdc++ 12.
    std::vector<std::pair<int, std::size_t>> order;
    order.reserve(parcels_.size());
    for (const Parcel& arrived : parcels_) order.emplace_back(arrived.source, order.size());
    std::sort(order.begin(), order.end());
    std::vector<Parcel> sorted;
    sorted.reserve(order.size());
    for (const auto& place : order) sorted.push_back(std::move(parcels_[place.second]));
    parcels_ = std::move(sorted);
  }

  std::vector<addressed> outgoing_;
  std::vector<Parcel> parcels_;
  std::optional<mpi::sparse_exchange> exchange_;
};

template <class Range>
class started_sparse_call final : public pending_collective {
 public:
  started_sparse_call(const communicator& comm, Range&& messages, const call_site& site)
      : pending_collective(state_of(comm), site), messages_(std::forward<Range>(messages)), call_(messages_, site) {
    start(call_);
  }

  static std::vector<parcel_for<Range>> take(pending& work) {
    return static_cast<started_sparse_call&>(work).call_.take();
  }

 private:
  Range messages_;
  sparse_call<parcel_for<Range>> call_;
};

}  // namespace detail

/// Sends each buffer to its rank, and returns what other ranks sent here, sorted by source. Messages from one source
/// keep their order. All ranks call it, and agree on the element type; the cost follows the number of partners.
/// @throws argument_error, mismatch_error on all ranks.
template <addressed_buffers Range>
[[nodiscard]] std::vector<parcel_for<Range>> sparse_alltoall(
    const communicator& comm, Range&& messages, std::source_location where = std::source_location::current()) {
  detail::sparse_call<parcel_for<Range>> call{messages, {"sparse_alltoall", where}};
  detail::run_blocking(*detail::state_of(comm), call);
  return call.take();
}

/// Starts `sparse_alltoall`; `wait` returns the result.
template <addressed_buffers Range>
request<std::vector<parcel_for<Range>>> isparse_alltoall(const communicator& comm, Range&& messages,
                                                         std::source_location where = std::source_location::current()) {
  using holder = detail::started_sparse_call<Range>;
  return detail::request_access::make(
      detail::pending_pointer{new holder{comm, std::forward<Range>(messages), {"isparse_alltoall", where}}},
      &holder::take);
}

/// @cond
template <class... Arguments>
void sparse_alltoall(detail::last_resort, Arguments&&...) = delete;  // (comm, a range of pairs of rank and buffer)
template <class... Arguments>
void isparse_alltoall(detail::last_resort, Arguments&&...) = delete;  // (comm, a range of pairs of rank and buffer)
/// @endcond

}  // namespace coll
