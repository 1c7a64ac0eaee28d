#include "track/appearance.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace saccade::track {
namespace {

// In seconds.
constexpr float memory = 2;
constexpr float time_to_mature = 0.5F;

constexpr int fewest_samples = 5;
constexpr int most_samples = 500;

// The gap between the two mean similarities, in standard deviations, over which trust grows.
constexpr float useless_separation = 1;
constexpr float clear_separation = 2.5F;

// On a scale from 0 at a stranger's mean similarity to 1 at an object's own.
constexpr float neutral_likeness = 0.4F;
constexpr float evidence_per_likeness = 25;

// A crop may be unlike its object because something hides it, or the light has changed. So a
// mismatch says far less than a match, and does not outweigh a box that is just where it should be.
constexpr float least_evidence = -4;
constexpr float most_evidence = 12;

float dot(std::span<const float> first, std::span<const float> second) {
  return std::transform_reduce(first.begin(), first.end(), second.begin(), 0.0F);
}

}  // namespace

bool is_unit_vector(std::span<const float> vector) {
  constexpr float tolerance = 0.1F;
  return std::abs(dot(vector, vector) - 1) < tolerance;
}

void Appearance::learn(std::span<const float> vector, float seconds) {
  if (!is_comparable(vector)) {
    mean_.assign(vector.size(), 0);
    seconds_ = 0;
  }
  // At a low frame rate, one crop must not replace all the others.
  const float weight = std::min(seconds, time_to_mature);
  seconds_ = std::min(seconds_ + weight, memory);
  const float share = weight / seconds_;
  std::ranges::transform(mean_, vector, mean_.begin(),
                         [&](float mean, float value) { return mean + share * (value - mean); });
  length_ = std::sqrt(dot(mean_, mean_));
}

float Appearance::similarity(std::span<const float> vector) const {
  return length_ > 0 ? dot(mean_, vector) / length_ : 0;
}

float Appearance::maturity() const {
  return std::min(seconds_ / time_to_mature, 1.0F);
}

void SimilarityScale::RunningMoments::add(float value) {
  count = std::min(count + 1, most_samples);
  const float surprise = value - mean;
  mean += surprise / static_cast<float>(count);
  variance += (surprise * (value - mean) - variance) / static_cast<float>(count);
}

void SimilarityScale::observe(std::int64_t id, const Appearance& own,
                              std::span<const float> vector) {
  if (!own.is_comparable(vector)) {
    return;
  }
  same_.add(own.similarity(vector));
  if (id != previous_id_ && previous_.is_comparable(vector)) {
    different_.add(previous_.similarity(vector));
  }
  previous_ = own;
  previous_id_ = id;
  if (different_.count >= fewest_samples) {
    // Among equal vectors, rounding alone would make a gap.
    constexpr float least_deviation = 1e-4F;
    const float deviation = std::sqrt(std::max(same_.variance + different_.variance, 0.0F));
    const float separation = (same_.mean - different_.mean) / std::max(deviation, least_deviation);
    trust_ = std::clamp((separation - useless_separation) / (clear_separation - useless_separation),
                        0.0F, 1.0F);
  }
}

float SimilarityScale::evidence(const Appearance& appearance, std::span<const float> vector) const {
  if (trust_ == 0 || !appearance.is_comparable(vector)) {
    return 0;
  }
  const float likeness =
      (appearance.similarity(vector) - different_.mean) / (same_.mean - different_.mean);
  return trust_ * appearance.maturity() *
         std::clamp(evidence_per_likeness * (likeness - neutral_likeness), least_evidence,
                    most_evidence);
}

}  // namespace saccade::track
