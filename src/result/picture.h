#pragma once

#include <array>
#include <cstdint>

namespace saccade {

// How the three planes make a colour. With `rgb` they are red, green and blue.
enum class ColorMatrix : std::uint8_t { bt601, bt709, bt2020, rgb };

// Turns the stored picture upright: first swap the axes, then mirror the result.
struct Orientation {
  bool transpose = false;
  bool flip_x = false;
  bool flip_y = false;

  friend bool operator==(const Orientation&, const Orientation&) = default;
};

struct Plane {
  const std::uint8_t* data = nullptr;  // The first visible sample.
  int pitch = 0;                       // Bytes from one row to the next.
  int step = 1;  // Bytes from one sample to the next: 2 for NV12's chroma, 3 for packed RGB.
};

// A view of decoded pixels, in host or device memory. Kernels take it as it is.
struct Picture {
  std::array<Plane, 3> planes;  // Y, U and V. Interleaved planes point into the same rows.
  int width = 0;                // As stored, after cropping.
  int height = 0;
  int display_width = 0;  // Upright and with square pixels: the size that boxes refer to.
  int display_height = 0;
  std::uint8_t chroma_shift_x = 1;  // Planes 1 and 2 have ceil(width / 2^shift) columns.
  std::uint8_t chroma_shift_y = 1;
  // Above 8, a sample is the low bits of a 16-bit word. P010 keeps its bits high, so it says 16.
  std::uint8_t bit_depth = 8;
  ColorMatrix matrix = ColorMatrix::bt601;
  bool full_range = false;
  Orientation orientation;
};

}  // namespace saccade
