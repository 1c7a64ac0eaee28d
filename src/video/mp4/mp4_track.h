#pragma once

#include <memory>
#include <string>

#include "video/packets/packet.h"

// What clips and live views share: an MP4 track for packets as they are.
namespace saccade::video {

constexpr int mp4_ticks_per_second = 90000;

using AvOutput = std::unique_ptr<AVFormatContext, void (*)(AVFormatContext*)>;

bool fits_in_mp4(AVCodecID codec);

// Whether it is a keyframe whose parameter sets are known.
bool starts_a_track(const Packet& packet);

// A muxer with one track that starts at that packet, and no output yet. The URL may be empty.
// Throws Error, naming the codec when that is the cause.
AvOutput make_mp4_muxer(const Packet& first, const std::string& url);

// As RFC 6381 has it, from a file's moov box. Empty for any codec but H.264, HEVC, AV1 and VP9.
std::string codec_string(AVCodecID codec, std::string_view moov);

}  // namespace saccade::video
