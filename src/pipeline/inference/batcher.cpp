#include "pipeline/inference/batcher.h"

#include <algorithm>
#include <utility>

namespace saccade::pipeline {
namespace {

constexpr int waits_to_gather = 4;

std::size_t bytes_of(const Job& job) {
  return job.request.buffer ? job.request.buffer->size : 0;
}

std::size_t slots_of(const Job& job) {
  return job.request.tiles.slots();
}

}  // namespace

Batcher::Batcher(std::vector<int> sizes, Clock::duration max_wait, std::size_t max_bytes)
    : sizes_(std::move(sizes)),
      enough_(sizes_[sizes_.size() - (sizes_.size() > 2 ? 2 : 1)]),
      max_wait_(max_wait),
      max_bytes_(max_bytes) {}

std::vector<Job> Batcher::add(Job job, Clock::time_point now) {
  const std::size_t source = job.source;
  std::deque<Entry>& queue = queues_[source];
  if (queue.empty()) {
    turns_.push_back(source);
  }
  std::vector<Job> dropped;
  if (job.when_full == WhenFull::drop && !queue.empty() &&
      (now - queue.front().added_at >= job.max_wait || queue.size() >= most_live_frames ||
       waiting_bytes_ > max_bytes_)) {
    while (!queue.empty()) {
      dropped.push_back(pop(queue));
    }
  }
  waiting_bytes_ += bytes_of(job);
  waiting_ += slots_of(job);
  prompt_ += job.gathers ? 0 : 1;
  queue.push_back({std::move(job), now});
  return dropped;
}

Job Batcher::pop(std::deque<Entry>& queue) {
  Job job = std::move(queue.front().job);
  queue.pop_front();
  waiting_bytes_ -= bytes_of(job);
  waiting_ -= slots_of(job);
  prompt_ -= job.gathers ? 0 : 1;
  return job;
}

std::optional<Clock::time_point> Batcher::deadline() const {
  std::optional<Clock::time_point> earliest;
  for (const auto& [source, queue] : queues_) {
    const Entry& first = queue.front();
    const Clock::duration wait = max_wait_ * (first.job.gathers ? waits_to_gather : 1);
    earliest = std::min(earliest.value_or(Clock::time_point::max()), first.added_at + wait);
  }
  return earliest;
}

bool Batcher::due(Clock::time_point now, bool device_idle) const {
  const bool is_worth_it =
      prompt_ > 0 ? device_idle || has_enough() : std::cmp_greater_equal(waiting_, sizes_.back());
  return waiting_ > 0 && (is_worth_it || *deadline() <= now);
}

std::vector<Job> Batcher::take() {
  std::vector<Job> batch;
  std::size_t room = best_count();
  for (std::size_t taken = 0; taken < room && !turns_.empty();) {
    const auto queue = queues_.find(turns_.front());
    taken += slots_of(queue->second.front().job);
    if (batch.empty()) {
      // A frame's tiles are never parted, and the padding that they bring is there to be used.
      room = taken > room ? padded_size(taken) : room;
    } else if (taken > room) {
      break;
    }
    turns_.pop_front();
    batch.push_back(pop(queue->second));
    if (queue->second.empty()) {
      queues_.erase(queue);
    } else {
      turns_.push_back(queue->first);
    }
  }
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
  const bool would_leave_most = 2 * smaller < waiting_ && (!has_enough() || prompt_ == 0);
  return pads_little || would_leave_most ? waiting_ : smaller;
}

}  // namespace saccade::pipeline
