// Messages whose receivers do not know that they are coming, at a cost that follows the number of partners.
//
// Sends are synchronous, so a rank whose sends have finished knows that they were matched. It then enters a barrier
// and keeps receiving; when the barrier ends, no message is left anywhere.
#pragma once

#include "coll/backend/mpi/batch.hpp"
#include "coll/memory/sparse_messages.hpp"

namespace coll::detail::mpi {

class sparse_exchange final : public backend {
 public:
  sparse_exchange(const group& ranks, sparse_messages& messages)
      : messages_(messages), sends_(ranks), receives_(ranks) {}

  void open(const route& way, const call_site& site) {
    route_ = way;
    for (batch* calls : {&sends_, &receives_}) calls->open(way, site);
  }

  bool start(const transfer&) override {
    for (const auto& [peer, data] : messages_.outgoing)
      if (!peer.negative()) sends_.send(sends_.source(data, 0, data.bytes), data.bytes, peer.magnitude(), true);
    return true;
  }

  progress advance() override {
    if (stage_ == stage::receiving) return receives_.test() ? progress::done : progress::waiting;
    MPI_Status status;
    int found = 0;
    check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, route_.tag, route_.messages, &found, &status), sends_.site());
    if (found != 0) {
      const region into = messages_.make_target(status.MPI_SOURCE, received_bytes(status) / messages_.element->size);
      receives_.receive(receives_.target(into, 0, into.bytes), into.bytes, to_size(status.MPI_SOURCE));
    } else if (!sends_.test()) {
      return progress::waiting;
    } else if (stage_ == stage::sending) {
      sends_.call(MPI_Barrier, MPI_Ibarrier);
      stage_ = stage::in_barrier;
    } else {
      stage_ = stage::receiving;
    }
    return progress::moved;
  }

  bool abandon() noexcept override { return sends_.abandon() && receives_.abandon(); }

 private:
  enum class stage : std::uint8_t { sending, in_barrier, receiving };

  sparse_messages& messages_;
  route route_;
  batch sends_;
  batch receives_;
  stage stage_ = stage::sending;
};

}  // namespace coll::detail::mpi
