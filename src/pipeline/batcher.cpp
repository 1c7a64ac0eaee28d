#include "pipeline/batcher.h"

#include <algorithm>
#include <utility>

namespace saccade::pipeline {

Batcher::Batcher(std::vector<int> sizes, Clock::duration max_wait)
    : sizes_(std::move(sizes)),
      enough_(sizes_[sizes_.size() - (sizes_.size() > 2 ? 2 : 1)]),
      max_wait_(max_wait) {}

void Batcher::add(Job job, Clock::time_point now) {
  const std::size_t source = job.result.source->id;
  std::deque<Entry>& queue = queues_[source];
  if (queue.empty()) {
    turns_.push_back(source);
  }
  queue.push_back({std::move(job), now + max_wait_});
  ++waiting_;
}

std::optional<Clock::time_point> Batcher::deadline() const {
  std::optional<Clock::time_point> earliest;
  for (const auto& [source, queue] : queues_) {
    earliest = std::min(earliest.value_or(Clock::time_point::max()), queue.front().deadline);
  }
  return earliest;
}

bool Batcher::due(Clock::time_point now, bool device_idle) const {
  return waiting_ > 0 && (device_idle || has_enough() || *deadline() <= now);
}

std::vector<Job> Batcher::take() {
  std::vector<Job> batch(best_count());
  for (Job& job : batch) {
    const auto queue = queues_.find(turns_.front());
    turns_.pop_front();
    job = std::move(queue->second.front().job);
    queue->second.pop_front();
    if (queue->second.empty()) {
      queues_.erase(queue);
    } else {
      turns_.push_back(queue->first);
    }
  }
  waiting_ -= batch.size();
  return batch;
}

std::size_t Batcher::padded_size(std::size_t count) const {
  return *std::lower_bound(sizes_.begin(), sizes_.end() - 1, static_cast<int>(count));
}

std::size_t Batcher::best_count() const {
  if (std::cmp_greater_equal(waiting_, sizes_.back())) {
    return sizes_.back();
  }
  const auto larger = std::upper_bound(sizes_.begin(), sizes_.end(), static_cast<int>(waiting_));
  if (larger == sizes_.begin()) {
    return waiting_;
  }
  const std::size_t smaller = *std::prev(larger);
  const bool pads_little = 4 * waiting_ >= 3 * static_cast<std::size_t>(*larger);
  const bool would_leave_most = 2 * smaller < waiting_ && !has_enough();
  return pads_little || would_leave_most ? waiting_ : smaller;
}

}  // namespace saccade::pipeline
