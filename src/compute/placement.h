#pragma once

#include <cmath>

#include "compute/operations.h"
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
  // The shares of the picture's width and height, around its middle, that the rectangle shows.
  float shown_across = 1;
  float shown_down = 1;
};

Placement place(Fit fit, int display_width, int display_height, int input_width, int input_height);

SACCADE_HOST_DEVICE inline float to_display(float position, int start, int length,
                                            int display_length, float shown) {
  const float limit = static_cast<float>(display_length) * shown;
  const float margin = (static_cast<float>(display_length) - limit) / 2;
  const float scaled = (position - static_cast<float>(start)) / static_cast<float>(length) * limit;
  return margin + (scaled > 0 ? fminf(scaled, limit) : 0.0F);
}

// From pixels of the input to pixels of the picture as displayed, clipped to what is shown.
SACCADE_HOST_DEVICE inline Box to_display(const Box& box, const Placement& placement) {
  return {to_display(box.left, placement.left, placement.width, placement.display_width,
                     placement.shown_across),
          to_display(box.top, placement.top, placement.height, placement.display_height,
                     placement.shown_down),
          to_display(box.right, placement.left, placement.width, placement.display_width,
                     placement.shown_across),
          to_display(box.bottom, placement.top, placement.height, placement.display_height,
                     placement.shown_down)};
}

}  // namespace saccade
