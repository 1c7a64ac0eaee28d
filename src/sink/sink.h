#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/frame.h"
#include "base/trait.h"
#include "gpu/device.h"
#include "result/when_full.h"
#include "saccade/detection.h"
#include "track/event.h"

namespace saccade::video {
class PacketFeed;
}

namespace saccade::sink {

using Tags = std::vector<std::pair<std::string, std::string>>;

// A detector, and what one source reports of its boxes.
struct Model {
  std::string name;
  std::string sha256;
  std::vector<std::string> labels;
  float confidence = 0;      // The lowest score that is reported,
  LeastScores least_scores;  // unless this has one for each label.
  int max_detections = 0;    // 0 takes all that the engine gives.
  bool is_extra = false;     // Another network than the run's, so records name it.

  float least_score(int class_id) const {
    return least_scores.empty() ? confidence : least_scores[class_id];
  }

  friend bool operator==(const Model&, const Model&) = default;
};

struct Source {
  std::size_t id = 0;  // Counts the run's sources from 0. One that is restarted gets a new one.
  std::string name;
  Tags tags;
  double frame_rate = 0;  // Of the frames that are analysed, or 0.
  WhenFull when_full = WhenFull::wait;
  track::RuleOptions rules;
  std::optional<gpu::Device> device;  // The card that its frames are on, or go to.
  // Null for a file, unless a sink needs packets. A file is read well ahead of its results.
  std::shared_ptr<video::PacketFeed> packets;
  std::shared_ptr<const Model> model;  // The one that it started with. May be null.
};

// While a copy of this lives, its result counts as in flight and holds its source back. So a sink
// may queue results without a bound of its own, and must drop them without waiting for more.
using Hold = std::shared_ptr<const void>;

struct FrameResult {
  std::shared_ptr<const Source> source;
  // Declared before the frame, so that the pixels are back in their pool when the hold ends.
  Hold hold;
  Frame frame;  // Has its pixels when the source is a camera, or a sink needs pictures.
  std::vector<Detection> detections;
  std::vector<std::int64_t> tracks;  // For each detection its track's id or 0, unless it is empty.
  std::vector<track::Event> events;
  std::shared_ptr<const Model> model;  // Whose labels the classes are. Null for the run's first.
  std::vector<std::vector<Trait>> traits;  // For each detection, unless it is empty.
  bool still = false;  // It has not changed, and repeats the boxes of the last one that did.
  std::vector<bool> stationary;  // For each detection, unless it is empty.
};

enum class SourceState { done, failed, stopped, waiting, connecting, running, reconnecting };

std::string_view to_string(SourceState state);

// A camera is `connecting`, `running` or `reconnecting`.
struct SourceChange {
  std::shared_ptr<const Source> source;
  SourceState state = SourceState::connecting;
  std::string cause;
  WallTime time;
  std::vector<track::Event> events;  // Exits of the tracks that end here. They come first.
};

// Each frame received is in time counted once more.
struct FrameCounts {
  std::int64_t received = 0;
  std::int64_t analysed = 0;
  std::int64_t skipped = 0;    // On purpose, by `fps`, `keyframes_only` or `max_frames`.
  std::int64_t dropped = 0;    // Decoded, but newer ones came before its turn did.
  std::int64_t undecoded = 0;  // Before a keyframe, damaged, or left because the decoder lagged.
  std::int64_t still = 0;      // Among the analysed: repeated earlier boxes, by `skip_still`.
};

// A source is `done`, `failed` or `stopped`.
struct SourceEnd {
  std::shared_ptr<const Source> source;
  Hold hold;
  SourceState state = SourceState::done;
  std::int64_t frames = 0;            // How many results it gave.
  std::string cause;                  // Empty when done.
  std::vector<track::Event> events;   // As in SourceChange.
  std::optional<FrameCounts> counts;  // For a camera.
  std::optional<WallTime> time;       // For a camera.
  bool damaged = false;               // Some of a file's data could not be decoded.
};

// For the metrics and the closing summary. Counts are of records, or of files for evidence.
struct SinkStatus {
  std::string name;  // Unique in a run, with no secret.
  bool healthy = true;
  std::int64_t delivered = 0;
  std::int64_t dropped = 0;
  std::int64_t waiting = 0;
  std::size_t stored_bytes = 0;  // On disk, in a spool or as evidence.
};

// Takes each source's frames and changes in order and then its end. Calls come one at a time, from
// a few threads that every source shares, so each must be quick. A sink may join a run at any
// point. After it has thrown it is not called again.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual bool needs_pictures() const { return false; }
  virtual bool needs_packets() const { return false; }

  // Whether the run is worth going on with for this sink alone.
  virtual bool keeps_results() const { return true; }

  // --resume trusts a file's `done`, and cannot check videos, evidence or spools. So a source's end
  // comes to sinks in this order, and the rest wait until the `media` have dropped its hold.
  enum class Turn { media, spool, last };
  virtual Turn turn() const { return Turn::last; }

  // Why some of that source is missing here, or nothing. Asked once, after its end, of the sinks
  // whose turn is not the last.
  virtual std::optional<std::string> take_loss(const Source& /*source*/) { return std::nullopt; }

  // Comes to every sink before any is given the event, to fill in `picture`, `clip` and
  // `clip_offset`. The frame is the one that reports it, and null at a source's change or end.
  virtual void name_evidence(const Source& /*source*/, track::Event& /*event*/,
                             const Frame* /*frame*/) {}

  virtual void write(const FrameResult& result) = 0;
  virtual void change(const SourceChange& /*change*/) {}
  virtual void end(const SourceEnd& end) = 0;

  // A reload has changed the model. A few results from the old one may still follow.
  virtual void change_model(const Model& /*model*/) {}

  // Called whenever no more results are ready.
  virtual void flush() {}

  // Within half a second once the process is shutting down.
  virtual void close() {}

  // Safe on any thread.
  virtual std::optional<SinkStatus> status() const { return std::nullopt; }
};

}  // namespace saccade::sink
