#pragma once

#include <optional>
#include <string_view>

#include "result/picture.h"

// A picture's orientation tag, where its decoder does not find it. These take a whole file, and
// give nothing when it has no such tag or is of another format.
namespace saccade::video {

std::optional<Orientation> orientation_of_jpeg(std::string_view bytes);

// libvips misses EXIF that follows the pixels, or that is in a text chunk.
std::optional<Orientation> orientation_of_png(std::string_view bytes);

}  // namespace saccade::video
