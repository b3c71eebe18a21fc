// A collective that only lets all ranks learn of an error that any of them finds.
#pragma once

#include "coll/transport/blocking.hpp"

namespace coll::detail {

template <class Check, class Then>
class agreement final : public collective {
 public:
  agreement(const call_site& site, Check& check, Then& then) : collective(site), check_(check), then_(then) {}

 private:
  [[nodiscard]] bool needs_survey() const override { return true; }
  void prepare(const context&) override { check_(signature_); }
  void transfer(const channel& via) override { then_(via); }

  Check& check_;
  Then& then_;
};

inline void do_nothing(const channel&) {}

/// Runs `check(signature&)`. If that throws an error of coll on any rank, or fills in signatures that differ, all ranks
/// throw and the communicator still works. What the signature points to must outlive this call.
/// Otherwise it runs `then(channel)`.
template <class Check, class Then = decltype(&do_nothing)>
void agree(context& comm, const call_site& site, Check check, Then then = &do_nothing) {
  agreement<Check, Then> call{site, check, then};
  run_blocking(comm, call);
}

}  // namespace coll::detail
