// Blocking messages of contiguous host data, where the general course would take a good part of the time. They are the
// same MPI messages, so the other end need not take this way. Whatever is unusual or wrong in a call, it declines.
#pragma once

#include "coll/p2p/open_area.hpp"
#include "coll/p2p/receive_call.hpp"

namespace coll::detail {

class plain_call {
 public:
  static bool can_send(const context& comm, const plain_message& sent, mpi::endpoint to) {
    return suits(comm, sent) && to.peer != comm.rank();
  }

  static bool can_receive(const context& comm, const plain_message& room) {
    return suits(comm, room) && comm.receives.empty();
  }

  static bool are_apart(const plain_message& a, const plain_message& b) {
    const auto first = reinterpret_cast<std::uintptr_t>(a.data);
    const auto second = reinterpret_cast<std::uintptr_t>(b.data);
    return first + a.bytes() <= second || second + b.bytes() <= first;
  }

  plain_call(context& comm, const call_site& site) : comm_(comm), site_(site), present_{comm.queue} {}

  [[gnu::always_inline]] void start_send(const plain_message& sent, mpi::endpoint to) {
    if (to.peer == MPI_PROC_NULL) return;
    comm_.note_destination(to.peer);
    check_mpi(MPI_Isend(sent.data, static_cast<int>(sent.count), sent.element.datatype(site_.where), to.peer, to.tag,
                        to.comm, &sent_.handle),
              site_);
  }

  [[gnu::always_inline]] void finish_send(mpi::endpoint to) {
    if (to.peer != MPI_PROC_NULL) wait(to, [&] { return sent_.test(site_); }, &awaited_receiver);
  }

  [[gnu::always_inline]] status receive(const plain_message& room, mpi::endpoint from) {
    if (from.peer == MPI_PROC_NULL) return {};
    // For a network MPI might pin all of the area, and beside its latency a probe costs little.
    if (room.bytes() <= copied_bytes && (comm_.places.on_one_machine || comm_.places.shares_node_with(from.peer)))
      if (open_area& area = open_area::instance(site_); area.take(comm_.driver.has_threads()))
        return receive_through(area, room, from);
    return receive_matched(room, from);
  }

 private:
  /// Up to here, copying a message costs less than probing for it, which makes MPI keep it as an unexpected one.
  static constexpr std::size_t copied_bytes = 4096;

  static bool suits(const context& comm, const plain_message& buffer) {
    return buffer.data != nullptr && buffer.count <= comm.ranks.bounds.mpi_count && !comm.chosen.full_checks &&
           !comm.chosen.traces && !comm.chosen.throws_on_timeout();
  }

  static bool fits(const status& found, std::size_t bytes, const plain_message& room) {
    return found.count <= room.count && found.count * room.element.size == bytes;
  }

  /// If it fails, MPI may still be at the area, which then stays taken.
  [[gnu::always_inline]] status receive_through(open_area& area, const plain_message& room, mpi::endpoint from) {
    mpi::single_request posted;
    MPI_Status arrival;
    area.post(posted, from, comm_.driver.communicators_made.load(std::memory_order_relaxed), site_);
    wait(from, [&] { return posted.test(site_, &arrival); });
    const std::size_t bytes = mpi::received_bytes(arrival);
    const status found = status_of(arrival, bytes, room.element);
    const bool is_accepted = fits(found, bytes, room);
    if (is_accepted) std::memcpy(room.data, area.data(), bytes);
    area.give_back(posted, bytes);
    if (!is_accepted) refuse_misfit(found, bytes, room.element, room.count, site_);
    return found;
  }

  [[gnu::always_inline]] status receive_matched(const plain_message& room, mpi::endpoint from) {
    MPI_Message matched = MPI_MESSAGE_NULL;
    MPI_Status arrival;
    wait(from, [&] {
      int is_there = 0;
      check_mpi(MPI_Improbe(from.peer, from.tag, from.comm, &is_there, &matched, &arrival), site_);
      return is_there != 0;
    });
    const std::size_t bytes = mpi::received_bytes(arrival);
    const status found = status_of(arrival, bytes, room.element);
    if (!fits(found, bytes, room)) consume_and_refuse(matched, found, bytes, room);
    mpi::single_request taken;
    check_mpi(MPI_Imrecv(room.data, static_cast<int>(found.count), room.element.datatype(site_.where), &matched,
                         &taken.handle),
              site_);
    wait({from.comm, found.source, found.tag}, [&] { return taken.test(site_); });
    return found;
  }

  [[noreturn, gnu::cold, gnu::noinline]] void consume_and_refuse(MPI_Message& matched, const status& found,
                                                                 std::size_t bytes, const plain_message& room) {
    mpi::request_set taken;
    const element_type& unit = bytes % room.element.size == 0 ? room.element : element_type_of<std::byte>;
    taken.receive({{taken.scratch(bytes), bytes}, unit, comm_.ranks.bounds, site_}, matched, site_);
    wait({comm_.native, found.source, found.tag}, [&] { return taken.test(site_); });
    refuse_misfit(found, bytes, room.element, room.count, site_);
  }

  [[gnu::always_inline]] void wait(mpi::endpoint other, auto is_done,
                                   std::string (*awaited)(mpi::endpoint) = &awaited_message) {
    const auto watch = [this, peer = other.peer](bool is_due) {
      comm_.drive_mpi();
      if (is_due) require_alive(comm_, peer, site_);
    };
    try {
      if (!comm_.driver.wait([&] { return done_if(is_done()); }, comm_.chosen.timeout, watch))
        fail_timed_out(site_, comm_.chosen.timeout, awaited(other));
    } catch (...) {
      comm_.break_on_current_exception();
      throw;
    }
  }

  context& comm_;
  const call_site& site_;
  call_queue::attendance present_;
  mpi::single_request sent_{.is_send = true};
};

}  // namespace coll::detail
