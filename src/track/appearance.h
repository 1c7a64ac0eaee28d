#pragma once

#include <cstdint>
#include <span>
#include <vector>

// What an embedder's vectors add to the Tracker's judgement of which box is whose.
namespace saccade::track {

bool is_unit_vector(std::span<const float> vector);

// What one object has looked like lately: a running mean of its vectors.
class Appearance {
 public:
  void learn(std::span<const float> vector, float seconds);

  bool is_known() const { return !mean_.empty(); }
  bool is_comparable(std::span<const float> vector) const {
    return is_known() && vector.size() == mean_.size();
  }
  float similarity(std::span<const float> vector) const;  // The cosine, for a comparable one.

  // From 0 to 1. An object's first crops often show only a part of it.
  float maturity() const;

 private:
  std::vector<float> mean_;
  float length_ = 0;
  float seconds_ = 0;  // For which it has been seen, up to the length of its memory.
};

// What a cosine means depends on the embedder, the camera and the kind of object. This learns it
// from the tracks themselves: how alike an object is to itself, and how alike to the others.
class SimilarityScale {
 public:
  // Takes a crop that shows that track's object alone, before its appearance learns from it.
  void observe(std::int64_t id, const Appearance& own, std::span<const float> vector);

  // From 0, while it has not seen that the vectors tell objects apart, to 1.
  float trust() const { return trust_; }

  // The logarithm of the factor by which the vector changes the odds that its box is that object's.
  // It is 0 for an empty vector.
  float evidence(const Appearance& appearance, std::span<const float> vector) const;

 private:
  struct RunningMoments {
    void add(float value);

    int count = 0;
    float mean = 0;
    float variance = 0;
  };

  RunningMoments same_;
  RunningMoments different_;
  float trust_ = 0;
  Appearance previous_;  // Of the track that was last observed.
  std::int64_t previous_id_ = 0;
};

}  // namespace saccade::track
