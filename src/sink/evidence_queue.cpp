#include "sink/evidence_queue.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

namespace saccade::sink {

struct EvidenceQueue::State {
  bool has_work() const { return !live.empty() || !recorded.empty(); }

  std::mutex mutex;
  std::condition_variable changed;
  std::size_t most_cost = 0;
  std::size_t live_cost = 0;
  std::deque<Task> live;
  std::deque<Task> recorded;
  Hold running_hold;
  bool running = false;
  bool stopped = false;
};

EvidenceQueue::EvidenceQueue(std::size_t most_cost)
    : state_(std::make_shared<State>()), thread_([state = state_] { work(*state); }) {
  state_->most_cost = most_cost;
}

EvidenceQueue::~EvidenceQueue() {
  stop(std::chrono::milliseconds(50));
}

void EvidenceQueue::work(State& state) {
  std::unique_lock lock(state.mutex);
  while (true) {
    state.changed.wait(lock, [&] { return state.stopped || state.has_work(); });
    if (state.stopped) {
      return;
    }
    std::deque<Task>& tasks = state.live.empty() ? state.recorded : state.live;
    Task task = std::move(tasks.front());
    tasks.pop_front();
    state.live_cost -= task.when_full == WhenFull::drop ? task.cost : 0;
    state.running_hold = std::move(task.hold);
    state.running = true;
    lock.unlock();
    // What the task owns goes before its hold does, and neither under the lock.
    std::exchange(task.run, nullptr)();
    lock.lock();
    task.hold = std::move(state.running_hold);
    lock.unlock();
    task.hold.reset();
    lock.lock();
    state.running = false;
    state.changed.notify_all();
  }
}

bool EvidenceQueue::add(Task task) {
  const std::lock_guard lock(state_->mutex);
  const bool drops = task.when_full == WhenFull::drop;
  const bool full = !state_->live.empty() && state_->live_cost + task.cost > state_->most_cost;
  if (state_->stopped || (drops && full)) {
    return false;
  }
  state_->live_cost += drops ? task.cost : 0;
  (drops ? state_->live : state_->recorded).push_back(std::move(task));
  state_->changed.notify_all();
  return true;
}

bool EvidenceQueue::wait_until_idle(std::chrono::milliseconds patience) {
  std::unique_lock lock(state_->mutex);
  return state_->changed.wait_for(
      lock, patience, [&] { return state_->stopped || (!state_->running && !state_->has_work()); });
}

void EvidenceQueue::stop(std::chrono::milliseconds patience) {
  if (!thread_.joinable()) {
    return;
  }
  std::unique_lock lock(state_->mutex);
  state_->stopped = true;
  const std::deque<Task> live = std::exchange(state_->live, {});
  const std::deque<Task> recorded = std::exchange(state_->recorded, {});
  state_->changed.notify_all();
  const bool ended = state_->changed.wait_for(lock, patience, [&] { return !state_->running; });
  const Hold hold = std::move(state_->running_hold);
  lock.unlock();
  if (ended) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

}  // namespace saccade::sink
