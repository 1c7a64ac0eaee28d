#pragma once

#include <string>

namespace saccade {

// One classifier's answer about one object: an entry of a record's `attributes`.
struct Trait {
  std::string classifier;
  std::string label;
  int class_id = 0;
  float score = 0;

  friend bool operator==(const Trait&, const Trait&) = default;
};

}  // namespace saccade
