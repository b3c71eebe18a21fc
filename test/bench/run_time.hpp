// Calls on an any_view, beside coll's typed calls.
#pragma once

#include "arena.hpp"

namespace bench {

inline void race_any_view(const session& at, bool is_message) {
  if (!at.fits(2.0 * double(at.bytes))) return;
  arena a{at, length::part, length::part};
  const coll::any_view in{a.in.data(), coll::dtype::float32, {a.n}}, out{a.out.data(), coll::dtype::float32, {a.n}};
  const int previous = (at.rank + at.ranks - 1) % at.ranks;
  const auto call = [&](auto from, auto to, auto how) {
    return [=, &at] {
      if (is_message) coll::sendrecv(at.comm, from, coll::to{(at.rank + 1) % at.ranks}, to, coll::from{previous});
      else coll::allreduce(at.comm, from, to, how);
    };
  };
  at.contest(
      "", a.in.size_bytes(), {{"coll", call(in, out, coll::any_op{})}, {"typed", call(a.in, a.out, coll::op::sum)}},
      [&] { a.refill(); },
      [&](const contestant&) {
        return matches(a.out,
                       [&](std::size_t i) { return is_message ? arena::value(previous, i) : arena::sum(at.ranks, i); });
      });
}

inline group run_time() {
  return {"run_time",
          "Floats in an any_view, against coll's own call on a span.",
          {{"allreduce_any_view", {8, kib, 256 * kib}, [](const session& at) { race_any_view(at, false); }},
           {"sendrecv_any_view", {8, kib, 256 * kib}, [](const session& at) { race_any_view(at, true); }}}};
}

}  // namespace bench
