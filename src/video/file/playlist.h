#pragma once

#include <filesystem>
#include <vector>

namespace saccade::video {

// The files that an HLS, DASH or ffconcat playlist names, and those that they name in turn. None
// for any other file, or one that cannot be read. A pipe is left unread.
std::vector<std::filesystem::path> files_named_by(const std::filesystem::path& playlist);

}  // namespace saccade::video
