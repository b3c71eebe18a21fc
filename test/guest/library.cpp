// A library of hidden visibility, as a Python extension is. It is linked twice, under two names.
#include "guest/library.hpp"

namespace {

using guest::gathering, guest::interval, guest::list, guest::mesh;

struct this_library final : guest::library {
  [[nodiscard]] coll::communicator duplicate(const coll::communicator_options& choices) const override {
    return coll::communicator{MPI_COMM_WORLD, choices};
  }

  [[nodiscard]] mesh ring(const coll::communicator& comm) const override {
    const int r = comm.rank(), p = comm.size();
    return {comm, {{{(r + 1) % p, {0}}}, {{(r + p - 1) % p, {1}}}}};
  }

  [[nodiscard]] coll::request<> start_run(const mesh& plan, list& field) const override { return plan.start(field); }

  [[nodiscard]] gathering start_gathering(const coll::communicator& comm) const override {
    return coll::iallgatherv(comm, list(comm.rank() + 1, comm.rank()));
  }

  [[nodiscard]] coll::request<> start_joining(const coll::communicator& comm, interval& mine) const override {
    return coll::iallreduce(comm, mine, [](interval a, interval b) { return interval{a.first, b.last}; });
  }

  [[nodiscard]] coll::request<> start_receiving(const coll::communicator& comm, interval& room) const override {
    return coll::irecv(comm, room);
  }

  void wait(coll::request<>& pending) const override { pending.wait(); }
  [[nodiscard]] list wait(gathering& pending) const override { return pending.wait().data; }

  [[nodiscard]] int count(const coll::communicator& comm) const override { return coll::allreduce_value(comm, 1); }

  void make_mistake(const coll::communicator& comm) const override {
    int word = 0;
    coll::broadcast(comm, word, coll::root{comm.size()});
  }
};

}  // namespace

extern "C" [[gnu::visibility("default")]] const guest::library* guest_library() {
  static const this_library calls;
  return &calls;
}
