// How the time for each item changes with the number of items that are in one call, or pending at once.
#pragma once

#include "session.hpp"

namespace bench {

/// The baseline does the same work in ten goes, so a ratio of 1 is linear growth, and 0.1 quadratic.
template <class Work>
operation growing(const char* name, Work work) {
  return {name, {10'000}, [work](const session& at) {
            const int items = int(std::min<std::size_t>(at.bytes, 1'000'000)) / 10 * 10 + 10 * int{at.bytes < 10};
            bool is_right = true;
            const auto in_goes = [&](int goes) {
              return [&, goes] {
                for (int go = 0; go != goes; ++go) is_right = work(at.comm, items / goes) && is_right;
              };
            };
            at.contest(
                "", at.bytes, {{"coll", in_goes(1)}, {"in tenths", in_goes(10)}}, [] {},
                [&](const contestant&) { return is_right; });
          }};
}

inline bool reduce_columns(const coll::communicator& comm, int count) {
  std::vector<int> matrix(8 * std::size_t(count), 1);
  coll::buffer_list<int> columns;
  for (int i = 0; i != count; ++i) columns.add(coll::subview(coll::as_view(matrix, 8, count), coll::all, i));
  coll::allreduce(comm, std::move(columns));
  return matrix.back() == comm.size();
}

/// Too long to be sent at once, so that each stays pending.
inline bool send_then_receive(const coll::communicator& comm, int count, int distance) {
  for (int i = 0; i != count; ++i) {
    const coll::to peer{(comm.rank() + distance) % comm.size()};
    if (distance == 0) coll::send(comm, std::vector<int>(300, i), peer);
    else (void)coll::isend(comm, std::vector<int>(300, i), peer);
  }
  int right = 0;
  for (int i = 0; i != count; ++i) right += int{coll::recv<int>(comm).data[0] == i};
  coll::barrier(comm);
  return right == count;
}

inline bool size_receives(const coll::communicator& comm, int count) {
  std::vector<coll::request<coll::message<std::vector<int>>>> pending(count);
  for (auto& next : pending) next = coll::irecv<int>(comm);
  for (int i = 0; i != count; ++i) coll::send(comm, i, coll::to{(comm.rank() + 1) % comm.size()});
  coll::wait_all(pending);
  coll::barrier(comm);
  return pending.back().wait().data[0] == count - 1;
}

template <class Op>
bool reduce_at_once(const coll::communicator& comm, int count) {
  std::vector<int> values(count, 1);
  std::vector<coll::request<>> pending(count);
  for (int i = 0; i != count; ++i) pending[i] = coll::iallreduce(comm, values[i], Op{});
  coll::wait_all(pending);
  return values.back() == comm.size();
}

inline group growth() {
  const auto add = [](int a, int b) { return a + b; };
  return {"growth",
          "Many items at once, against the same in ten goes: 1 is linear growth. A size is the number of items.",
          {growing("columns_each", reduce_columns),
           growing("sends_to_self", [](auto& comm, int count) { return send_then_receive(comm, count, 0); }),
           growing("dropped_sends", [](auto& comm, int count) { return send_then_receive(comm, count, 1); }),
           growing("sizing_receives", size_receives), growing("pending_sums", reduce_at_once<coll::op::sum_t>),
           growing("pending_callables", reduce_at_once<decltype(add)>)}};
}

}  // namespace bench
