#pragma once

#include <optional>
#include <string>
#include <utility>

namespace saccade::video {

// The width and height at which a regular file's header says that its video is shown. Its frames
// may say otherwise. Nothing for any fault, which is left for its reader to report.
std::optional<std::pair<int, int>> stated_display_size(const std::string& path);

}  // namespace saccade::video
