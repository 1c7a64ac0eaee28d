#include "tasks/detect/decoding.h"

#include <algorithm>
#include <functional>
#include <string>

#include "base/error.h"
#include "tasks/extra_decoding.h"
#include "tasks/segment/decoding.h"

namespace saccade::tasks {
namespace {

// They are in order, best first.
std::vector<Candidate> thin_out(const OutputFormat& format, const RawOutput& output,
                                const std::vector<Candidate>& candidates) {
  std::vector<OrientedBox> boxes;
  std::vector<Candidate> left;
  for (const Candidate& candidate : candidates) {
    const OrientedBox own = decode_oriented(format, output, candidate.index);
    bool is_suppressed = false;
    for (std::size_t better = 0; better < boxes.size() && !is_suppressed; ++better) {
      is_suppressed = candidates[better].class_id == candidate.class_id &&
                      probabilistic_iou(boxes[better], own) >= format.iou;
    }
    boxes.push_back(own);
    if (!is_suppressed) {
      left.push_back(candidate);
    }
  }
  return left;
}

result::Extra add_mask(const MaskDecoder& mask, const Placement& placement,
                       result::Extras& extras) {
  std::vector words{static_cast<std::uint32_t>(placement.frame_height),
                    static_cast<std::uint32_t>(placement.frame_width)};
  std::vector<float> patch(mask.first_column() < mask.end_column() ? mask.patch_size() : 0);
  for (int index = 0; index < std::ssize(patch); ++index) {
    patch[index] = mask.patch_value(index);
  }
  for (int column = mask.first_column(); column < mask.end_column(); ++column) {
    mask.trace(column, patch.data(), [&](std::uint32_t edge) { words.push_back(edge); });
  }
  return extras.add_mask(words);
}

}  // namespace

std::vector<float> make_thresholds(const OutputFormat& format, std::span<const int> class_ids,
                                   std::span<const float> class_thresholds) {
  std::vector<float> thresholds(threshold_count(format), INFINITY);
  for (int index = 0; index < format.classes; ++index) {
    const int id = class_ids[index];
    if (!class_thresholds.empty() && id >= std::ssize(class_thresholds)) {
      throw Error("a frame has thresholds for only " + std::to_string(class_thresholds.size()) +
                  " of its model's labels");
    }
    if (id >= 0) {
      thresholds[1 + index] = class_thresholds.empty() ? format.confidence : class_thresholds[id];
    }
  }
  thresholds[0] = std::ranges::min(thresholds);
  return thresholds;
}

result::Prediction find_objects(const OutputFormat& format, std::span<const int> class_ids,
                                const RawOutput& output, const Placement& placement,
                                std::span<const float> class_thresholds) {
  const std::vector<float> thresholds = make_thresholds(format, class_ids, class_thresholds);
  std::vector<Candidate> candidates;
  for (int index = 0; index < candidate_count(format); ++index) {
    const Verdict verdict =
        judge(format, class_ids.data(), thresholds.data(), output, placement, index);
    if (verdict.class_id >= 0) {
      candidates.push_back(
          {{decode_box(format, output, index), verdict.score, verdict.class_id}, index});
    }
  }
  std::ranges::stable_sort(candidates, std::greater{}, &Detection::score);
  if (needs_thinning(format)) {
    candidates = thin_out(format, output, candidates);
  }

  std::vector<Candidate> kept;
  for (const Candidate& candidate : candidates) {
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

  result::Prediction found;
  found.objects.reserve(kept.size());
  std::vector<float> extra(format.extra.values);
  for (const Candidate& candidate : kept) {
    for (int index = 0; index < format.extra.values; ++index) {
      extra[index] = decode_extra(format, output, candidate.index, index, placement);
    }
    result::Object& object = found.objects.emplace_back(result::Object{candidate});
    object.box = to_display(candidate.box, placement);
    object.extra = format.extra.kind == result::ExtraKind::mask
                       ? add_mask({format, output, candidate.index, object.box, placement},
                                  placement, found.extras)
                       : found.extras.add(format.extra.kind, extra);
  }
  return found;
}

}  // namespace saccade::tasks
