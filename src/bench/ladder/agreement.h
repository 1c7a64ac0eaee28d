#pragma once

#include <cstdint>

#include "bench/trial.h"

namespace saccade::bench {

// Two trials' detections, on the frames that both kept.
struct Agreement {
  std::int64_t frames = 0;
  std::int64_t identical_frames = 0;
  // Of both trials. Those that score so little that a small change would drop them are left out.
  std::int64_t boxes = 0;
  std::int64_t matched_boxes = 0;  // With one of the same class, and nearly its place and score.

  bool identical() const { return identical_frames == frames; }
  bool close() const;
};

// `confidence` is the lowest score that either reports.
Agreement compare(const KeptDetections& first, const KeptDetections& second, float confidence);

}  // namespace saccade::bench
