#include "tasks/canvas.h"

#include <opencv2/imgproc.hpp>

#include <algorithm>
#include <vector>

namespace saccade::tasks {
namespace {

constexpr int font = cv::FONT_HERSHEY_SIMPLEX;

cv::Scalar bgra(Colour rgb) {
  return cv::Scalar(rgb & 0xff, rgb >> 8 & 0xff, rgb >> 16, 0xff);
}

cv::Mat matrix_of(const BgraView& image) {
  return {image.height, image.width, CV_8UC4, image.data, image.pitch};
}

int line_weight(const BgraView& image) {
  return std::max(2, std::max(image.width, image.height) / 640);
}

cv::Point pixel_of(Position position, const BgraView& image, int frame_width, int frame_height) {
  return {cvRound(static_cast<double>(position.x) * image.width / frame_width),
          cvRound(static_cast<double>(position.y) * image.height / frame_height)};
}

cv::Rect pixels_of(const Box& box, const BgraView& image, int frame_width, int frame_height) {
  return {pixel_of({box.left, box.top}, image, frame_width, frame_height),
          pixel_of({box.right, box.bottom}, image, frame_width, frame_height)};
}

}  // namespace

Canvas::Canvas(const BgraView& image, int frame_width, int frame_height)
    : image_(image), frame_width_(frame_width), frame_height_(frame_height) {}

Position Canvas::at_fractions(double across, double down) const {
  return {static_cast<float>(across * frame_width_), static_cast<float>(down * frame_height_)};
}

void Canvas::rectangle(const Box& box, Colour colour) {
  cv::rectangle(matrix_of(image_), pixels_of(box, image_, frame_width_, frame_height_),
                bgra(colour), line_weight(image_));
}

void Canvas::outline(std::span<const Position> corners, Colour colour) {
  std::vector<cv::Point> pixels;
  pixels.reserve(corners.size());
  for (const Position corner : corners) {
    pixels.push_back(pixel_of(corner, image_, frame_width_, frame_height_));
  }
  cv::polylines(matrix_of(image_), pixels, corners.size() > 2, bgra(colour), line_weight(image_),
                cv::LINE_AA);
}

void Canvas::dot(Position position, Colour colour) {
  cv::circle(matrix_of(image_), pixel_of(position, image_, frame_width_, frame_height_),
             line_weight(image_) + 1, bgra(colour), cv::FILLED, cv::LINE_AA);
}

void Canvas::tint(std::span<const Box> strips, Colour colour) {
  const cv::Scalar paint = bgra(colour);
  const cv::Rect whole(0, 0, image_.width, image_.height);
  cv::Mat pixels = matrix_of(image_);
  for (const Box& strip : strips) {
    const cv::Rect area = pixels_of(strip, image_, frame_width_, frame_height_) & whole;
    for (int y = area.y; y < area.br().y; ++y) {
      for (int x = area.x; x < area.br().x; ++x) {
        auto& pixel = pixels.at<cv::Vec4b>(y, x);
        for (int channel = 0; channel < 3; ++channel) {
          pixel[channel] = (5 * pixel[channel] + 3 * static_cast<int>(paint[channel])) / 8;
        }
      }
    }
  }
}

void Canvas::caption(const Box& box, const std::string& text, Colour colour) {
  const cv::Rect beside = pixels_of(box, image_, frame_width_, frame_height_);
  const double scale = std::max(0.4, std::max(image_.width, image_.height) / 2200.0);
  const int weight = std::max(1, cvRound(scale * 1.6));
  const int margin = cvRound(scale * 6);
  int descent = 0;
  const cv::Size letters = cv::getTextSize(text, font, scale, weight, &descent);
  const cv::Size size(letters.width + 2 * margin, letters.height + descent + margin);
  const cv::Point corner(std::max(0, std::min(beside.x, image_.width - size.width)),
                         beside.y >= size.height
                             ? beside.y - size.height
                             : std::min(beside.br().y, image_.height - size.height));
  const cv::Mat pixels = matrix_of(image_);
  cv::rectangle(pixels, cv::Rect(corner, size), bgra(colour), cv::FILLED);
  cv::putText(pixels, text, corner + cv::Point(margin, margin + letters.height), font, scale,
              bgra(0), weight, cv::LINE_AA);
}

}  // namespace saccade::tasks
