#pragma once

#include <cmath>

#include "base/operations.h"
#include "saccade/detection.h"

namespace saccade {

// How a picture of any shape goes into a network's input. With `middle`, only as much of it does as
// has the input's shape.
enum class Fit { top_left, centred, stretch, middle };

// The pixels of the input that a picture is resized to. Pixels go in and boxes come back through
// this one rectangle, so rounding its size cannot shift a box.
struct Placement {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
  int display_width = 0;
  int display_height = 0;
};

Placement place(Fit fit, int display_width, int display_height, int input_width, int input_height);

SACCADE_HOST_DEVICE inline float to_display(float position, int start, int length,
                                            int display_length) {
  const auto limit = static_cast<float>(display_length);
  const float scaled = (position - static_cast<float>(start)) / static_cast<float>(length) * limit;
  return scaled > 0 ? fminf(scaled, limit) : 0.0F;
}

// From pixels of the input to pixels of the picture as displayed, clipped to the picture.
SACCADE_HOST_DEVICE inline Box to_display(const Box& box, const Placement& placement) {
  return {to_display(box.left, placement.left, placement.width, placement.display_width),
          to_display(box.top, placement.top, placement.height, placement.display_height),
          to_display(box.right, placement.left, placement.width, placement.display_width),
          to_display(box.bottom, placement.top, placement.height, placement.display_height)};
}

}  // namespace saccade
