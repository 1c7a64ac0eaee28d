#include "base/threads/task_thread.h"

#include <condition_variable>
#include <deque>
#include <exception>
#include <utility>

namespace saccade {

struct TaskThread::State {
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  explicit State(std::size_t most) : most_urgent_cost(most) {}

  bool has_waiting() const { return !urgent.empty() || !ordinary.empty(); }
  bool idle() const { return !running && !has_waiting(); }

  void work() {
    Lock lock(mutex);
    while (has_waiting() || !closed) {
      if (has_waiting()) {
        run(take(), lock);
      } else if (!alarm) {
        posted.wait(lock);
      } else if (const Clock::time_point time = alarm_time; Clock::now() < time) {
        posted.wait_until(lock, time);
      } else {
        run({std::exchange(alarm, nullptr)}, lock);
      }
    }
    refusing = true;
  }

  Task take() {
    std::deque<Task>& tasks = urgent.empty() ? ordinary : urgent;
    Task task = std::move(tasks.front());
    tasks.pop_front();
    urgent_cost -= task.when_full == WhenFull::drop ? task.cost : 0;
    return task;
  }

  // What the task owns goes before its token does.
  void run(Task task, Lock& lock) {
    std::exception_ptr thrown = fault;
    running_hold = std::move(task.token);
    running = true;
    lock.unlock();
    try {
      if (!thrown) {
        task.run();
      }
    } catch (...) {
      thrown = std::current_exception();
    }
    task.run = nullptr;
    lock.lock();
    fault = std::move(thrown);
    if (running_hold) {
      task.token = std::move(running_hold);
      lock.unlock();
      task.token.reset();
      lock.lock();
    }
    running = false;
    if (idle()) {
      idled.notify_all();
    }
  }

  const std::size_t most_urgent_cost;
  std::mutex mutex;
  std::condition_variable posted;
  std::condition_variable idled;
  std::deque<Task> urgent;
  std::deque<Task> ordinary;
  std::size_t urgent_cost = 0;
  std::function<void()> alarm;
  Clock::time_point alarm_time;
  std::shared_ptr<const void> running_hold;  // Kept here, since its task may hang.
  std::exception_ptr fault;
  bool running = false;
  bool closed = false;
  bool refusing = false;
};

TaskThread::TaskThread(std::optional<std::chrono::milliseconds> max_wait,
                       std::size_t most_urgent_cost)
    : max_wait_(max_wait),
      state_(std::make_shared<State>(most_urgent_cost)),
      thread_([state = state_] { state->work(); }) {}

TaskThread::~TaskThread() {
  max_wait_ ? abandon(*max_wait_) : finish();
}

bool TaskThread::post(Task task) {
  State& state = *state_;
  const std::lock_guard lock(state.mutex);
  const bool drops = task.when_full == WhenFull::drop;
  const bool full = !state.urgent.empty() && state.urgent_cost + task.cost > state.most_urgent_cost;
  if (state.refusing || (drops && full)) {
    return false;
  }
  state.urgent_cost += drops ? task.cost : 0;
  (drops ? state.urgent : state.ordinary).push_back(std::move(task));
  state.posted.notify_one();
  return true;
}

void TaskThread::set_alarm(std::chrono::steady_clock::time_point time, std::function<void()> run) {
  const std::lock_guard lock(state_->mutex);
  state_->alarm.swap(run);
  state_->alarm_time = time;
  state_->posted.notify_one();
}

bool TaskThread::has_waiting_tasks() const {
  const std::lock_guard lock(state_->mutex);
  return state_->has_waiting();
}

bool TaskThread::idle() const {
  const std::lock_guard lock(state_->mutex);
  return state_->idle();
}

bool TaskThread::wait_until_idle(std::chrono::milliseconds limit,
                                 const std::function<bool()>& condition) const {
  std::unique_lock lock(state_->mutex);
  return state_->idled.wait_for(lock, limit,
                                [&] { return state_->idle() && (!condition || condition()); });
}

void TaskThread::rethrow() const {
  const std::lock_guard lock(state_->mutex);
  if (state_->fault) {
    std::rethrow_exception(state_->fault);
  }
}

void TaskThread::close() {
  const std::lock_guard lock(state_->mutex);
  state_->closed = true;
  state_->posted.notify_one();
}

void TaskThread::finish() {
  close();
  std::call_once(ended_, [this] { thread_.join(); });
}

void TaskThread::abandon(std::chrono::milliseconds max_wait) {
  std::call_once(ended_, [&] {
    std::unique_lock lock(state_->mutex);
    state_->closed = true;
    state_->refusing = true;
    const std::deque<Task> urgent = std::exchange(state_->urgent, {});
    const std::deque<Task> ordinary = std::exchange(state_->ordinary, {});
    state_->posted.notify_one();
    const bool ended = state_->idled.wait_for(lock, max_wait, [&] { return state_->idle(); });
    const std::shared_ptr<const void> token = std::move(state_->running_hold);
    lock.unlock();
    ended ? thread_.join() : thread_.detach();
  });
}

}  // namespace saccade
