// Says where a rank hangs, which a test's time limit cannot.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <future>
#include <string>
#include <thread>

namespace progress {

/// Prints `report()` and ends the process, unless it is destroyed in time.
class watchdog {
 public:
  watchdog(std::chrono::seconds patience, const std::function<std::string()>& report)
      : thread_([patience, report, ended = ended_.get_future()] {
          if (ended.wait_for(patience) == std::future_status::ready) return;
          (void)std::fputs(report().c_str(), stderr);
          // The first exit ends the job, and the other ranks have their own reports to give.
          std::this_thread::sleep_for(std::chrono::seconds{1});
          std::_Exit(EXIT_FAILURE);
        }) {}

  ~watchdog() { ended_.set_value(); }

 private:
  std::promise<void> ended_;
  std::jthread thread_;
};

}  // namespace progress
