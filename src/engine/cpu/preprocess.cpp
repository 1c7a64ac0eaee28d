#include "engine/cpu/preprocess.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "compute/filtered_sampling.h"

namespace saccade::engine::cpu {
namespace {

constexpr int channels = 3;

// Flattened, so that what a row's pixels share is worked out once.
template <typename Sample, bool Antialias>
[[gnu::flatten]] void write_row(const FrameSlot& slot, const InputFormat& format,
                                const graph::ImageInput& layout, int y, float* cell) {
  for (int x = 0; x < format.width; cell += layout.pitch) {
    for (int part = 0; part < layout.block; ++part, ++x) {
      const auto values = normalize(format, sample_levels<Sample, Antialias>(slot, format, x, y));
      float* pixel = cell + part * channels;
      pixel[0] = values[0];
      pixel[1] = values[1];
      pixel[2] = values[2];
    }
  }
}

template <typename Sample>
auto row_writer(const InputFormat& format) {
  return format.antialias ? write_row<Sample, true> : write_row<Sample, false>;
}

}  // namespace

void preprocess(const FrameSlot& slot, const InputFormat& format, const graph::ImageInput& layout,
                float* image) {
  const int block = layout.block;
  const std::ptrdiff_t row_length = std::ptrdiff_t{format.width / block} * layout.pitch;
  const auto write = slot.picture.bit_depth > 8 ? row_writer<std::uint16_t>(format)
                                                : row_writer<std::uint8_t>(format);
#pragma omp parallel for schedule(static, 8)
  for (int row = 0; row < format.height / block; ++row) {
    float* cells = image + row * row_length;
    if (layout.pitch > block * block * channels) {
      std::fill_n(cells, row_length, 0.0F);
    }
    for (int part = 0; part < block; ++part) {
      write(slot, format, layout, row * block + part, cells + part * block * channels);
    }
  }
}

}  // namespace saccade::engine::cpu
