#include "pipeline/sources/recording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/secrets/secrets.h"
#include "video/image/picture_names.h"

namespace saccade::pipeline {

bool is_still_picture(const SourceOptions& source) {
  const std::string& url = source.url;
  const std::string path = is_url(url) ? url.substr(0, url.find_first_of("?#")) : url;
  return video::has_picture_extension(path) && !video::is_camera(url, source.camera);
}

std::optional<std::string> recording_problem(const SourceOptions& source) {
  if (source.end <= source.start) {
    return fmt::format("end: expected a time after the start, which is {} s, got {} s",
                       source.start, source.end);
  }
  const std::string_view key = source.start > 0            ? "start"
                               : std::isfinite(source.end) ? "end"
                               : source.recorded_at        ? "recorded_at"
                                                           : "";
  if (key.empty() || !video::is_camera(source.url, source.camera)) {
    return std::nullopt;
  }
  return fmt::format("{}: it is for recordings, and {}; set it on the recordings alone", key,
                     video::is_camera(source.url, {})
                         ? "this is a camera"
                         : "with `loop` or `realtime` this file plays as a camera");
}

SourceOptions as_camera(SourceOptions source) {
  source.camera.realtime = true;
  return source;
}

video::ReaderOptions reader_options_of(const SourceOptions& source) {
  video::ReaderOptions options{
      .name = source.name, .url = source.url, .fps = source.fps, .camera = source.camera};
  // A folder may hold pictures among its videos, and they have no range to choose from.
  if (!is_still_picture(source)) {
    options.start = source.start;
    options.end = source.end;
  }
  return options;
}

std::optional<WallTime> recorded_at(const SourceOptions& source, const video::Reader& reader) {
  return source.recorded_at ? source.recorded_at : reader.recorded_at();
}

WallTime time_of_frame(WallTime recorded_at, double pts) {
  // A damaged timestamp must not overflow the clock.
  constexpr double longest = 1e9;
  return recorded_at + std::chrono::microseconds(std::llround(std::min(pts, longest) * 1e6));
}

}  // namespace saccade::pipeline
