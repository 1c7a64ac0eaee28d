#pragma once

#include <cmath>

#include "compute/operations.h"
#include "saccade/detection.h"

namespace saccade {

// How a picture of any shape goes into a network's input. With `middle`, only as much of it does as
// has the input's shape. With `full_height` it lies at the left, and is squeezed if it is too wide.
enum class Fit { top_left, centred, stretch, middle, full_height };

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
  // Where the picture lies in its frame, when it is a region of one.
  float origin_x = 0;
  float origin_y = 0;
  int frame_width = display_width;
  int frame_height = display_height;
};

Placement place(Fit fit, int display_width, int display_height, int input_width, int input_height);

// One axis of a placement.
struct PlacedAxis {
  float start = 0;  // These two are in pixels of the input,
  float length = 0;
  float origin = 0;  // and these in pixels of the frame as displayed.
  float shown = 0;

  SACCADE_HOST_DEVICE PlacedAxis(int first, int count, float corner, int displayed, float share)
      : start(static_cast<float>(first)),
        length(static_cast<float>(count)),
        origin(corner +
               (static_cast<float>(displayed) - static_cast<float>(displayed) * share) / 2),
        shown(static_cast<float>(displayed) * share) {}

  SACCADE_HOST_DEVICE float to_frame(float position) const { return origin + offset(position); }

  // The same, clipped to what is shown.
  SACCADE_HOST_DEVICE float to_display(float position) const {
    const float along = offset(position);
    return origin + (along > 0 ? fminf(along, shown) : 0.0F);
  }

 private:
  SACCADE_HOST_DEVICE float offset(float position) const {
    return (position - start) / length * shown;
  }
};

SACCADE_HOST_DEVICE inline PlacedAxis x_axis(const Placement& at) {
  return {at.left, at.width, at.origin_x, at.display_width, at.shown_across};
}

SACCADE_HOST_DEVICE inline PlacedAxis y_axis(const Placement& at) {
  return {at.top, at.height, at.origin_y, at.display_height, at.shown_down};
}

// From pixels of the input to pixels of the frame as displayed, clipped to what is shown.
SACCADE_HOST_DEVICE inline Box to_display(const Box& box, const Placement& placement) {
  const PlacedAxis x = x_axis(placement);
  const PlacedAxis y = y_axis(placement);
  return {x.to_display(box.left), y.to_display(box.top), x.to_display(box.right),
          y.to_display(box.bottom)};
}

// The part of the frame that the input shows.
SACCADE_HOST_DEVICE inline Box window_of(const Placement& placement) {
  const PlacedAxis x = x_axis(placement);
  const PlacedAxis y = y_axis(placement);
  return {x.origin, y.origin, x.origin + x.shown, y.origin + y.shown};
}

}  // namespace saccade
