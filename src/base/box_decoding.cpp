#include "base/box_decoding.h"

#include <algorithm>
#include <functional>

namespace saccade {

std::vector<Detection> find_detections(const OutputFormat& format, std::span<const int> class_ids,
                                       const RawOutput& output, const Placement& placement) {
  std::vector<Detection> candidates;
  for (int row = 0; row < format.rows; ++row) {
    const Verdict verdict = judge_row(format, class_ids.data(), output, placement, row);
    if (verdict.class_id >= 0) {
      candidates.push_back({decode_box(format, output, row), verdict.score, verdict.class_id});
    }
  }
  std::ranges::stable_sort(candidates, std::greater{}, &Detection::score);

  std::vector<Detection> kept;
  for (const Detection& candidate : candidates) {
    if (std::ssize(kept) == format.max_detections) {
      break;
    }
    const auto wins = [&](const Detection& better) {
      return suppresses(format, better, candidate);
    };
    if (std::ranges::none_of(kept, wins)) {
      kept.push_back(candidate);
    }
  }
  for (Detection& detection : kept) {
    detection.box = to_display(detection.box, placement);
  }
  return kept;
}

}  // namespace saccade
