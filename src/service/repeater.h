#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace saccade::service {

// Calls a function after each interval, on a thread of its own, until it is destroyed.
class Repeater {
 public:
  Repeater(std::chrono::milliseconds interval, std::function<void()> call)
      : thread_([interval, call = std::move(call)](const std::stop_token& stop) {
          std::mutex unshared;
          std::unique_lock lock(unshared);
          std::condition_variable_any never;
          while (!never.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
            call();
          }
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace saccade::service
