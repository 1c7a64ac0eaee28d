#pragma once

#include <string_view>

namespace saccade::video {

// The source "-" has this path once sources are expanded. When standard input is a file, the path
// leads to it, so it can be searched and guarded as any other.
constexpr std::string_view standard_input_path = "/dev/stdin";

constexpr bool is_standard_input(std::string_view path) {
  return path == "-" || path == standard_input_path;
}

}  // namespace saccade::video
