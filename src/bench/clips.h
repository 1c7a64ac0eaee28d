#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>

// Video for benchmarks to read.
namespace saccade::bench {

// A temporary file with no name in any folder, so even a killed benchmark leaves nothing behind.
class ScratchFile {
 public:
  ScratchFile();
  ~ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  // Opens it, in this process.
  std::string path() const;

 private:
  int descriptor_;
};

// Writes a 1080p MP4 of a red box that crosses a textured ground, and returns the codec's name:
// H.264 where this FFmpeg can encode it, and otherwise MPEG-4. Throws Error.
std::string generate_clip(const std::filesystem::path& path);

// Copies a short video's packets into an MP4 over and over, until it has that many frames or bytes.
// Returns false for a video that is long enough already, or that would not decode the same.
bool lengthen(const std::string& source, const std::filesystem::path& path, std::int64_t frames,
              std::size_t most_bytes);

}  // namespace saccade::bench
