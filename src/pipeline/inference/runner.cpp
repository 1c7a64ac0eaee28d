#include "pipeline/inference/runner.h"

#include <algorithm>
#include <exception>
#include <iterator>
#include <utility>

#include "base/log.h"

namespace saccade::pipeline {
namespace {

bool is_watched(const Job& job) {
  return job.comparison.reference != nullptr;
}

}  // namespace

double BatchCounts::mean_size() const {
  return batches == 0 ? 0 : static_cast<double>(frames) / static_cast<double>(batches);
}

double BatchCounts::fill() const {
  return places == 0 ? 0 : static_cast<double>(frames) / static_cast<double>(places);
}

BatchCounts& BatchCounts::operator+=(const BatchCounts& other) {
  batches += other.batches;
  frames += other.frames;
  places += other.places;
  return *this;
}

Runner::Runner(RunnerSetup setup, Callbacks callbacks)
    : setup_(std::move(setup)),
      callbacks_(std::move(callbacks)),
      batcher_(setup_.engine->batch_sizes(), setup_.max_wait, setup_.waiting_bytes),
      turns_(setup_.engine->lane_count()) {
  try {
    for (int index = 0; index < setup_.engine->lane_count(); ++index) {
      threads_.emplace_back([this, index] { drive(setup_.engine->lane(index), turns_[index]); });
    }
  } catch (...) {
    cancel();
    throw;
  }
}

Runner::~Runner() {
  cancel();
}

void Runner::set_waiting_bytes(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  batcher_.set_max_bytes(bytes);
}

bool Runner::submit(Job job) {
  std::unique_lock lock(mutex_);
  if (cancelled_) {
    lock.unlock();
    std::vector<Job> refused;
    refused.push_back(std::move(job));
    callbacks_.finished(std::move(refused));
    return false;
  }
  const bool was_empty = batcher_.waiting() == 0;
  std::vector<Job> dropped = batcher_.add(std::move(job), Clock::now());
  // In between, the watching lane already sleeps until the first frame's deadline.
  const bool wake = was_empty || !dropped.empty() || batcher_.has_enough();
  lock.unlock();
  if (wake) {
    changed_.notify_one();
  }
  if (dropped.empty()) {
    return false;
  }
  callbacks_.finished(std::move(dropped));
  return true;
}

void Runner::submit_together(std::vector<Job> jobs) {
  std::unique_lock lock(mutex_);
  if (cancelled_) {
    lock.unlock();
    callbacks_.finished(std::move(jobs));
    return;
  }
  const Clock::time_point now = Clock::now();
  for (Job& job : jobs) {
    batcher_.add(std::move(job), now);
  }
  lock.unlock();
  changed_.notify_one();
}

void Runner::cancel_at(Clock::time_point time) {
  const std::lock_guard lock(mutex_);
  cancel_at_ = time;
}

void Runner::drain() {
  {
    const std::lock_guard lock(mutex_);
    draining_ = true;
  }
  changed_.notify_one();
  threads_.clear();
}

bool Runner::is_idle() const {
  const std::lock_guard lock(mutex_);
  return busy_lanes_ == 0 && batcher_.waiting() == 0;
}

Clock::duration Runner::longest_turn() const {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  Clock::time_point oldest = now;
  for (const Turn& turn : turns_) {
    oldest = std::min(oldest, turn.value_or(now));
  }
  return now - oldest;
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

void Runner::drive(engine::Lane& lane, Turn& turn) {
  while (true) {
    Batch batch = wait_for_batch(turn);
    if (batch.jobs.empty()) {
      return;
    }
    try {
      analyse(lane, batch);
    } catch (const std::exception& error) {
      callbacks_.failed(error.what());
      cancel();
    }
    release_lane(turn);
    callbacks_.finished(std::move(batch.jobs));
  }
}

Runner::Batch Runner::wait_for_batch(Turn& turn) {
  const std::lock_guard watching(watch_);
  std::unique_lock lock(mutex_);
  while (!batcher_.due(Clock::now(), busy_lanes_ == 0 || draining_)) {
    if (cancelled_ || draining_) {
      return {};
    }
    if (const std::optional<Clock::time_point> deadline = batcher_.deadline()) {
      changed_.wait_until(lock, *deadline);
    } else {
      changed_.wait(lock);
    }
  }
  if (Clock::now() >= cancel_at_) {
    lock.unlock();
    cancel();
    return {};
  }
  const std::size_t waiting = batcher_.waiting();
  Batch batch{batcher_.take()};
  const std::size_t slots = waiting - batcher_.waiting();
  if (std::ranges::any_of(batch.jobs, is_watched)) {
    batch.comparison_turn.emplace(comparison_turns_.next());
  }
  turn = Clock::now();
  ++busy_lanes_;
  ++counts_.batches;
  counts_.frames += static_cast<std::int64_t>(slots);
  counts_.places += static_cast<std::int64_t>(std::max(batcher_.padded_size(slots), slots));
  return batch;
}

void Runner::analyse(engine::Lane& lane, Batch& batch) const {
  const Clock::time_point now = Clock::now();
  // Only crops expire. Frames keep their order, on which their comparison depends.
  const auto is_fresh = [&](const Job& job) { return now <= job.expires; };
  const std::span fresh(batch.jobs.begin(), std::ranges::partition(batch.jobs, is_fresh).begin());
  // A lane that compares frames takes no tiles. No source has both, so each keeps its order.
  const auto goes_first = [&](const Job& job) {
    return !batch.comparison_turn || job.request.tiles.slots() == 1;
  };
  const std::span tiled = std::ranges::stable_partition(fresh, goes_first);
  analyse(lane, fresh.first(fresh.size() - tiled.size()), std::move(batch.comparison_turn));
  analyse(lane, tiled, std::nullopt);
}

void Runner::analyse(engine::Lane& lane, std::span<Job> jobs,
                     std::optional<engine::ComparisonTurn> turn) const {
  if (jobs.empty()) {
    return;
  }
  engine::BatchResults results = predict(lane, jobs, std::move(turn));
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    Job& job = jobs[index];
    job.analysed = true;
    job.prediction = std::move(results.at(index));
    if (job.prediction) {
      drop_impossible(*job.prediction);
    }
  }
}

// Loading refuses a model whose graph shows such scores, but not every graph shows them.
void Runner::drop_impossible(result::Prediction& prediction) const {
  const auto is_impossible = [&](float& score) {
    constexpr float rounded_one = 1.001F;
    if (score <= rounded_one) {
      score = std::min(score, 1.0F);
      return false;
    }
    if (!has_logged_score_.test_and_set()) {
      log::error(
          "{} gave a score of {:.4g}, so its outputs are not the probabilities that they are read "
          "as. Results that score above 1 are left out, and the others may be wrong; check its "
          "family and how it was exported",
          setup_.model ? setup_.model->name : "a model", score);
    }
    return true;
  };
  std::erase_if(prediction.objects, [&](Detection& each) { return is_impossible(each.score); });
  if (prediction.classification && is_impossible(prediction.classification->score)) {
    prediction.classification.reset();
  }
}

engine::BatchResults Runner::predict(engine::Lane& lane, std::span<Job> jobs,
                                     std::optional<engine::ComparisonTurn> turn) {
  std::vector<InferenceRequest> requests;
  requests.reserve(jobs.size());
  for (const Job& job : jobs) {
    requests.push_back(job.request);
  }
  if (!turn) {
    std::vector<result::Prediction> found = lane.predict(requests);
    return {std::move_iterator(found.begin()), std::move_iterator(found.end())};
  }
  std::vector<engine::Comparison> comparisons;
  comparisons.reserve(jobs.size());
  for (Job& job : jobs) {
    job.compared = is_watched(job);
    comparisons.push_back(std::move(job.comparison));
  }
  return lane.predict_changed(requests, comparisons, std::move(*turn));
}

void Runner::release_lane(Turn& turn) {
  std::unique_lock lock(mutex_);
  turn.reset();
  const bool wake = --busy_lanes_ == 0 && batcher_.waiting() > 0;
  lock.unlock();
  if (wake) {
    changed_.notify_one();
  }
}

}  // namespace saccade::pipeline
