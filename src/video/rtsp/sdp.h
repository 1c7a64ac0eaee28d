#pragma once

#include <optional>
#include <string>
#include <string_view>

// What a session description (RFC 8866) says of its video.
namespace saccade::video {

struct SdpVideo {
  int payload_type = 0;
  std::string encoding;  // In lower case. Empty for a static payload type with no rtpmap.
  int clock_rate = 90000;
  std::string format;  // The parameters of its fmtp line.
  double frame_rate = 0;
  std::string control;
};

struct Sdp {
  SdpVideo video;
  std::string control;           // The whole session's.
  std::optional<double> length;  // In seconds, for a recording.
};

// Takes the first video in H.264 or HEVC, or else the first of all. Throws CameraError if there is
// none.
Sdp parse_sdp(std::string_view text);

// The seconds in a range such as "npt=0-60". Nothing for one that has no end.
std::optional<double> range_length(std::string_view range);

// The URL that a control attribute names.
std::string resolve_control(std::string_view base, std::string_view control);

// The parameter sets in an fmtp line of H.264 or HEVC, each after a start code.
std::string parameter_sets_of(const SdpVideo& video);

}  // namespace saccade::video
