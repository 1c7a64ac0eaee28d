#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/frame.h"
#include "saccade/detection.h"

namespace saccade::sink {

using Tags = std::vector<std::pair<std::string, std::string>>;

struct Source {
  std::size_t id = 0;  // Its place in the run's list of sources.
  std::string name;
  Tags tags;
  double frame_rate = 0;  // Of the frames that are analysed, or 0.
};

// While a copy of this lives, its result counts as in flight and holds its source back. So a sink
// may queue results without a bound of its own, and must drop them without waiting for more.
using Hold = std::shared_ptr<const void>;

struct FrameResult {
  std::shared_ptr<const Source> source;
  // Declared before the frame, so that the pixels are back in their pool when the hold ends.
  Hold hold;
  Frame frame;  // Has its pixels only when a sink needs pictures.
  std::vector<Detection> detections;
};

enum class SourceState { done, failed, stopped };

struct SourceEnd {
  std::shared_ptr<const Source> source;
  Hold hold;
  SourceState state = SourceState::done;
  std::int64_t frames = 0;  // How many results it gave.
  std::string cause;        // Empty when done.
};

// Takes each source's frames in order and then its end, all on one thread. After it has thrown it
// is not called again.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual bool needs_pictures() const { return false; }

  virtual void write(const FrameResult& result) = 0;
  virtual void end(const SourceEnd& end) = 0;

  // Called whenever no more results are ready.
  virtual void flush() {}

  virtual void close() {}
};

}  // namespace saccade::sink
