#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "video/libav/libav.h"

// Tells which pictures libvips reads, without loading it.
namespace saccade::video {

// libav has no id for a whole HEIC or AVIF file. TIFF's stands in: it too is passed on unparsed.
constexpr AVCodecID heif_codec = AV_CODEC_ID_TIFF;

// Whether these are the first bytes of a still HEIC or AVIF. Their animations are MP4 videos.
inline bool is_heif(std::string_view head) {
  constexpr std::array<std::string_view, 7> brands{"ftypheic", "ftypheix", "ftypheim", "ftypheis",
                                                   "ftypmif1", "ftypmif2", "ftypavif"};
  return head.size() >= 12 && std::ranges::count(brands, head.substr(4, 8)) > 0;
}

// The other picture formats, such as BMP and PPM, are bare pixels that FFmpeg reads as a video.
inline bool is_for_libvips(AVCodecID codec) {
  return codec == AV_CODEC_ID_PNG || codec == AV_CODEC_ID_TIFF || codec == AV_CODEC_ID_WEBP ||
         codec == AV_CODEC_ID_JPEG2000 || codec == AV_CODEC_ID_JPEGXL;
}

}  // namespace saccade::video
