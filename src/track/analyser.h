#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "track/event.h"
#include "track/options.h"

namespace saccade::track {

struct Observation {
  double pts = 0;
  std::optional<WallTime> time;  // For a camera.
  int width = 0;
  int height = 0;
  // These two change when the model does.
  std::span<const std::string> labels;
  float confidence = 0;  // The lowest score that is reported.
  // Best first, with the weak ones.
  std::span<const Detection> detections;
  // For each label, a lowest score that replaces `confidence` and is no lower. May be empty.
  std::span<const float> least_scores;
};

struct Analysis {
  std::vector<Detection> detections;  // To report, best first: neither weak nor ignored.
  std::vector<std::int64_t> tracks;   // For each of those, its track's id, or 0.
  std::vector<Event> events;
};

// One source's tracker and rules. Cheap to make, since each still picture is a source.
class Analyser {
 public:
  virtual ~Analyser() = default;

  // Takes the analysed frames in order.
  virtual Analysis update(const Observation& observation) = 0;

  // Ends every track, because the source has ended or is lost. Updates may follow.
  virtual std::vector<Event> end_tracks() = 0;

  // The tracks that the last of those two calls ended, with 0 for one that never had an id.
  virtual std::span<const std::int64_t> ended() const = 0;

  virtual std::vector<RuleCounts> counts() const = 0;
};

std::unique_ptr<Analyser> make_analyser(const TrackerOptions& tracker, const RuleOptions& rules);

// Throws UsageError when a rule needs the tracker and it is off, or names a class that the model
// lacks. The message starts with the rule.
void check_rules(const RuleOptions& rules, const TrackerOptions& tracker,
                 std::span<const std::string> labels);

}  // namespace saccade::track
