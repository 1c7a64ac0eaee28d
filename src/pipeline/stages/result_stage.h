#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "pipeline/inference/job.h"
#include "track/serials.h"

namespace saccade::pipeline {

// One of the things that a source reports, in its order.
struct Step {
  std::variant<FrameJob, result::SourceChange, result::SourceEnd> content;
  track::Serials serials;  // Empty before the tracker.
  // For how long stages have kept it, and how many steps came meanwhile. They share one limit.
  Clock::duration waited{};
  std::size_t followers = 0;

  std::vector<result::Event>& events() {
    if (auto* frame = std::get_if<FrameJob>(&content)) {
      return frame->result.events;
    }
    auto* change = std::get_if<result::SourceChange>(&content);
    return change != nullptr ? change->events : std::get<result::SourceEnd>(content).events;
  }

  std::vector<result::Event>& muted_events() {
    if (auto* frame = std::get_if<FrameJob>(&content)) {
      return frame->result.muted_events;
    }
    auto* change = std::get_if<result::SourceChange>(&content);
    return change != nullptr ? change->muted_events
                             : std::get<result::SourceEnd>(content).muted_events;
  }
};

// Work on one source's results between the network and the sinks, such as tracking. A source's
// stages stand in a list, and each gives back every step that it is given, in order. One thread
// drives them, so a stage never waits: it keeps a step until that is ready.
class ResultStage {
 public:
  virtual ~ResultStage() = default;

  virtual void add(Step step, Clock::time_point now) = 0;

  // The next step, if it is ready.
  virtual std::optional<Step> take(Clock::time_point now) = 0;

  // When the next step will be ready even if nothing more happens.
  virtual std::optional<Clock::time_point> deadline() const { return std::nullopt; }
};

}  // namespace saccade::pipeline
