#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "result/when_full.h"

namespace saccade {

// A thread that runs tasks in the order in which they were posted. Safe on any thread. No task is
// run or destroyed under its lock. Once a task has thrown, the later ones are destroyed unrun.
class TaskThread {
 public:
  struct Task {
    std::function<void()> run;
    // One that drops goes before the others, and may be refused. Those that wait have no bound
    // here, so their poster must have one.
    WhenFull when_full = WhenFull::wait;
    std::size_t cost = 0;
    std::shared_ptr<const void> token;  // Kept until the task is done or given up.
  };

  // With a `max_wait` the destructor calls abandon(), and tasks must own all that they use. Without
  // one it calls finish().
  explicit TaskThread(std::optional<std::chrono::milliseconds> max_wait = std::nullopt,
                      std::size_t most_urgent_cost = 0);
  ~TaskThread();
  TaskThread(const TaskThread&) = delete;
  TaskThread& operator=(const TaskThread&) = delete;

  // Never waits. False when there is no room, or the thread has ended or been abandoned.
  bool post(Task task);

  // Runs that once, at that time or as soon afterwards as no task waits. It replaces the alarm
  // that was set before.
  void set_alarm(std::chrono::steady_clock::time_point time, std::function<void()> run);

  bool has_waiting_tasks() const;
  bool is_own_thread() const { return std::this_thread::get_id() == id_; }

  // No task waits or runs, and those that ran have been destroyed.
  bool idle() const;

  // Whether, within that time, it is idle and the condition holds. That is called under the lock.
  bool wait_until_idle(std::chrono::milliseconds limit,
                       const std::function<bool()>& condition = nullptr) const;

  // What a task threw, if one has.
  void rethrow() const;

  // The thread ends as soon as no task waits. finish() waits for that, and close() does not.
  void close();
  void finish();

  // Gives up what waits. A task that is running gets that long, and is then left to end by itself,
  // because nothing interrupts a write to a hung disk or a name look-up.
  void abandon(std::chrono::milliseconds max_wait);

 private:
  struct State;

  const std::optional<std::chrono::milliseconds> max_wait_;
  const std::shared_ptr<State> state_;  // The thread's too, which may outlive this object.
  std::once_flag ended_;
  std::thread thread_;
  const std::thread::id id_ = thread_.get_id();
};

}  // namespace saccade
