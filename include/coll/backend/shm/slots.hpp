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
    step();
    return true;
  }

  progress advance() override {
    const auto visit = [this](const level& here) {
      if (at_.at_each_level != nullptr) at_.at_each_level(ranks_, *task_, at_, here);
    };
    if (!ranks_.test(visit)) return progress::waiting;
    return ranks_.has_heard(notice::disagrees) ? progress::disagreed : step();
  }

 private:
  progress step() {
    const progress state = task_->kind->shm(ranks_, *task_, at_);
    ++at_.steps;
    return state;
  }

  team& ranks_;
  const transfer* task_ = nullptr;
  cursor at_;
};

}  // namespace coll::detail::shm
