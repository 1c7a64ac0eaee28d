#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "result/event.h"
#include "result/privacy.h"
#include "result/request.h"
#include "result/when_full.h"

namespace saccade::video {
class PacketFeed;
}

// A source as its results describe it, and what is reported of it apart from its frames.
namespace saccade::result {

using Tags = std::vector<std::pair<std::string, std::string>>;

// What `privacy.blur` asks of a detector. All is empty without it.
struct Blur {
  std::vector<std::string> labels;
  std::vector<bool> classes;           // For each of the model's labels, whether it is among them.
  ClassThresholds thresholds_without;  // What the engine would be asked for if none were.

  friend bool operator==(const Blur&, const Blur&) = default;
};

// A detector, and what one source reports of its boxes.
struct ModelInfo {
  std::string name;
  std::string sha256;
  std::vector<std::string> labels;
  float confidence = 0;              // The lowest score that is reported,
  ClassThresholds class_thresholds;  // unless this has one for each label.
  int max_detections = 0;            // 0 takes all that the engine gives.
  bool is_extra = false;             // Another network than the run's, so records name it.
  Blur blur;

  float least_score(int class_id) const {
    return class_thresholds.empty() ? confidence : class_thresholds[class_id];
  }

  friend bool operator==(const ModelInfo&, const ModelInfo&) = default;
};

struct Source {
  std::size_t id = 0;  // Counts the run's sources from 0. One that is restarted gets a new one.
  std::string name;
  Tags tags;
  double frame_rate = 0;  // Of the frames that are analysed, or 0.
  WhenFull when_full = WhenFull::wait;
  RuleOptions rules;
  std::optional<int> device;  // The index of the GPU that its frames are on, or go to.
  // Null for a file, unless a sink needs packets. A file is read well ahead of its results.
  std::shared_ptr<video::PacketFeed> packets;
  std::shared_ptr<const ModelInfo> model;         // The one that it started with. May be null.
  std::shared_ptr<const CurrentPrivacy> privacy;  // Null conceals nothing.

  Privacy privacy_now() const { return privacy ? privacy->get() : Privacy(); }
  bool is_private() const { return privacy && privacy->conceals_anything(); }
};

// While a copy of this lives, its result counts as in flight and holds its source back. So a sink
// may queue results without a bound of its own, and must drop them without waiting for more.
using InFlightToken = std::shared_ptr<const void>;

enum class SourceState { done, failed, stopped, waiting, connecting, running, reconnecting };

constexpr std::string_view to_string(SourceState state) {
  constexpr std::array<std::string_view, 7> names{"done",       "failed",  "stopped",     "waiting",
                                                  "connecting", "running", "reconnecting"};
  return names.at(static_cast<std::size_t>(state));
}

// A camera is `connecting`, `running` or `reconnecting`.
struct SourceChange {
  std::shared_ptr<const Source> source;
  SourceState state = SourceState::connecting;
  std::string cause;
  WallTime time;
  std::vector<Event> events;        // Exits of the tracks that end here. They come first.
  std::vector<Event> muted_events;  // As in FrameResult.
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
  InFlightToken token;
  SourceState state = SourceState::done;
  std::int64_t frames = 0;    // How many results it gave.
  std::string cause;          // Empty when done.
  std::vector<Event> events;  // These two are as in SourceChange.
  std::vector<Event> muted_events;
  std::optional<FrameCounts> counts;  // For a camera.
  std::optional<WallTime> time;       // For a camera.
  bool damaged = false;               // Some of a file's data could not be decoded.
};

}  // namespace saccade::result
