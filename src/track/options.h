#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <unordered_map>
#include <vector>

#include "result/rules.h"

namespace saccade::track {

using result::ActiveHours;
using result::Evidence;
using result::Hysteresis;
using result::LineOptions;
using result::Point;
using result::RuleOptions;
using result::WeeklySpan;
using result::ZoneOptions;

// For boxes that were tracked before: by each id, the pts at which it is last seen.
using SavedTracks = std::unordered_map<std::int64_t, double>;

// The config's `tracker` section.
struct TrackerOptions {
  bool enabled = true;
  // Boxes from this score up to `model.confidence` keep tracks alive, and are not reported.
  float weak_confidence = 0.1F;
  double keep_lost = 2;  // Seconds for which a track waits for an object that is not seen.
  // Labels that a detector confuses. A track may move between those of one group, and no others.
  std::vector<std::vector<std::string>> similar_classes{{"car", "truck", "bus"},
                                                        {"bicycle", "motorcycle"}};
  std::filesystem::path appearance;  // The ONNX file of an embedder, or empty.

  friend bool operator==(const TrackerOptions&, const TrackerOptions&) = default;
};

}  // namespace saccade::track
