#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "result/extras.h"
#include "saccade/detection.h"

// What networks find, and what the stages after them add to it.
namespace saccade::result {

enum class AttributeKind : std::uint8_t {
  label,   // The likeliest class.
  labels,  // The same, and all the classes that apply.
  text,    // A reading, in `label`.
  box,     // The best object that a detector found.
  vector,  // An embedding, which has no label or score.
};

// One second stage's answer about one object: an entry of a record's `attributes`.
struct Attribute {
  std::string classifier;
  std::string label;
  int class_id = 0;
  float score = 0;
  AttributeKind kind = AttributeKind::label;
  Box box;
  std::vector<std::pair<std::string, float>> labels;  // With their scores.
  std::vector<float> vector;

  friend bool operator==(const Attribute&, const Attribute&) = default;
};

struct Object : Detection {
  std::int64_t track = 0;  // 0 when it has none.
  bool stationary = false;
  Extra extra;
  std::vector<Attribute> attributes;
  std::optional<float> speed;     // In metres a second.
  std::vector<float> appearance;  // For the tracker: a unit vector, or empty. It is in no record.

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
  std::vector<Classification> symbols;  // A text reader's, in order, without its blanks.
  std::vector<float> values;            // A unit vector, or a probability for each class.

  friend bool operator==(const Prediction&, const Prediction&) = default;
};

}  // namespace saccade::result
