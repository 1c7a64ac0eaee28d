#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <vector>

#include "compute/pixels.h"
#include "support/random_picture.h"

namespace saccade {

// Every packing, depth, subsampling, matrix, range and orientation, at odd sizes.
inline std::vector<RandomPicture> pictures_to_shrink() {
  std::vector<RandomPicture> pictures;
  pictures.emplace_back(picture_form(1, 1), Packing::planar, 100);
  std::mt19937 random(1);
  const auto side = [&] { return static_cast<int>(5 + random() % 90); };
  for (int index = 0; index < 24; ++index) {
    Picture form = picture_form(side(), side());
    form.display_width = side();
    add_varied_picture(pictures, form, index, random);
  }
  return pictures;
}

// BGRA levels, unrounded. It spreads each stored pixel over the small ones, where the kernel
// gathers.
inline std::vector<double> exact_average(const Picture& picture, int width, int height) {
  const FrameSlot slot = make_slot(picture, {width, height});
  const auto read = picture.bit_depth > 8 ? read_pixel<std::uint16_t> : read_pixel<std::uint8_t>;
  const auto [transpose, flip_x, flip_y] = picture.orientation;
  const int columns = transpose ? picture.height : picture.width;
  const int rows = transpose ? picture.width : picture.height;
  const double across = static_cast<double>(width) / columns;
  const double down = static_cast<double>(height) / rows;
  const auto overlap = [](int upright, double scale, int small) {
    return std::min((upright + 1) * scale, small + 1.0) - std::max<double>(upright * scale, small);
  };
  std::vector<double> levels(4 * width * height);
  for (int index = 0; index < columns * rows; ++index) {
    const int column = index % columns;
    const int row = index / columns;
    const int first = flip_x ? columns - 1 - column : column;
    const int second = flip_y ? rows - 1 - row : row;
    const Rgb colour = transpose ? read(slot, second, first) : read(slot, first, second);
    const std::array channels{colour.blue, colour.green, colour.red, 255};
    for (int y = static_cast<int>(row * down); y < height && y < (row + 1) * down; ++y) {
      for (int x = static_cast<int>(column * across); x < width && x < (column + 1) * across; ++x) {
        const double share = overlap(column, across, x) * overlap(row, down, y);
        for (int channel = 0; channel < 4; ++channel) {
          levels[4 * (y * width + x) + channel] += channels[channel] * share;
        }
      }
    }
  }
  return levels;
}

// Rounding alone gives up to a half.
inline double farthest_level(const void* image, const std::vector<double>& exact) {
  double farthest = 0;
  for (std::size_t index = 0; index < exact.size(); ++index) {
    const double level = static_cast<const std::uint8_t*>(image)[index];
    farthest = std::max(farthest, std::abs(level - exact[index]));
  }
  return farthest;
}

}  // namespace saccade
