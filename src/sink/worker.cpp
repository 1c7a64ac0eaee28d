#include "sink/worker.h"

#include <utility>

namespace saccade::sink {

Worker::Worker(std::function<void()> task)
    : thread_([outcome = outcome_, task = std::move(task)]() mutable {
        try {
          task();
        } catch (...) {
          outcome->fault = std::current_exception();
        }
        task = nullptr;
        outcome->ended = true;
      }) {}

Worker::~Worker() {
  if (ended()) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

void Worker::rethrow() const {
  if (ended() && outcome_->fault) {
    std::rethrow_exception(outcome_->fault);
  }
}

bool wait_for(std::chrono::steady_clock::duration limit, const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!condition()) {
    if (std::chrono::steady_clock::now() >= deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace saccade::sink
