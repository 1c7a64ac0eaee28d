#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "base/timing/recorder.h"

namespace saccade::bench {

constexpr std::size_t palette_size = 11;

// Colours repeat past the palette's size. Each shows on a light and on a dark ground.
std::string_view series_colour(std::size_t index);
std::string_view stage_colour(Stage stage);

struct LegendEntry {
  std::string label;
  std::string_view colour;
};

// An SVG picture that stands alone. Each x is a percentage of its width and each y is in pixels, so
// that on a narrow screen the shapes shrink and the letters do not.
class Canvas {
 public:
  static constexpr double left = 2;
  static constexpr double right = 98;

  enum class Ink { strong, faint };
  enum class Anchor { start, middle, end };

  struct Point {
    double x = 0;
    double y = 0;
  };

  // A tip is shown when the pointer rests on the shape.
  void box(Point corner, double width, double height, std::string_view colour,
           std::string_view tip);
  void dot(Point centre, double radius, std::string_view colour, std::string_view tip);
  void line(Point from, Point to, std::string_view colour);
  void rule(Point from, Point to, Ink ink = Ink::faint);
  void text(Point baseline, std::string_view words, Ink ink, Anchor anchor = Anchor::start);

  // Returns the y below it.
  double legend(double top, std::span<const LegendEntry> entries);

  std::string finish(std::string_view title, double height) const;

 private:
  std::string shapes_;
};

// 1, 2 or 5 times a power of ten, which divides the range into at most five parts.
double tick_step(double range);

}  // namespace saccade::bench
