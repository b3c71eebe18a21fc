// A reduction as the levels run it: on some of the ranks at a time, so that it must neither round, divide nor throw.
#pragma once

#include <exception>

#include "coll/data/reducer.hpp"

namespace coll::detail::two_level {

class partial_fold {
 public:
  void reset(const reducer& whole) {
    thrown = nullptr;
    if (whole.type == nullptr) return;
    carried_ = whole.carried();
    type_ = {.fold = &fold, .unit = carried_.type->unit};
  }

  /// It works on carried operands, and `reducer::finish` completes its result.
  [[nodiscard]] reducer op() { return {&type_, this}; }

  /// Returns whether `work` has run to its end.
  template <class Work>
  bool attempt(Work work) try {
    return !thrown && (work(), true);
  } catch (...) {
    if (!carried_.type->is_users) throw;
    thrown = std::current_exception();
    return false;
  }

  /// By a user's callable. Other nodes could not tell why this rank had stopped, so it goes on to the end without.
  std::exception_ptr thrown;

 private:
  static void fold(const fold_job& job) {
    partial_fold& self = *static_cast<partial_fold*>(job.callable);
    fold_job undivided = job;
    undivided.divisor = 1;
    undivided.callable = self.carried_.callable;
    if (self.attempt([&] { self.carried_.type->fold(undivided); })) return;
    // Other ranks' callables will be given this, so it must hold real elements.
    std::memmove(job.out, job.inputs[0], job.count * self.type_.unit);
    if (job.copy != nullptr) std::memmove(job.copy, job.out, job.count * self.type_.unit);
  }

  reducer carried_;
  reduction_type type_;
};

}  // namespace coll::detail::two_level
