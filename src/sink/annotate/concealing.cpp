#include "sink/annotate/concealing.h"

#include <opencv2/imgproc.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace saccade::sink {
namespace {

// A detector's box often cuts off hair or a plate's edge. This share of it is added on each side.
constexpr double margin_share = 0.15;

// Scaling, and the source's own coarser colour, smear a pixel this far in the image.
constexpr int smear_pixels = 2;

// Along a box's longer side, whatever its size, so that a near face keeps no more than a far one.
constexpr int most_cells = 6;
constexpr int least_cell_pixels = 8;

// A cell's colour is rounded to this, so that many frames do not add up to a finer picture.
constexpr int colour_step = 16;

cv::Scalar black() {
  return {0, 0, 0, 0xff};
}

bool was_searched_for(const std::vector<std::string>& labels, const result::FrameResult& frame) {
  return std::ranges::all_of(labels, [&](const std::string& label) {
    return frame.model && std::ranges::count(frame.model->blur.labels, label) > 0;
  });
}

void black_out(cv::Mat& pixels, const result::Polygons& polygons) {
  for (const std::vector<result::Point>& polygon : polygons) {
    std::vector<cv::Point> corners;
    corners.reserve(polygon.size());
    for (const result::Point& point : polygon) {
      corners.emplace_back(cvRound(point.x * pixels.cols), cvRound(point.y * pixels.rows));
    }
    // One at a time: of several, fillPoly() leaves out what two have in common.
    cv::fillPoly(pixels, std::vector<std::vector<cv::Point>>{corners}, black());
    cv::polylines(pixels, corners, true, black(), 2 * smear_pixels + 1);
  }
}

void add_surroundings(const Box& region, const Picture& picture, result::Polygons& polygons) {
  const double left = 1.0 * region.left / picture.display_width;
  const double right = 1.0 * region.right / picture.display_width;
  const double top = 1.0 * region.top / picture.display_height;
  const double bottom = 1.0 * region.bottom / picture.display_height;
  const auto add = [&](result::Point from, result::Point to) {
    if (from.x < to.x && from.y < to.y) {
      polygons.push_back({from, {to.x, from.y}, to, {from.x, to.y}});
    }
  };
  add({0, 0}, {left, 1});
  add({right, 0}, {1, 1});
  add({0, 0}, {1, top});
  add({0, bottom}, {1, 1});
}

cv::Range with_margin(double from, double to, int frame_length, int image_length) {
  const double scale = static_cast<double>(image_length) / frame_length;
  const double margin = (to - from) * scale * margin_share + smear_pixels;
  const auto inside = [&](double pixel) {
    return static_cast<int>(std::clamp<double>(pixel, 0, image_length));
  };
  return {inside(std::floor(from * scale - margin)), inside(std::ceil(to * scale + margin))};
}

// The cells are of equal size, since a sliver at the edge would keep its detail.
void make_mosaic(const cv::Mat& area) {
  const int side = std::max(least_cell_pixels, std::max(area.cols, area.rows) / most_cells);
  const int columns = std::max(1, area.cols / side);
  const int rows = std::max(1, area.rows / side);
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) {
      cv::Mat cell =
          area(cv::Range(row * area.rows / rows, (row + 1) * area.rows / rows),
               cv::Range(column * area.cols / columns, (column + 1) * area.cols / columns));
      cv::Scalar colour = cv::mean(cell);
      for (double& channel : colour.val) {
        channel = std::round(channel / colour_step) * colour_step;
      }
      cell.setTo(colour);
    }
  }
}

}  // namespace

void conceal(const BgraView& image, const result::FrameResult& frame) {
  result::Privacy privacy = frame.source->privacy_now();
  cv::Mat pixels(image.height, image.width, CV_8UC4, image.data, image.pitch);
  if (!was_searched_for(privacy.blur, frame)) {
    pixels.setTo(black());
    return;
  }
  // Nothing is found there, so nothing could be blurred.
  if (frame.region && !privacy.blur.empty()) {
    add_surroundings(*frame.region, frame.frame.picture, privacy.hide);
  }
  // Both before and after, so that no cell takes in what is hidden, and none paints over it.
  black_out(pixels, privacy.hide);
  const Picture& picture = frame.frame.picture;
  for (const Box& box : frame.blurred) {
    const cv::Range across = with_margin(box.left, box.right, picture.display_width, image.width);
    const cv::Range down = with_margin(box.top, box.bottom, picture.display_height, image.height);
    if (across.start < across.end && down.start < down.end) {
      make_mosaic(pixels(down, across));
    }
  }
  black_out(pixels, privacy.hide);
}

}  // namespace saccade::sink
