#include "sink/evidence_drawing.h"

#include <opencv2/imgproc.hpp>

#include <algorithm>
#include <string>
#include <vector>

namespace saccade::sink {
namespace {

constexpr int font = cv::FONT_HERSHEY_SIMPLEX;
constexpr unsigned rule_colour = 0xffb300;
constexpr unsigned box_colour = 0x3ddc84;

cv::Scalar colour(unsigned rgb) {
  return cv::Scalar(rgb & 0xff, rgb >> 8 & 0xff, rgb >> 16, 0xff);
}

int line_weight(const cv::Mat& image) {
  return std::max(2, std::max(image.cols, image.rows) / 500);
}

cv::Point place(const cv::Mat& image, double x, double y) {
  return {cvRound(x * image.cols), cvRound(y * image.rows)};
}

void draw_outline(cv::Mat& image, const std::vector<track::Point>& points) {
  std::vector<cv::Point> corners;
  corners.reserve(points.size());
  for (const track::Point& point : points) {
    corners.push_back(place(image, point.x, point.y));
  }
  cv::polylines(image, corners, points.size() > 2, colour(rule_colour), line_weight(image),
                cv::LINE_AA);
}

void draw_rule(cv::Mat& image, const std::string& name, const track::RuleOptions& rules) {
  for (const track::ZoneOptions& zone : rules.zones) {
    if (zone.name == name) {
      draw_outline(image, zone.points);
    }
  }
  for (const track::LineOptions& line : rules.lines) {
    if (line.name == name) {
      draw_outline(image, {line.from, line.to});
    }
  }
}

// The font has only ASCII, so other names are left to the record.
std::string caption(const track::Event& event) {
  std::string action = event.kind == track::EventKind::dwell ? "dwells in " : "enters ";
  if (event.kind == track::EventKind::cross) {
    action = event.direction == track::Direction::in ? "in over " : "out over ";
  }
  const auto legible = [](const std::string& name, const char* otherwise) {
    const auto in_font = [](char letter) { return letter >= ' ' && letter <= '~'; };
    return std::all_of(name.begin(), name.end(), in_font) ? name : otherwise;
  };
  return legible(event.label, "track") + " " + std::to_string(event.track) + " " + action +
         legible(event.rule, event.kind == track::EventKind::cross ? "the line" : "the zone");
}

// Clear of the box where there is room above or below it, and never off the picture's side.
void draw_caption(cv::Mat& image, const cv::Rect& box, const std::string& text) {
  const double scale = std::max(0.35, std::max(image.cols, image.rows) / 2000.0);
  const int margin = cvRound(scale * 8);
  int descent = 0;
  const cv::Size letters = cv::getTextSize(text, font, scale, 1, &descent);
  const cv::Size size(letters.width + 2 * margin, letters.height + descent + margin);
  const cv::Point corner(
      std::max(0, std::min(box.x, image.cols - size.width)),
      box.y >= size.height ? box.y - size.height : std::min(box.br().y, image.rows - size.height));
  cv::rectangle(image, cv::Rect(corner, size), colour(box_colour), cv::FILLED);
  cv::putText(image, text, corner + cv::Point(margin, margin + letters.height), font, scale,
              colour(0), std::max(1, cvRound(scale * 1.6)), cv::LINE_AA);
}

}  // namespace

void draw_event(video::Image& image, const Picture& picture, const track::Event& event,
                const track::RuleOptions& rules) {
  cv::Mat canvas(image.height, image.width, CV_8UC4, image.pixels.data());
  const double width = picture.display_width;
  const double height = picture.display_height;
  const cv::Rect box(place(canvas, event.box.left / width, event.box.top / height),
                     place(canvas, event.box.right / width, event.box.bottom / height));
  draw_rule(canvas, event.rule, rules);
  cv::rectangle(canvas, box, colour(box_colour), line_weight(canvas));
  draw_caption(canvas, box, caption(event));
}

}  // namespace saccade::sink
