// Short messages between ranks that set something up together, within a collective call.
#pragma once

#include "coll/core/call.hpp"

namespace coll::detail {

/// Both ends post their messages in the same order, and then `complete` them.
class handshake final : public call {
 public:
  handshake(context& comm, const call_site& site) : call(comm, site), calls_(comm.ranks) {
    mpi::route way = comm.message_route(private_tag::handshake);
    way.works_in_copies = true;
    calls_.open(way, site_);
  }

  [[gnu::noinline]] ~handshake() override = default;

  [[gnu::cold, gnu::noinline]] void send(const void* data, std::size_t bytes, int peer) {
    calls_.send(calls_.host_source(describe_bytes(data, bytes), 0, bytes, true), bytes, to_size(peer));
  }

  [[gnu::cold, gnu::noinline]] void receive(void* data, std::size_t bytes, int peer) {
    calls_.receive(calls_.host_target(describe_bytes(data, bytes), 0, bytes), bytes, to_size(peer));
    sources_.push_back(to_size(peer));
  }

  /// Afterwards it serves another round.
  [[gnu::noinline]] void complete() {
    wait();
    restart();
    sources_.clear();
  }

 private:
  progress advance() override { return done_if(calls_.test()); }
  void abandon(shm::presence) noexcept override { calls_.abandon(); }

  /// A rank that has left has sent its messages first.
  [[gnu::cold]] void check_peers() override {
    for (const std::size_t rank : sources_)
      if (const shm::roster* const members = comm_->members())
        if (const shm::presence state = members->presence_of(rank); state > shm::presence::left)
          members->fail_without(rank, state, members->calls(), site_);
  }

  mpi::batch calls_;
  word_list sources_;
};

}  // namespace coll::detail
