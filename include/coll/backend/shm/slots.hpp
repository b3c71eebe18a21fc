// The back end that passes data through the slots of a team. Its meetings compare the ranks' digests.
#pragma once

#include "coll/backend/shm/team.hpp"

namespace coll::detail::shm {

class slots_backend final : public backend {
 public:
  explicit slots_backend(team& ranks) : ranks_(ranks) {}

  bool start(const transfer& task) override {
    task_ = &task;
    at_ = {};
    ranks_.sign(task.digest, task.has_local_error);
    if (task.passengers != nullptr) board(*task.passengers);
    step();
    return true;
  }

  progress advance() override {
    const auto visit = [this](const level& here) {
      if (at_.at_each_level != nullptr) at_.at_each_level(ranks_, *task_, at_, here);
    };
    if (!(ranks_.is_following() ? ranks_.test_hop() : ranks_.test(visit))) return progress::waiting;
    return ranks_.has_heard(notice::disagrees) ? progress::disagreed : step();
  }

 private:
  progress step() {
    const progress state = task_->kind->shm(ranks_, *task_, at_);
    if (++at_.steps == 2 && state == progress::done && task_->passengers != nullptr)
      task_->passengers->have_arrived = !ranks_.has_heard(notice::has_no_rider);
    return state;
  }

  [[gnu::noinline]] void board(const riders& own) {
    const std::size_t bytes = own.sizes_bytes + own.input_bytes();
    if (!own.is_offered || bytes > ranks_.layout().slot_bytes) ranks_.insist(notice::has_no_rider);
    else if (own.input != nullptr) read(*own.input, 0, own.input->bytes, ranks_.outbox(bytes) + own.sizes_bytes);
  }

  team& ranks_;
  const transfer* task_ = nullptr;
  cursor at_;
};

}  // namespace coll::detail::shm
