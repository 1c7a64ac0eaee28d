#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "engine/engine.h"
#include "pipeline/batcher.h"

namespace saccade::pipeline {

struct BatchCounts {
  std::int64_t batches = 0;
  std::int64_t frames = 0;
  std::int64_t places = 0;  // The frames and the padding.

  double mean_size() const;
  double fill() const;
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

  Runner(engine::Engine& engine, Clock::duration max_wait, Callbacks callbacks);
  ~Runner();

  // Never waits.
  void submit(Job job);

  // Batches in flight finish. Jobs that wait, and later ones, come back unanalysed.
  void cancel();

  BatchCounts counts() const;

 private:
  void drive(engine::Lane& lane);
  std::vector<Job> wait_for_batch();
  static void analyse(engine::Lane& lane, std::vector<Job>& batch);
  void release_lane();

  const Callbacks callbacks_;
  // Held by the one idle lane that watches the batcher, so that a frame wakes at most one thread.
  std::mutex watch_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Batcher batcher_;
  BatchCounts counts_;
  int busy_lanes_ = 0;
  bool cancelled_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace saccade::pipeline
