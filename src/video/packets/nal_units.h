#pragma once

#include <string>
#include <string_view>

#include "video/libav/libav.h"

// H.264 and HEVC in the form that cameras and transport streams use: parted by start codes.
namespace saccade::video {

inline std::string_view bytes_of(const AVPacket& packet) {
  return {reinterpret_cast<const char*>(packet.data), static_cast<std::size_t>(packet.size)};
}

// False for other codecs, and for the form that MP4 has.
bool has_start_codes(const AVCodecParameters& parameters);

// The known parameter sets, with each kind that the frame brings in place of the old ones.
std::string updated_parameter_sets(AVCodecID codec, std::string_view known, std::string_view frame);

// Appends the frame with a length of four bytes in place of each start code.
void append_with_lengths(std::string& bytes, std::string_view frame);

}  // namespace saccade::video
