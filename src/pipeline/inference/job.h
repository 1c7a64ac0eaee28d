#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "engine/comparison.h"
#include "pipeline/sources/in_flight_limiter.h"
#include "result/frame_result.h"
#include "result/request.h"

namespace saccade::pipeline {

// One of a source's frames, from its decoder to the sinks.
struct FrameJob {
  result::FrameResult result;
  std::int64_t sequence = 0;  // Counts the source's frames and changes of state from 0.
  InFlightLimiter::Ticket* ticket = nullptr;  // A file's. The result's token keeps it alive.
  // If it drops: how long it waits for a lane, or for a later stage, before it gives way.
  Clock::duration max_wait{};
  WhenFull when_full = WhenFull::wait;
  bool on_trial = false;  // A sleeping camera's keyframe, which is a result only if it is quiet.
};

// One request on its way through a runner.
struct Job {
  // What a request for a whole frame belongs to, which a runner never reads. It comes before the
  // request, so that the pixels are back in their pool when its token ends.
  std::optional<FrameJob> frame;

  InferenceRequest request;
  std::size_t source = 0;     // Sources take turns, and each one's jobs keep their order.
  std::int64_t sequence = 0;  // For whoever submits it.
  // If it drops: its source's earlier jobs give way to it once they have waited this long.
  Clock::duration max_wait{};
  WhenFull when_full = WhenFull::wait;
  Clock::time_point expires = Clock::time_point::max();  // A lane leaves it unanalysed after this.
  engine::Comparison comparison;
  bool gathers = false;  // Nobody waits on its latency, so it waits longer for a full batch.

  // What has become of it.
  bool compared = false;  // A lane took it, so later frames may have been compared with it.
  bool analysed = false;
  std::optional<result::Prediction> prediction;  // Nothing too for a frame that has not changed.
};

}  // namespace saccade::pipeline
