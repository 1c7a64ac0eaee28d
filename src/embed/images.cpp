#include "embed/images.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <utility>
#include <vector>

#include "base/threads/cores.h"
#include "compute/linear_sampling.h"
#include "compute/tiles.h"

namespace saccade::embed {
namespace {

constexpr int longest_side = 32768;
constexpr int most_bytes_in_a_pixel = 4;  // RGB may be a view of RGBA.

void check(const Image& image) {
  if (std::min(image.width, image.height) < 1 ||
      std::max(image.width, image.height) > longest_side) {
    throw std::invalid_argument(fmt::format("expected a width and a height from 1 to {}, got {}x{}",
                                            longest_side, image.width, image.height));
  }
  if (image.data == nullptr) {
    throw std::invalid_argument("it has no data");
  }
  // A Plane keeps its strides in ints, and a place in a row is worked out in one.
  constexpr std::ptrdiff_t most = std::numeric_limits<int>::max();
  const auto exceeds = [](std::ptrdiff_t stride, std::ptrdiff_t limit) {
    return stride > limit || stride < -limit;
  };
  if (exceeds(image.row_stride, most) || exceeds(image.pixel_stride, most / image.width)) {
    throw std::invalid_argument("its rows or pixels lie too far apart; give a contiguous copy");
  }
}

// The bytes from the lowest sample of a picture's first rows to the highest.
std::span<const std::uint8_t> extent_of(const Picture& picture, int rows) {
  const auto [lowest, highest] = std::minmax(picture.planes[0].data, picture.planes[2].data);
  const std::ptrdiff_t across = std::ptrdiff_t{picture.planes[0].step} * (picture.width - 1);
  const std::ptrdiff_t down = std::ptrdiff_t{picture.planes[0].pitch} * (rows - 1);
  constexpr std::ptrdiff_t none = 0;
  return {lowest + std::min(across, none) + std::min(down, none),
          highest + std::max(across, none) + std::max(down, none) + 1};
}

std::vector<bool> rows_seen(const InferenceRequest& request, const InputFormat& input) {
  std::vector<bool> seen(request.picture.height, input.antialias);
  for (const FrameSlot& slot : make_slots(request.picture, input, request)) {
    if (slot.by_area) {
      std::fill(seen.begin() + slot.down.first, seen.begin() + slot.down.last + 1, true);
      continue;
    }
    for (int row = 0; row < slot.placement.height; ++row) {
      const Taps taps = find_taps(slot.down, row);
      seen[taps.first] = true;
      seen[taps.second] = true;
    }
  }
  return seen;
}

// One core copies at a fraction of PCIe's rate, and several lanes may be copying at once.
template <typename Copy>
void for_each_seen(const Picture& picture, const std::vector<bool>& rows, const Copy& copy) {
  constexpr int pixels_for_a_thread = 1 << 18;
  static const int most_threads = std::clamp(available_cores() / 4, 1, 4);
  const int threads =
      std::clamp(picture.width * picture.height / pixels_for_a_thread, 1, most_threads);
#pragma omp parallel for schedule(static) num_threads(threads)
  for (std::ptrdiff_t row = 0; row < picture.height; ++row) {
    if (rows[row]) {
      copy(row);
    }
  }
}

// Each row as it is, with its channels together.
void copy_packed(Picture& picture, const std::vector<bool>& rows, std::uint8_t* to) {
  const std::span<const std::uint8_t> first = extent_of(picture, 1);
  for_each_seen(picture, rows, [&](std::ptrdiff_t row) {
    std::memcpy(to + row * first.size(), first.data() + row * picture.planes[0].pitch,
                first.size());
  });
  for (Plane& plane : picture.planes) {
    plane = {to + (plane.data - first.data()), static_cast<int>(first.size()), plane.step};
  }
}

void copy_row(const std::uint8_t* from, std::ptrdiff_t step, int width, std::uint8_t* to) {
  if (step == 1) {
    std::memcpy(to, from, width);
    return;
  }
  for (int column = 0; column < width; ++column) {
    to[column] = from[column * step];
  }
}

void copy_planar(Picture& picture, const std::vector<bool>& rows, std::uint8_t* to) {
  for (Plane& plane : picture.planes) {
    for_each_seen(picture, rows, [&](std::ptrdiff_t row) {
      copy_row(plane.data + row * plane.pitch, plane.step, picture.width, to + row * picture.width);
    });
    plane = {to, picture.width, 1};
    to += std::ptrdiff_t{picture.width} * picture.height;
  }
}

}  // namespace

InferenceRequest borrow(const Image& image) {
  check(image);
  Picture picture{.width = image.width,
                  .height = image.height,
                  .display_width = image.width,
                  .display_height = image.height,
                  .chroma_shift_x = 0,
                  .chroma_shift_y = 0,
                  .matrix = ColorMatrix::rgb,
                  .full_range = true};
  for (int channel = 0; channel < 3; ++channel) {
    picture.planes[image.bgr ? 2 - channel : channel] = {
        image.data + channel * image.channel_stride, static_cast<int>(image.row_stride),
        static_cast<int>(image.pixel_stride)};
  }
  const std::span<const std::uint8_t> bytes = extent_of(picture, image.height);
  // Lanes only read a request's buffer.
  return {picture, std::make_shared<const Buffer>(
                       Buffer{const_cast<std::uint8_t*>(bytes.data()), bytes.size(),
                              image.on_gpu ? Memory::device : Memory::pageable})};
}

bool is_dense(const InferenceRequest& request) {
  return std::cmp_less_equal(
      request.buffer->size,
      std::int64_t{most_bytes_in_a_pixel} * request.picture.width * request.picture.height);
}

void stage(InferenceRequest& request, const InputFormat& input, gpu::BufferPool& pool) {
  Picture& picture = request.picture;
  const std::size_t row_bytes = extent_of(picture, 1).size();
  const bool is_packed = std::cmp_less_equal(row_bytes, most_bytes_in_a_pixel * picture.width);
  const std::size_t pitch = is_packed ? row_bytes : std::size_t{3} * picture.width;
  const std::shared_ptr<Buffer> buffer = pool.acquire(pitch * picture.height);
  (is_packed ? copy_packed : copy_planar)(picture, rows_seen(request, input), buffer->data);
  request.buffer = buffer;
}

}  // namespace saccade::embed
