#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <string_view>

#include "base/text.h"

namespace saccade::video {

// Whether a file of that name is taken for one picture, before it is opened.
inline bool has_picture_extension(const std::filesystem::path& path) {
  constexpr auto extensions = std::to_array<std::string_view>(
      {".avif", ".bmp", ".dpx",  ".exr", ".heic", ".heif", ".hif", ".j2k", ".jfif",
       ".jp2",  ".jpe", ".jpeg", ".jpg", ".jxl",  ".pam",  ".pbm", ".pgm", ".png",
       ".pnm",  ".ppm", ".qoi",  ".tga", ".tif",  ".tiff", ".webp"});
  return std::ranges::count(extensions, lower_case(path.extension().string())) > 0;
}

}  // namespace saccade::video
