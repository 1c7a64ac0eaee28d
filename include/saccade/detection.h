#pragma once

namespace saccade {

struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;

  friend bool operator==(const Box&, const Box&) = default;
};

struct Detection {
  Box box;  // In pixels of the picture as displayed.
  float score = 0;
  int class_id = 0;  // An index into the model's labels.

  friend bool operator==(const Detection&, const Detection&) = default;
};

}  // namespace saccade
