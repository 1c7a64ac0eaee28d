#include "track/analyser.h"

namespace saccade::track {
namespace {

// PLACEHOLDER
class Filter final : public Analyser {
 public:
  Analysis update(const Observation& observation) override {
    Analysis analysis;
    for (const Detection& detection : observation.detections) {
      if (detection.score >= observation.confidence) {
        analysis.detections.push_back(detection);
        analysis.tracks.push_back(0);
      }
    }
    return analysis;
  }
  std::vector<Event> end_tracks() override { return {}; }
  std::vector<RuleCounts> counts() const override { return {}; }
};

}  // namespace

std::unique_ptr<Analyser> make_analyser(const TrackerOptions&, const RuleOptions&) {
  return std::make_unique<Filter>();
}

void check_rules(const RuleOptions&, const TrackerOptions&, std::span<const std::string>) {}

}  // namespace saccade::track
