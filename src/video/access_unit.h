#pragma once

#include <string_view>
#include <vector>

#include "video/libav.h"

namespace saccade::video {

// What an H.264 or HEVC packet holds up to its first slice. The views point into the packet.
struct AccessUnit {
  std::vector<std::string_view> sequence_sets;  // SPS and VPS.
  bool starts_afresh = false;                   // An IDR picture, or in HEVC any IRAP picture.
};

// Empty for other codecs.
AccessUnit inspect_access_unit(const AVPacket& packet, const AVCodecParameters& parameters);

std::string_view extradata_of(const AVCodecParameters& parameters);

}  // namespace saccade::video
