#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace saccade::video {

// A JPEG picture whose header libjpeg-turbo has read.
class TurboJpeg {
 public:
  explicit TurboJpeg(std::string_view bytes);

  // Both are 0 when it declines the header.
  int width() const { return width_; }
  int height() const { return height_; }
  bool is_cmyk() const { return is_cmyk_; }
  bool is_rgb() const { return is_rgb_; }  // Stored so, rather than as YCbCr.

  // False at the first warning. That leaves it in the middle of the picture, so it is used once.
  bool decompress_to_rgb(std::uint8_t* pixels, int pitch) &&;

  // Whether libjpeg finds data corrupt or missing, which libav's decoder often does not.
  bool is_corrupt() &&;

 private:
  bool decompress(std::uint8_t* pixels, int width, int pitch, int height, int format);

  std::string_view bytes_;
  std::unique_ptr<void, int (*)(void*)> handle_;
  int width_ = 0;
  int height_ = 0;
  bool is_cmyk_ = false;
  bool is_rgb_ = false;
};

// A tiny picture that holds the Huffman tables which the standard suggests.
std::string jpeg_with_standard_tables();

}  // namespace saccade::video
