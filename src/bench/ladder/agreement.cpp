#include "bench/ladder/agreement.h"

#include <algorithm>

#include "tasks/detect/decoding.h"

namespace saccade::bench {
namespace {

constexpr float score_tolerance = 0.1F;
constexpr float least_overlap = 0.7F;
constexpr double least_share = 0.9;

bool alike(const Detection& first, const Detection& second) {
  return std::abs(first.score - second.score) <= score_tolerance &&
         tasks::suppresses({.iou = least_overlap}, first, second);
}

void match(std::span<const Detection> boxes, std::span<const Detection> others, float confidence,
           Agreement& agreement) {
  for (const Detection& box : boxes) {
    const bool matched =
        std::ranges::any_of(others, [&](const Detection& other) { return alike(box, other); });
    if (box.score >= confidence + score_tolerance) {
      ++agreement.boxes;
      agreement.matched_boxes += matched ? 1 : 0;
    }
  }
}

}  // namespace

bool Agreement::close() const {
  return static_cast<double>(matched_boxes) >= least_share * static_cast<double>(boxes);
}

Agreement compare(const KeptDetections& first, const KeptDetections& second, float confidence) {
  Agreement agreement;
  for (const auto& [frame, boxes] : first) {
    if (const auto other = second.find(frame); other != second.end()) {
      ++agreement.frames;
      agreement.identical_frames += boxes == other->second ? 1 : 0;
      match(boxes, other->second, confidence, agreement);
      match(other->second, boxes, confidence, agreement);
    }
  }
  return agreement;
}

}  // namespace saccade::bench
