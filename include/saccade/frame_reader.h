#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "saccade/export.h"
#include "saccade/pipeline.h"
#include "saccade/results.h"

namespace saccade {

struct FrameWithEvents : AnalysedFrame {
  // Those of a file's end come with its last frame, and those of a camera's outage with its next.
  std::vector<RuleEvent> events = {};
};

// Runs a config's sources, for a caller who would rather ask for frames than be called with them.
// While nobody asks, files wait and cameras drop frames. Safe on any thread.
class FrameReader {
 public:
  // Loads the model and starts the sources. Throws ConfigError.
  SACCADE_EXPORT explicit FrameReader(const Configuration& configuration);
  SACCADE_EXPORT ~FrameReader();

  FrameReader(const FrameReader&) = delete;
  FrameReader& operator=(const FrameReader&) = delete;

  // Each source's frames come in order. Nothing if that time passes first, or all has ended. In
  // place of the end it throws std::runtime_error, once, if a source, a sink or the device failed.
  SACCADE_EXPORT std::optional<FrameWithEvents> next(std::chrono::milliseconds timeout);

  // No frame will follow.
  SACCADE_EXPORT bool ended() const;

  // Stops the sources, drops the frames that wait, and closes the sinks, as the destructor does.
  SACCADE_EXPORT void close();

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace saccade
