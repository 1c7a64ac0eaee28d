#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "compute/area_sampling.h"
#include "compute/filtered_sampling.h"
#include "compute/linear_sampling.h"
#include "support/random_picture.h"

// A network's input, worked out a pixel at a time. Each device's quicker way must give the same.
namespace saccade {

template <typename Sample>
Rgb expected_levels_of(const FrameSlot& slot, const InputFormat& format, int x, int y) {
  if (format.antialias) {
    return pillow_levels<Sample>(slot, format, x, y);
  }
  if (!slot.by_area) {
    return input_levels<Sample>(slot, format.padding, x, y);
  }
  return with_padding(slot, format.padding, x, y, [&](int column, int row) {
    return filter_pixel<Sample>(slot, Footprint(slot.across, column), Footprint(slot.down, row));
  });
}

inline Rgb expected_levels(const FrameSlot& slot, const InputFormat& format, int x, int y) {
  return slot.picture.bit_depth > 8 ? expected_levels_of<std::uint16_t>(slot, format, x, y)
                                    : expected_levels_of<std::uint8_t>(slot, format, x, y);
}

inline std::vector<float> expected_input(const FrameSlot& slot, const InputFormat& format,
                                         int block, int pitch) {
  const int columns = format.width / block;
  std::vector<float> values(format.height / block * columns * pitch);
  for (int y = 0; y < format.height; ++y) {
    for (int x = 0; x < format.width; ++x) {
      const int cell = (y / block * columns + x / block) * pitch;
      std::ranges::copy(normalize(format, expected_levels(slot, format, x, y)),
                        values.begin() + cell + (y % block * block + x % block) * 3);
    }
  }
  return values;
}

// Every packing, depth, subsampling, matrix, range and orientation, at odd sizes. Most have rows
// that are a multiple of 16 bytes apart, as a decoder's are.
inline std::vector<RandomPicture> mixed_pictures() {
  std::vector<RandomPicture> pictures;
  pictures.emplace_back(picture_form(210, 114), Packing::interleaved_chroma, 100);
  pictures.emplace_back(picture_form(1, 1), Packing::planar, 101);
  pictures.emplace_back(picture_form(601, 130), Packing::interleaved_chroma, 102);
  pictures.emplace_back(picture_form(2601, 9), Packing::planar, 103);
  std::mt19937 random(1);
  const auto side = [&] { return static_cast<int>(5 + random() % 200); };
  for (int index = 0; index < 24; ++index) {
    const int width = index % 5 == 0 ? side() : side() / 16 * 16 + 9;
    Picture form = picture_form(width, side());
    form.display_width = side();
    add_varied_picture(pictures, form, index, random);
  }
  return pictures;
}

// It begins at an odd place, and ends at the picture's edge.
inline Box inner_region(const Picture& picture) {
  const auto width = static_cast<float>(picture.display_width);
  const auto height = static_cast<float>(picture.display_height);
  return {0.1F * width, 0.3F * height, 0.8F * width, height};
}

}  // namespace saccade
