#pragma once

#include <span>
#include <string>

#include "result/bgra_view.h"
#include "saccade/detection.h"

namespace saccade::tasks {

using Colour = unsigned;  // 0xRRGGBB.

struct Position {
  float x = 0;
  float y = 0;
};

// Draws on an image of a frame, of any size. Positions are in pixels of the frame as displayed, and
// lines and letters grow with the image.
class Canvas {
 public:
  Canvas(const BgraView& image, int frame_width, int frame_height);

  Position at_fractions(double across, double down) const;

  void rectangle(const Box& box, Colour colour);
  void outline(std::span<const Position> corners, Colour colour);  // Closed from three corners on.
  void dot(Position position, Colour colour);
  // Lets the picture show through. The boxes are thin, such as a mask's columns.
  void tint(std::span<const Box> strips, Colour colour);

  // Black text on that colour: above the box where there is room and otherwise below it, and never
  // off the image. The font has only ASCII.
  void caption(const Box& box, const std::string& text, Colour colour);

 private:
  BgraView image_;
  int frame_width_;
  int frame_height_;
};

}  // namespace saccade::tasks
