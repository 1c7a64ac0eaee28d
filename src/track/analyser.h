#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "track/events.h"
#include "track/options.h"
#include "track/serials.h"

namespace saccade::track {

struct Observation {
  double pts = 0;
  std::optional<WallTime> time;  // For a camera, and a recording whose time is known.
  int width = 0;
  int height = 0;
  // These two change when the model does.
  std::span<const std::string> labels;
  float confidence = 0;  // The lowest score that is reported.
  // For each label, a lowest score that replaces `confidence` and is no lower. May be empty.
  std::span<const float> class_thresholds;
  // Whether active hours go by `time`. One from a file's metadata may be wrong.
  bool keeps_hours = true;
  // With this, objects come with their tracks, which are kept. A weak one says only that its track
  // was seen, whatever its box and its score.
  const SavedTracks* saved = nullptr;
  Box region{0, 0, 1, 1};  // That is analysed, in fractions. Objects come and go by its edges.
};

// What is left of the rules that an edit has changed or removed.
struct RetiredRules {
  std::vector<Event> exits;
  std::vector<RuleCounts> counts;
};

// One source's tracker and rules. Cheap to make, since each still picture is a source. Its events
// include the muted ones.
class Analyser {
 public:
  virtual ~Analyser() = default;

  // Takes the analysed frames in order, each with its objects, best first and with the weak ones.
  // Leaves only those to report, which are neither weak nor ignored, and gives them their tracks.
  virtual std::vector<Event> update(const Observation& observation,
                                    std::vector<result::Object>& objects) = 0;

  // Whether the last frame showed only what is stationary, and nothing is missing from it. With no
  // tracker, whether it showed nothing.
  virtual bool is_quiet() const = 0;

  // Whether update() would leave it quiet, with no event and no track ended. It changes nothing.
  virtual bool would_stay_quiet(const Observation& observation,
                                std::vector<result::Object> objects) const = 0;

  // The camera has dropped out. Moving objects' tracks end, and stationary ones wait for it.
  virtual std::vector<Event> interrupt() = 0;

  // Ends every track, because the source has ended. Updates may follow.
  virtual std::vector<Event> end_tracks() = 0;

  // What the last of those three calls did.
  virtual const Serials& serials() const = 0;

  // Tracks go on, and so do the visits and counts of each zone and line that is as it was.
  virtual RetiredRules set_rules(const RuleOptions& rules) = 0;

  virtual std::vector<RuleCounts> counts() const = 0;
};

std::unique_ptr<Analyser> make_analyser(const TrackerOptions& tracker, const RuleOptions& rules);

// Throws UsageError when a rule needs the tracker and it is off, or names a class that the model
// lacks. The message starts with the rule.
void check_rules(const RuleOptions& rules, const TrackerOptions& tracker,
                 std::span<const std::string> labels);

}  // namespace saccade::track
