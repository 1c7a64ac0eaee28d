#include "video/image/snapshot.h"

#include <fmt/core.h>
#include <turbojpeg.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "video/image/card_shrinker.h"
#include "video/mp4/renderer.h"

namespace saccade::video {
namespace {

constexpr std::size_t pixel_bytes = 4;

Image blank_image(const Picture& picture, int longest_side) {
  const int longer = std::max(picture.display_width, picture.display_height);
  const double scale = std::min(1.0, static_cast<double>(longest_side) / longer);
  const auto scaled = [&](int side) {
    return std::max(1, static_cast<int>(std::lround(side * scale)));
  };
  Image image{scaled(picture.display_width), scaled(picture.display_height)};
  image.pixels.resize(pixel_bytes * image.width * image.height);
  return image;
}

void copy_rows(const AVFrame& from, Image& to) {
  const std::size_t row_bytes = pixel_bytes * to.width;
  for (std::ptrdiff_t row = 0; row < to.height; ++row) {
    std::copy_n(from.data[0] + row * from.linesize[0], row_bytes, &to.pixels[row * row_bytes]);
  }
}

}  // namespace

#if !SACCADE_WITH_CUDA
std::unique_ptr<CardShrinker> make_card_shrinker(int /*device_index*/) {
  throw Error("this build has no CUDA support");
}
#endif

Snapshotter::Snapshotter() : renderer_(std::make_unique<Renderer>()) {}

Snapshotter::~Snapshotter() = default;

Image Snapshotter::take(const Frame& frame, int longest_side, std::optional<int> device) {
  if (!frame.buffer) {
    throw Error("the frame's pixels were not kept");
  }
  Image image = blank_image(frame.picture, longest_side);
  if (frame.buffer->memory != Memory::device) {
    copy_rows(renderer_->render(frame.picture, image.width, image.height), image);
    return image;
  }
  if (!device) {
    throw Error("the frame is on a card, but its source has none");
  }
  std::unique_ptr<CardShrinker>& card = cards_[*device];
  if (!card) {
    card = make_card_shrinker(*device);
  }
  card->shrink(frame, image);
  return image;
}

std::string encode_jpeg(const Image& image, int quality) {
  const std::unique_ptr<void, decltype(&tjDestroy)> encoder(allocated(tjInitCompress()), tjDestroy);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  const int status = tjCompress2(encoder.get(), image.pixels.data(), image.width, 0, image.height,
                                 TJPF_BGRX, &bytes, &size, TJSAMP_420, quality, 0);
  const std::unique_ptr<unsigned char, decltype(&tjFree)> owner(bytes, tjFree);
  if (status != 0) {
    throw Error(fmt::format("cannot encode a JPEG: {}", tjGetErrorStr2(encoder.get())));
  }
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace saccade::video
