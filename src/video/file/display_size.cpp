#include "video/file/display_size.h"

#include <exception>
#include <filesystem>

#include "base/threads/shutdown.h"
#include "video/file/demuxer.h"
#include "video/libav/describe.h"

namespace saccade::video {

std::optional<std::pair<int, int>> stated_display_size(const std::string& path) try {
  // Reading a pipe would use it up.
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) {
    return std::nullopt;
  }
  const Demuxer demuxer(path, shutting_down);
  const AVCodecParameters& codec = *demuxer.stream().parameters;
  if (codec.width <= 0 || codec.height <= 0) {
    return std::nullopt;
  }
  const AvFrame blank = make_frame();
  blank->sample_aspect_ratio = codec.sample_aspect_ratio;
  const Picture picture =
      describe({AV_PIX_FMT_YUV420P, codec.width, codec.height}, *blank, demuxer.stream());
  return std::pair(picture.display_width, picture.display_height);
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace saccade::video
