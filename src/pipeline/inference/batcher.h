#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "pipeline/inference/job.h"

namespace saccade::pipeline {

// Decides when a batch leaves and which frames are in it. It has no thread and no clock.
class Batcher {
 public:
  static constexpr std::size_t most_live_frames = 16;  // Waiting, for each source.

  // `sizes` are the engine's, ascending. Past `max_bytes` of waiting frames, a live source keeps
  // only its newest.
  Batcher(std::vector<int> sizes, Clock::duration max_wait,
          std::size_t max_bytes = ~std::size_t{0});

  // Returns the jobs that gave way to this one. Their source keeps its turn.
  std::vector<Job> add(Job job, Clock::time_point now);

  void set_max_bytes(std::size_t max_bytes) { max_bytes_ = max_bytes; }

  // In places of a batch, of which a frame with tiles takes several.
  std::size_t waiting() const { return waiting_; }

  // Whether a free lane should not wait for more. Given a choice of sizes that is short of the
  // largest: large batches slow NVDEC down, and they form by themselves once no lane is free.
  bool has_enough() const { return waiting_ >= enough_; }

  // When the frame that has waited longest must leave.
  std::optional<Clock::time_point> deadline() const;

  bool due(Clock::time_point now, bool device_idle) const;

  // A frame from each source in turn, and at least one. Leaves a few behind where that saves much
  // padding.
  std::vector<Job> take();

  // The size that the engine pads a batch to.
  std::size_t padded_size(std::size_t count) const;

 private:
  struct Entry {
    Job job;
    Clock::time_point added_at;
  };

  Job pop(std::deque<Entry>& queue);
  std::size_t best_count() const;

  std::vector<int> sizes_;
  std::size_t enough_;
  Clock::duration max_wait_;
  std::size_t max_bytes_;
  std::map<std::size_t, std::deque<Entry>> queues_;  // By source. None is empty.
  std::deque<std::size_t> turns_;
  std::size_t waiting_ = 0;
  std::size_t prompt_ = 0;  // Waiting jobs that do not gather.
  std::size_t waiting_bytes_ = 0;
};

}  // namespace saccade::pipeline
