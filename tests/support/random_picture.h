#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

#include "result/picture.h"

namespace saccade {

enum class Packing { planar, interleaved_chroma, packed };

// Seeded noise in the form that a Picture describes, with slack at the end of each row.
class RandomPicture {
 public:
  RandomPicture(const Picture& form, Packing packing, unsigned seed) : picture_(form) {
    const int sample_bytes = form.bit_depth > 8 ? 2 : 1;
    const int pitch = (form.width * 3 + 5) * sample_bytes;
    const int plane_bytes = pitch * form.height;
    for (int index = 0; index < 3; ++index) {
      int step = 1;
      offsets_[index] = index * plane_bytes;
      if (packing == Packing::packed) {
        step = 3;
        offsets_[index] = index * sample_bytes;
      } else if (packing == Packing::interleaved_chroma && index > 0) {
        step = 2;
        offsets_[index] = plane_bytes + (index - 1) * sample_bytes;
      }
      picture_.planes[index] = {nullptr, pitch, step * sample_bytes};
    }
    bytes_.resize(3 * static_cast<std::size_t>(plane_bytes));
    std::mt19937 random(seed);
    for (std::size_t offset = 0; offset < bytes_.size(); offset += sample_bytes) {
      const auto sample = static_cast<std::uint16_t>(random() % (1U << form.bit_depth));
      std::memcpy(&bytes_[offset], &sample, sample_bytes);
    }
  }

  const std::vector<std::uint8_t>& bytes() const { return bytes_; }
  Picture view() const { return view_of_copy(bytes_.data()); }

  // The picture in a copy of bytes(), which may be in device memory.
  Picture view_of_copy(const std::uint8_t* copy) const {
    Picture picture = picture_;
    for (int index = 0; index < 3; ++index) {
      picture.planes[index].data = copy + offsets_[index];
    }
    return picture;
  }

 private:
  Picture picture_;
  std::array<int, 3> offsets_{};
  std::vector<std::uint8_t> bytes_;
};

// Upright 8-bit 4:2:0 with square pixels.
inline Picture picture_form(int width, int height) {
  return {.width = width, .height = height, .display_width = width, .display_height = height};
}

// The indices from 0 to 23 go through every orientation, depth and packing.
inline void add_varied_picture(std::vector<RandomPicture>& pictures, Picture form, int index,
                               std::mt19937& random) {
  form.orientation = {(index & 1) != 0, (index & 2) != 0, (index & 4) != 0};
  form.bit_depth = std::array{8, 10, 16}[index / 8];
  form.matrix = static_cast<ColorMatrix>(random() % 4);
  form.full_range = random() % 2 == 0;
  const auto packing = static_cast<Packing>(index % 3);
  form.chroma_shift_x = packing == Packing::packed ? 0 : random() % 2;
  form.chroma_shift_y = form.chroma_shift_x * (random() % 2);
  pictures.emplace_back(form, packing, index);
}

}  // namespace saccade
