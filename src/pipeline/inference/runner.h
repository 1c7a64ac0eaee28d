#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "engine/engine.h"
#include "pipeline/inference/batcher.h"

namespace saccade::pipeline {

struct BatchCounts {
  std::int64_t batches = 0;
  std::int64_t frames = 0;  // Each tile counts as one.
  std::int64_t places = 0;  // The frames and the padding.

  double mean_size() const;
  double fill() const;
  BatchCounts& operator+=(const BatchCounts& other);
};

struct RunnerSetup {
  std::shared_ptr<engine::Engine> engine;
  std::shared_ptr<const result::ModelInfo>
      model;  // For sources with none of their own. May be null.
  Clock::duration max_wait{};
  std::size_t waiting_bytes = ~std::size_t{0};  // As for the Batcher.
};

// Feeds one engine, with a thread for each lane.
class Runner {
 public:
  // Both are called on any thread, with no lock held.
  struct Callbacks {
    // Every job that was submitted comes back here once, analysed or not.
    std::function<void(std::vector<Job>)> finished;
    // A lane has thrown. Comes before that batch's jobs do.
    std::function<void(const std::string& cause)> failed;
  };

  Runner(RunnerSetup setup, Callbacks callbacks);
  ~Runner();

  const RunnerSetup& setup() const { return setup_; }
  void set_waiting_bytes(std::size_t bytes);

  // Never waits. Returns whether earlier frames of a live source were dropped for this one.
  bool submit(Job job);

  // So that an idle lane does not leave with the first alone. None may be one that drops.
  void submit_together(std::vector<Job> jobs);

  // Batches in flight finish. Jobs that wait, and later ones, come back unanalysed.
  void cancel();

  // As cancel(), for the jobs that no lane has taken by then.
  void cancel_at(Clock::time_point time);

  // Waits until every job has come back, and ends the threads. Submit none afterwards.
  void drain();

  BatchCounts counts() const;
  bool is_idle() const;

  // For how long the oldest batch in flight has been in its lane.
  Clock::duration longest_turn() const;

 private:
  using Turn = std::optional<Clock::time_point>;  // When a lane took its batch.

  struct Batch {
    std::vector<Job> jobs;
    std::optional<engine::ComparisonTurn> comparison_turn;  // If any job is to be compared.
  };

  void drive(engine::Lane& lane, Turn& turn);
  Batch wait_for_batch(Turn& turn);
  void analyse(engine::Lane& lane, Batch& batch) const;
  void analyse(engine::Lane& lane, std::span<Job> jobs,
               std::optional<engine::ComparisonTurn> turn) const;
  void drop_impossible(result::Prediction& prediction) const;
  static engine::BatchResults predict(engine::Lane& lane, std::span<Job> jobs,
                                      std::optional<engine::ComparisonTurn> turn);
  void release_lane(Turn& turn);

  const RunnerSetup setup_;
  const Callbacks callbacks_;
  // Held by the one idle lane that watches the batcher, so that a frame wakes at most one thread.
  std::mutex watch_;
  mutable std::atomic_flag has_logged_score_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Batcher batcher_;
  engine::ComparisonTurn::Queue comparison_turns_;
  BatchCounts counts_;
  std::vector<Turn> turns_;
  int busy_lanes_ = 0;
  bool cancelled_ = false;
  bool draining_ = false;
  Clock::time_point cancel_at_ = Clock::time_point::max();
  std::vector<std::jthread> threads_;
};

}  // namespace saccade::pipeline
