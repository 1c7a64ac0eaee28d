#include "video/image/turbo_jpeg.h"

#include <turbojpeg.h>

#include <array>
#include <charconv>
#include <vector>

#include "video/libav/libav.h"

extern "C" {
#include <libavutil/imgutils.h>
}

namespace saccade::video {
namespace {

// libav's own limits, so that a false header is refused before it costs any memory.
bool is_credible_size(int width, int height, std::int64_t bytes) {
  constexpr std::int64_t most_blocks_in_a_byte = 4;
  const std::int64_t blocks = std::int64_t{(width + 7) / 8} * ((height + 7) / 8);
  return av_image_check_size(FFALIGN(width, 64), height, 0, nullptr) >= 0 &&
         blocks <= bytes * most_blocks_in_a_byte;
}

// TurboJPEG gives libjpeg's messages, but not their codes.
bool tells_of_damage(std::string_view message) {
  constexpr std::string_view corrupt = "Corrupt JPEG data: ";
  // Many webcams leave a few "extraneous bytes" before a marker of a sound picture.
  constexpr int most_spare_bytes = 16;
  if (!message.starts_with(corrupt)) {
    return message.starts_with("Premature end") || message.starts_with("Invalid JPEG file") ||
           message.starts_with("Unsupported marker");
  }
  message.remove_prefix(corrupt.size());
  int spare = 0;
  std::from_chars(message.data(), message.data() + message.size(), spare);
  return spare == 0 || spare > most_spare_bytes;
}

}  // namespace

TurboJpeg::TurboJpeg(std::string_view bytes)
    : bytes_(bytes), handle_(allocated(tjInitDecompress()), tjDestroy) {
  int subsampling = 0;
  int colours = 0;
  if (tjDecompressHeader3(handle_.get(), reinterpret_cast<const std::uint8_t*>(bytes.data()),
                          bytes.size(), &width_, &height_, &subsampling, &colours) != 0 ||
      !is_credible_size(width_, height_, std::ssize(bytes))) {
    width_ = height_ = 0;
  }
  is_cmyk_ = colours == TJCS_CMYK || colours == TJCS_YCCK;
  is_rgb_ = colours == TJCS_RGB;
}

bool TurboJpeg::decompress_to_rgb(std::uint8_t* pixels, int pitch) && {
  return decompress(pixels, width_, pitch, height_, TJPF_RGB);
}

bool TurboJpeg::is_corrupt() && {
  if (width_ == 0) {
    return false;
  }
  // At one pixel for each block, all the data is still read.
  const int columns = (width_ + 7) / 8;
  const int rows = (height_ + 7) / 8;
  const int pitch = 4 * columns;
  std::vector<std::uint8_t> pixels(static_cast<std::size_t>(pitch) * rows);
  return !decompress(pixels.data(), columns, pitch, rows, is_cmyk_ ? TJPF_CMYK : TJPF_RGB) &&
         tells_of_damage(tjGetErrorStr2(handle_.get()));
}

bool TurboJpeg::decompress(std::uint8_t* pixels, int width, int pitch, int height, int format) {
  // Damage is only a warning to libjpeg. Smooth chroma is its default.
  constexpr int flags = TJFLAG_ACCURATEDCT | TJFLAG_STOPONWARNING | TJFLAG_LIMITSCANS;
  return tjDecompress2(handle_.get(), reinterpret_cast<const std::uint8_t*>(bytes_.data()),
                       bytes_.size(), pixels, width, pitch, height, format, flags) == 0;
}

std::string jpeg_with_standard_tables() {
  const std::unique_ptr<void, int (*)(void*)> handle(allocated(tjInitCompress()), tjDestroy);
  const std::array<std::uint8_t, 3> pixel{};
  std::string jpeg(tjBufSize(1, 1, TJSAMP_444), '\0');
  auto* data = reinterpret_cast<std::uint8_t*>(jpeg.data());
  unsigned long size = jpeg.size();
  tjCompress2(handle.get(), pixel.data(), 1, 0, 1, TJPF_RGB, &data, &size, TJSAMP_444, 50,
              TJFLAG_NOREALLOC);
  return jpeg.substr(0, size);
}

}  // namespace saccade::video
