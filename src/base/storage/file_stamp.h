#pragma once

#include <array>
#include <cstdint>
#include <filesystem>

namespace saccade {

// Tells, without reading a file, whether a path still leads to the same one, unchanged. It goes by
// more than the time of writing, which archives, images and `cp -p` carry over.
class FileStamp {
 public:
  // A path that leads nowhere matches only itself, for as long as it does.
  explicit FileStamp(const std::filesystem::path& path);

  friend bool operator==(const FileStamp&, const FileStamp&) = default;

 private:
  std::array<std::int64_t, 7> facts_{};
  std::filesystem::path absent_;
};

}  // namespace saccade
