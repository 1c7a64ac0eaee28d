#include "pipeline/sources/rate_warning.h"

#include <fmt/core.h>

#include <algorithm>

namespace saccade::pipeline {
namespace {

// Below this, people who walk change ids or pass unseen.
constexpr double rate_for_walking = 5;
constexpr double usual_keyframe_rate = 0.5;

struct Need {
  std::string rule;
  double rate = 0;
};

Need greatest_need(const result::RuleOptions& rules) {
  if (!rules.lines.empty()) {
    return {"line " + rules.lines.front().name, rate_for_walking};
  }
  Need need;
  for (const result::ZoneOptions& zone : rules.zones) {
    // A zone with a dwell is for those who stay, and a few frames in that time will find them.
    constexpr double frames_in_a_dwell = 5;
    const double rate = zone.dwell > 0 ? std::min(frames_in_a_dwell / zone.dwell, rate_for_walking)
                                       : rate_for_walking;
    if (rate > need.rate) {
      need = {"zone " + zone.name, rate};
    }
  }
  return need;
}

}  // namespace

std::optional<std::string> rate_warning(const SourceOptions& source) {
  const Need need = greatest_need(source.rules);
  constexpr std::string_view outcome = "objects will be missed or counted twice";
  if (source.fps > 0 && source.fps < need.rate) {
    return fmt::format("fps {:g} is too low for {}: {}; set fps to {:g} or more", source.fps,
                       need.rule, outcome, need.rate);
  }
  if (source.camera.keyframes_only && usual_keyframe_rate < need.rate) {
    return fmt::format(
        "keyframes_only gives most video a rate that is too low for {}: {}; set fps to {:g} or "
        "more instead",
        need.rule, outcome, need.rate);
  }
  return std::nullopt;
}

}  // namespace saccade::pipeline
