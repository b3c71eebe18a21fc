// The runs of a plan that keeps their memory, whether they block or are started.
#pragma once

#include "coll/exchange/plan_run.hpp"

namespace coll::detail {

class pooled_run : public plan_run {
 public:
  using plan_run::plan_run;

  /// A request lets go of it. It stays with its plan, for a later run.
  void dispose() noexcept final {
    kept = {};
    drop_storage();
    const std::shared_ptr<void> last_owner = std::move(holder);
  }

  keepalive kept;
  std::shared_ptr<void> holder;  ///< The plan, while a request holds the run.
};

/// One runs at a time, but a finished request may still hold an earlier one.
template <std::derived_from<pooled_run> Run>
class run_pool {
 public:
  run_pool() = default;
  run_pool(const run_pool&) = delete;
  run_pool& operator=(const run_pool&) = delete;
  ~run_pool() {
    for (Run* const known : runs_) known->destroy();
  }

  void require_idle(const call_site& site) const {
    if (latest_ != nullptr && latest_->holder && !latest_->is_over())
      site.fail({"the plan is already running; wait for its request first"});
  }

  [[nodiscard]] const Run* latest() const { return latest_; }

  /// One that no request holds, or else a new one from `arguments`.
  template <class... Arguments>
  Run& next(Arguments&... arguments) {
    for (Run* const known : runs_)
      if (!known->holder) return *(latest_ = known);
    return *(latest_ = runs_.push_back(call::make<Run>(arguments...)));
  }

 private:
  small_list<Run*> runs_;
  Run* latest_ = nullptr;
};

}  // namespace coll::detail
