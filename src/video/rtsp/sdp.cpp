#include "video/rtsp/sdp.h"

#include <algorithm>
#include <charconv>
#include <vector>

extern "C" {
#include <libavutil/base64.h>
#include <libavutil/parseutils.h>
}

#include "base/secrets/secrets.h"
#include "base/text.h"
#include "video/camera/camera_error.h"
#include "video/rtsp/rtsp_message.h"

namespace saccade::video {
namespace {

constexpr int transport_stream_type = 33;
constexpr double highest_frame_rate = 1000;

// Some cameras give live video an end that is years away.
constexpr double longest_recording = 30 * 24 * 3600;

struct Media {
  bool is_video = false;
  SdpVideo video;
};

Media read_media(std::string_view line) {
  const std::string kind = lower_case(take_field(line, ' '));
  for (int field = 0; field < 2; ++field) {  // The port and the protocol.
    line = trim(line);
    take_field(line, ' ');
  }
  const int type = leading_number(trim(line), -1);
  return {type >= 0 && (kind == "video" || type == transport_stream_type), {.payload_type = type}};
}

void read_attribute(std::string_view name, std::string_view value, Media& media) {
  SdpVideo& video = media.video;
  if (name == "control") {
    video.control = value;
  } else if (name == "framerate") {
    double rate = 0;
    std::from_chars(value.data(), value.data() + value.size(), rate);
    video.frame_rate = rate > 0 && rate <= highest_frame_rate ? rate : 0;
  } else if (name == "rtpmap" || name == "fmtp") {
    // Some cameras write another number here than in the media's line.
    const bool is_own = leading_number(take_field(value, ' '), -1) == video.payload_type;
    if (name == "fmtp" && (is_own || video.format.empty())) {
      video.format = value;
    } else if (name == "rtpmap" && (is_own || video.encoding.empty())) {
      video.encoding = lower_case(take_field(value, '/'));
      const int rate = leading_number(value, 0);
      video.clock_rate = rate > 0 ? rate : video.clock_rate;
      media.is_video = media.is_video || video.encoding == "mp2t";
    }
  }
}

std::optional<double> read_time(std::string_view text, bool is_duration) {
  std::int64_t microseconds = 0;
  if (text == "now" || av_parse_time(&microseconds, std::string(text).c_str(), is_duration) < 0) {
    return std::nullopt;
  }
  return static_cast<double>(microseconds) / 1e6;
}

}  // namespace

Sdp parse_sdp(std::string_view text) {
  Sdp sdp;
  std::vector<Media> all;
  for (const std::string& whole : split_lines(text)) {
    std::string_view line = whole;
    const std::string_view kind = take_field(line, '=');
    if (kind == "m") {
      all.push_back(read_media(trim(line)));
    } else if (kind == "a") {
      const std::string name = lower_case(take_field(line, ':'));
      if (name == "range" && (all.empty() || all.back().is_video)) {
        sdp.length = range_length(trim(line));
      } else if (!all.empty()) {
        read_attribute(name, trim(line), all.back());
      } else if (name == "control") {
        sdp.control = trim(line);
      }
    }
  }
  const auto best = std::ranges::max_element(all, {}, [](const Media& one) {
    return std::pair(one.is_video, one.video.encoding == "h264" || one.video.encoding == "h265");
  });
  if (best == all.end() || !best->is_video) {
    throw CameraError(CameraFault::no_video, "the stream has no video");
  }
  sdp.video = best->video;
  return sdp;
}

std::optional<double> range_length(std::string_view range) {
  range = take_field(range, ';');
  const std::string unit = lower_case(take_field(range, '='));
  if (unit != "npt" && unit != "clock") {
    return std::nullopt;
  }
  const std::string_view first = take_field(range, '-');
  const std::optional<double> start = first.empty() ? 0 : read_time(first, unit == "npt");
  const std::optional<double> end = read_time(trim(range), unit == "npt");
  if (!start || !end || *end <= *start || *end - *start > longest_recording) {
    return std::nullopt;
  }
  return *end - *start;
}

// Cameras expect a plain join, even after a query, where RFC 3986 would replace the last segment.
std::string resolve_control(std::string_view base, std::string_view control) {
  if (is_url(control)) {
    return std::string(control);
  }
  std::string url(base);
  if (!control.empty() && control != "*") {
    url.append(url.ends_with('/') ? "" : "/").append(control);
  }
  return url;
}

std::string parameter_sets_of(const SdpVideo& video) {
  std::string sets;
  for (const char* name : {"sprop-parameter-sets", "sprop-vps", "sprop-sps", "sprop-pps"}) {
    for (std::string_view list = find_parameter(video.format, name); !list.empty();) {
      const std::string digits(take_field(list, ','));
      std::string set(digits.size(), '\0');
      const int size = av_base64_decode(reinterpret_cast<std::uint8_t*>(set.data()), digits.c_str(),
                                        static_cast<int>(set.size()));
      if (size > 0) {
        sets.append("\0\0\0\1", 4).append(set, 0, size);
      }
    }
  }
  return sets;
}

}  // namespace saccade::video
