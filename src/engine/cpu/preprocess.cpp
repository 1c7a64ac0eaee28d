#include "engine/cpu/preprocess.h"

#include <omp.h>

#include <cstring>

#include "engine/cpu/resized_lines.h"

namespace saccade::engine::cpu {
namespace {

constexpr int channels = 3;

// Puts pixels, whose channels lie together, in their places in the input.
class ImageWriter {
 public:
  ImageWriter(const InputFormat& format, const graph::ImageInput& layout, float* image)
      : block_(layout.block),
        pitch_(layout.pitch),
        columns_(format.width / block_),
        image_(image) {}

  void write_across(int x, int y, const float* pixels, int count) const {
    if (block_ == 1 && pitch_ == channels) {
      std::copy_n(pixels, count * channels, at(x, y));
    } else if (block_ == 1) {
      write_cells<1>(x, y, pixels, count);
    } else if (block_ == 2) {
      write_cells<2>(x, y, pixels, count);
    } else {
      write_each(x, y, 1, 0, pixels, count);
    }
  }

  void write_down(int x, int y, const float* pixels, int count) const {
    write_each(x, y, 0, 1, pixels, count);
  }

  // Zeroes what the pitch has to spare, in the cells that begin at this row.
  void clear_spare(int y) const {
    if (pitch_ > block_ * block_ * channels && y % block_ == 0) {
      std::fill_n(at(0, y), columns_ * pitch_, 0.0F);
    }
  }

 private:
  float* at(int x, int y) const {
    return image_ + (y / block_ * columns_ + x / block_) * pitch_ +
           (y % block_ * block_ + x % block_) * channels;
  }

  void write_each(int x, int y, int across, int down, const float* pixels, int count) const {
    for (int index = 0; index < count; ++index) {
      std::memcpy(at(x + index * across, y + index * down), pixels + index * channels,
                  channels * sizeof(float));
    }
  }

  template <int Block>
  void write_cells(int x, int y, const float* pixels, int count) const {
    int done = std::min(x % Block == 0 ? 0 : Block - x % Block, count);
    write_each(x, y, 1, 0, pixels, done);
    const std::ptrdiff_t pitch = pitch_;
    for (float* cell = at(x + done, y); done + Block <= count; done += Block, cell += pitch) {
      std::memcpy(cell, pixels + done * channels, Block * channels * sizeof(float));
    }
    write_each(x + done, y, 1, 0, pixels + done * channels, count - done);
  }

  int block_;
  std::ptrdiff_t pitch_;
  std::ptrdiff_t columns_;
  float* image_;
};

void normalize_line(InputFormat format, Levels levels, int count, float* pixels) {
  if (std::exchange(format.blue_first, false)) {
    std::swap(levels.first, levels.third);
  }
  SACCADE_INDEPENDENT
  for (int index = 0; index < count; ++index) {
    const std::array<float, channels> values = normalize(format, levels.get(index));
    pixels[index * channels] = values[0];
    pixels[index * channels + 1] = values[1];
    pixels[index * channels + 2] = values[2];
  }
}

// The calling thread's part of `count` things.
std::pair<int, int> own_range(int count) {
  const int threads = omp_get_num_threads();
  const int thread = omp_get_thread_num();
  return {count * thread / threads, count * (thread + 1) / threads};
}

void write_padding(const Placement& placement, const InputFormat& format, int block,
                   const ImageWriter& writer) {
  const auto values = normalize(format, {format.padding, format.padding, format.padding});
  std::vector<float> pixels(format.width * channels);
  for (std::size_t index = 0; index < pixels.size(); ++index) {
    pixels[index] = values[index % channels];
  }
  const int right = placement.left + placement.width;
  const auto [first, end] = own_range(format.height / block);
  for (int y = first * block; y < end * block; ++y) {
    writer.clear_spare(y);
    if (y < placement.top || y >= placement.top + placement.height) {
      writer.write_across(0, y, pixels.data(), format.width);
    } else {
      writer.write_across(0, y, pixels.data(), placement.left);
      writer.write_across(right, y, pixels.data(), format.width - right);
    }
  }
}

// Flattened, so that each caller has all the loops for its own instructions.
template <typename Lines>
[[gnu::flatten]] void write_lines(const FrameSlot& slot, const InputFormat& format,
                                  const ImageWriter& writer, Lines& lines) {
  const LineAxes axes(slot);
  const Placement& placement = slot.placement;
  Channels<int> levels(axes.length);
  std::vector<float> pixels(axes.length * channels);
  const auto [first, end] = own_range(axes.count);
  for (int line = first; line < end; ++line) {
    lines.work_out(line, levels.view());
    normalize_line(format, levels.view(), axes.length, pixels.data());
    if (slot.picture.orientation.transpose) {
      writer.write_down(placement.left + line, placement.top, pixels.data(), axes.length);
    } else {
      writer.write_across(placement.left, placement.top + line, pixels.data(), axes.length);
    }
  }
}

#ifdef __x86_64__
// Without FMA, which would round the normalisation another way.
template <typename Lines>
[[gnu::target("avx2"), gnu::flatten]] void write_lines_with_avx2(const FrameSlot& slot,
                                                                 const InputFormat& format,
                                                                 const ImageWriter& writer,
                                                                 Lines& lines) {
  write_lines(slot, format, writer, lines);
}
#endif

template <typename Lines>
void write_picture(const FrameSlot& slot, const InputFormat& format, const ImageWriter& writer) {
  Lines lines(slot, format);
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) {
    write_lines_with_avx2(slot, format, writer, lines);
    return;
  }
#endif
  write_lines(slot, format, writer, lines);
}

template <typename Sample>
auto picture_writer(const FrameSlot& slot, const InputFormat& format) {
  if (format.antialias) {
    return write_picture<PixelLines<Sample, Reach>>;
  }
  if (!slot.by_area) {
    return write_picture<LinearLines<Sample>>;
  }
  return has_dense_rows(slot.picture) ? write_picture<AreaLines<Sample>>
                                      : write_picture<PixelLines<Sample, Footprint>>;
}

}  // namespace

void preprocess(const FrameSlot& slot, const InputFormat& format, const graph::ImageInput& layout,
                float* image) {
  const ImageWriter writer(format, layout, image);
  const auto write = slot.picture.bit_depth > 8 ? picture_writer<std::uint16_t>(slot, format)
                                                : picture_writer<std::uint8_t>(slot, format);
#pragma omp parallel
  {
    write_padding(slot.placement, format, layout.block, writer);
#pragma omp barrier
    if (!slot.empty()) {
      write(slot, format, writer);
    }
  }
}

}  // namespace saccade::engine::cpu
