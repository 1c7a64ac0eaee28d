#include "pipeline/runner.h"

#include <algorithm>
#include <exception>
#include <iterator>
#include <utility>

namespace saccade::pipeline {

double BatchCounts::mean_size() const {
  return batches == 0 ? 0 : static_cast<double>(frames) / static_cast<double>(batches);
}

double BatchCounts::fill() const {
  return places == 0 ? 0 : static_cast<double>(frames) / static_cast<double>(places);
}

Runner::Runner(engine::Engine& engine, Clock::duration max_wait, Callbacks callbacks)
    : callbacks_(std::move(callbacks)), batcher_(engine.batch_sizes(), max_wait) {
  try {
    for (int index = 0; index < engine.lane_count(); ++index) {
      threads_.emplace_back([this, lane = &engine.lane(index)] { drive(*lane); });
    }
  } catch (...) {
    cancel();
    throw;
  }
}

Runner::~Runner() {
  cancel();
}

void Runner::submit(Job job) {
  std::unique_lock lock(mutex_);
  if (cancelled_) {
    lock.unlock();
    std::vector<Job> refused;
    refused.push_back(std::move(job));
    callbacks_.finished(std::move(refused));
    return;
  }
  batcher_.add(std::move(job), Clock::now());
  // In between, the watching lane already sleeps until the first frame's deadline.
  const bool wake = batcher_.waiting() == 1 || batcher_.has_enough();
  lock.unlock();
  if (wake) {
    changed_.notify_one();
  }
}

void Runner::cancel() {
  std::vector<Job> refused;
  {
    const std::lock_guard lock(mutex_);
    cancelled_ = true;
    while (batcher_.waiting() > 0) {
      std::vector<Job> batch = batcher_.take();
      std::move(batch.begin(), batch.end(), std::back_inserter(refused));
    }
  }
  changed_.notify_one();
  if (!refused.empty()) {
    callbacks_.finished(std::move(refused));
  }
}

BatchCounts Runner::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

void Runner::drive(engine::Lane& lane) {
  for (std::vector<Job> batch = wait_for_batch(); !batch.empty(); batch = wait_for_batch()) {
    try {
      analyse(lane, batch);
    } catch (const std::exception& error) {
      callbacks_.failed(error.what());
      cancel();
    }
    release_lane();
    callbacks_.finished(std::move(batch));
  }
}

std::vector<Job> Runner::wait_for_batch() {
  const std::lock_guard watching(watch_);
  std::unique_lock lock(mutex_);
  while (!batcher_.due(Clock::now(), busy_lanes_ == 0)) {
    if (cancelled_) {
      return {};
    }
    if (const std::optional<Clock::time_point> deadline = batcher_.deadline()) {
      changed_.wait_until(lock, *deadline);
    } else {
      changed_.wait(lock);
    }
  }
  std::vector<Job> batch = batcher_.take();
  ++busy_lanes_;
  ++counts_.batches;
  counts_.frames += std::ssize(batch);
  counts_.places += static_cast<std::int64_t>(batcher_.padded_size(batch.size()));
  return batch;
}

void Runner::analyse(engine::Lane& lane, std::vector<Job>& batch) {
  std::vector<Frame> frames;
  frames.reserve(batch.size());
  for (const Job& job : batch) {
    frames.push_back(job.result.frame);
  }
  std::vector<std::vector<Detection>> detections = lane.detect(frames);
  for (std::size_t index = 0; index < batch.size(); ++index) {
    batch[index].result.detections = std::move(detections.at(index));
    batch[index].analysed = true;
  }
}

void Runner::release_lane() {
  std::unique_lock lock(mutex_);
  const bool wake = --busy_lanes_ == 0 && batcher_.waiting() > 0;
  lock.unlock();
  if (wake) {
    changed_.notify_one();
  }
}

}  // namespace saccade::pipeline
