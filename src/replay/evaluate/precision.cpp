#include "replay/evaluate/precision.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tasks/detect/decoding.h"

namespace saccade::replay {
namespace {

constexpr int thresholds = 10;
constexpr int recall_steps = 100;
constexpr std::size_t most_found = 100;
constexpr std::size_t most_poses = 20;
constexpr double tiny = std::numeric_limits<double>::epsilon();

// From 0.5 to 0.95. Whole pixels often overlap by just so much, so it rounds as NumPy does.
double least_overlap(int threshold) {
  return threshold == thresholds - 1 ? 0.95 : 0.5 + threshold * ((0.95 - 0.5) / (thresholds - 1));
}

bool has_size(double area, std::size_t size) {
  constexpr std::array<double, Tally::sizes> least{0, 0, 32 * 32, 96 * 96};
  constexpr std::array<double, Tally::sizes> most{1e10, 32 * 32, 96 * 96, 1e10};
  return area >= least[size] && area <= most[size];
}

double area_of(const Box& box) {
  return std::max(0.0, 1.0 * box.right - box.left) * std::max(0.0, 1.0 * box.bottom - box.top);
}

double area_found(Measure measure, const result::Object& found, const result::Extras& extras) {
  return measure == Measure::boxes   ? area_of(found.box)
         : measure == Measure::masks ? mask_area(extras.mask(found.extra))
                                     : area_of(hull_of(extras[found.extra], 3));
}

bool has_a_keypoint(const LabelledObject& object) {
  for (std::size_t index = 2; index < object.keypoints.size(); index += 3) {
    if (object.keypoints[index] > 0) {
      return true;
    }
  }
  return false;
}

// Object keypoint similarity. Without a labelled point, it is how near all are to the box.
double similarity(std::span<const float> points, const LabelledObject& object,
                  std::span<const double> sigmas) {
  const auto outside = [](double value, double from, double to) {
    return std::max({0.0, from - (to - from) - value, value - to - (to - from)});
  };
  const bool is_labelled = has_a_keypoint(object);
  double sum = 0;
  int count = 0;
  for (std::size_t at = 0; at < points.size(); at += 3) {
    if (is_labelled && object.keypoints[at + 2] <= 0) {
      continue;
    }
    const double across = is_labelled ? points[at] - object.keypoints[at]
                                      : outside(points[at], object.box.left, object.box.right);
    const double down = is_labelled ? points[at + 1] - object.keypoints[at + 1]
                                    : outside(points[at + 1], object.box.top, object.box.bottom);
    const double variance = 4 * sigmas[at / 3] * sigmas[at / 3] * (object.area + tiny);
    sum += std::exp(-(across * across + down * down) / variance / 2);
    ++count;
  }
  return sum / count;
}

// A row for each labelled object, and a column for each of the areas that were found.
std::vector<double> overlaps_of(Measure measure, const Comparison& comparison,
                                std::span<const double> areas) {
  std::vector<double> overlaps;
  const bool by_mask = measure == Measure::masks;
  for (const LabelledObject* object : comparison.labelled) {
    const Mask drawn = by_mask && object->mask.empty()
                           ? mask_of_polygons(comparison.width, comparison.height, object->polygons)
                           : Mask();
    const Mask& mask = drawn.empty() ? object->mask : drawn;
    const double area = by_mask ? mask_area(mask) : area_of(object->box);
    for (std::size_t index = 0; index < areas.size(); ++index) {
      const result::Object& found = *comparison.found[index];
      if (measure == Measure::keypoints) {
        overlaps.push_back(
            similarity((*comparison.extras)[found.extra], *object, comparison.keypoint_sigmas));
        continue;
      }
      const double shared = by_mask ? shared_area(comparison.extras->mask(found.extra), mask)
                                    : area_of(tasks::intersection(found.box, object->box));
      const double whole = areas[index] + (object->is_crowd ? 0 : area - shared);
      overlaps.push_back(shared > 0 ? shared / whole : 0);
    }
  }
  return overlaps;
}

struct Candidate {
  const double* overlaps = nullptr;
  bool counts = false;
  bool is_crowd = false;
  bool is_taken = false;
};

// One that counts beats any that does not. Null when none overlaps enough.
Candidate* best_match(std::vector<Candidate>& candidates, std::size_t found, double least) {
  Candidate* best = nullptr;
  for (Candidate& candidate : candidates) {
    if ((!candidate.is_taken || candidate.is_crowd) && candidate.overlaps[found] >= least &&
        (best == nullptr || std::pair(candidate.counts, candidate.overlaps[found]) >=
                                std::pair(best->counts, best->overlaps[found]))) {
      best = &candidate;
    }
  }
  return best;
}

}  // namespace

Figures mean_of(std::span<const Figures> classes) {
  Figures mean;
  for (std::size_t index = 0; index < mean.size(); ++index) {
    double sum = 0;
    int count = 0;
    for (const Figures& figures : classes) {
      sum += figures[index].value_or(0);
      count += figures[index] ? 1 : 0;
    }
    if (count > 0) {
      mean[index] = sum / count;
    }
  }
  return mean;
}

void Tally::add(const Comparison& comparison) {
  const bool is_pose = measure_ == Measure::keypoints;
  const std::size_t count = std::min(comparison.found.size(), is_pose ? most_poses : most_found);
  std::vector<double> areas;
  for (const result::Object* found : comparison.found.first(count)) {
    areas.push_back(area_found(measure_, *found, *comparison.extras));
    outcomes_.push_back({found->score, static_cast<std::uint32_t>(comparison.picture)});
  }
  const std::span<Outcome> outcomes = std::span(outcomes_).last(count);
  const std::vector<double> overlaps =
      count > 0 ? overlaps_of(measure_, comparison, areas) : std::vector<double>();
  std::vector<Candidate> candidates;
  for (std::size_t size = 0; size < sizes; ++size) {
    candidates.clear();
    for (const LabelledObject* object : comparison.labelled) {
      const bool counts = !object->is_crowd && has_size(object->area, size) &&
                          (!is_pose || has_a_keypoint(*object));
      candidates.push_back({overlaps.data() + candidates.size() * count, counts, object->is_crowd});
      objects_[size] += counts ? 1 : 0;
    }
    for (int threshold = 0; threshold < thresholds; ++threshold) {
      for (Candidate& candidate : candidates) {
        candidate.is_taken = false;
      }
      for (std::size_t index = 0; index < count; ++index) {
        if (Candidate* match = best_match(candidates, index, least_overlap(threshold))) {
          match->is_taken = true;
          outcomes[index].hits[size] |= match->counts ? 1 << threshold : 0;
        } else if (has_size(areas[index], size)) {
          outcomes[index].misses[size] |= 1 << threshold;
        }
      }
    }
  }
}

// At each step of recall, it takes the best precision with which that much or more is reached.
Tally::Curve Tally::curve(std::size_t size, int threshold) const {
  std::vector<double> precisions;  // At each hit.
  double reported = 0;
  for (const Outcome& outcome : outcomes_) {
    reported += ((outcome.hits[size] | outcome.misses[size]) >> threshold) & 1;
    if (((outcome.hits[size] >> threshold) & 1) != 0) {
      precisions.push_back(static_cast<double>(precisions.size() + 1) / reported);
    }
  }
  const auto recall = [&](std::size_t hits) {
    return static_cast<double>(hits) / static_cast<double>(objects_[size]);
  };
  double best = 0;
  double sum = 0;
  std::size_t hits = precisions.size();
  for (int step = recall_steps; step >= 0; --step) {
    for (; hits > 0 && recall(hits) >= step * (1.0 / recall_steps); --hits) {
      best = std::max(best, precisions[hits - 1]);
    }
    sum += best;
  }
  return {sum / (recall_steps + 1), recall(precisions.size())};
}

Figures Tally::figures() {
  std::ranges::stable_sort(outcomes_, {}, [](const Outcome& outcome) {
    return std::pair(-outcome.score, outcome.picture);
  });
  const auto mean = [&](std::size_t size, double Curve::* figure) -> std::optional<double> {
    // COCO labels no keypoints on small people.
    if (objects_[size] == 0 || (measure_ == Measure::keypoints && size == 1)) {
      return std::nullopt;
    }
    double sum = 0;
    for (int threshold = 0; threshold < thresholds; ++threshold) {
      sum += curve(size, threshold).*figure;
    }
    return 100 * sum / thresholds;
  };
  if (objects() == 0) {
    return {};
  }
  return {mean(0, &Curve::precision), 100 * curve(0, 0).precision, 100 * curve(0, 5).precision,
          mean(1, &Curve::precision), mean(2, &Curve::precision),  mean(3, &Curve::precision),
          mean(0, &Curve::recall)};
}

}  // namespace saccade::replay
