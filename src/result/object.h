#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "saccade/detection.h"

// What networks find, and what the stages after them add to it.
namespace saccade::result {

// What a task gives each object beside its box, as a run of numbers.
enum class ExtraKind : std::uint8_t {
  none,
  keypoints,  // An x and a y in pixels, and a score, for each point.
};

// One object's part of its frame's Extras.
struct Extra {
  ExtraKind kind = ExtraKind::none;
  std::uint32_t first = 0;
  std::uint32_t count = 0;

  friend bool operator==(const Extra&, const Extra&) = default;
};

// One buffer for all the objects of a frame, so that sorting or dropping them moves none of it.
class Extras {
 public:
  Extra add(ExtraKind kind, std::span<const float> values) {
    const Extra added{kind, static_cast<std::uint32_t>(values_.size()),
                      static_cast<std::uint32_t>(values.size())};
    values_.insert(values_.end(), values.begin(), values.end());
    return added;
  }

  std::span<const float> operator[](const Extra& extra) const {
    return std::span(values_).subspan(extra.first, extra.count);
  }

  friend bool operator==(const Extras&, const Extras&) = default;

 private:
  std::vector<float> values_;
};

// One classifier's answer about one object: an entry of a record's `attributes`.
struct Attribute {
  std::string classifier;
  std::string label;
  int class_id = 0;
  float score = 0;

  friend bool operator==(const Attribute&, const Attribute&) = default;
};

struct Object : Detection {
  std::int64_t track = 0;  // 0 when it has none.
  bool stationary = false;
  Extra extra;
  std::vector<Attribute> attributes;
  std::optional<float> speed;  // In metres a second.

  friend bool operator==(const Object&, const Object&) = default;
};

// The likeliest class of a whole picture.
struct Classification {
  float score = 0;
  int class_id = 0;

  friend bool operator==(const Classification&, const Classification&) = default;
};

// A network's answer to one request.
struct Prediction {
  std::vector<Object> objects;  // Best first.
  Extras extras;
  std::optional<Classification> classification;

  friend bool operator==(const Prediction&, const Prediction&) = default;
};

}  // namespace saccade::result
