#include "video/packets/nal_units.h"

#include <array>

namespace saccade::video {
namespace {

constexpr std::string_view start_code("\0\0\1", 3);

// The video, sequence and picture parameter sets, each with its start code.
using ParameterSets = std::array<std::string, 3>;

// Moves to the next unit's header. False at the end.
bool enter_unit(std::string_view& rest) {
  const std::size_t start = rest.find(start_code);
  rest.remove_prefix(start == std::string_view::npos ? rest.size() : start + start_code.size());
  return !rest.empty();
}

std::string_view take_unit(std::string_view& rest) {
  const std::string_view unit = rest.substr(0, rest.find(start_code));
  rest.remove_prefix(unit.size());
  return unit.substr(0, unit.find_last_not_of('\0') + 1);
}

// Reads no further than the first slice's header.
ParameterSets parameter_sets_in(AVCodecID codec, std::string_view rest) {
  const bool h264 = codec == AV_CODEC_ID_H264;
  ParameterSets sets;
  while (enter_unit(rest)) {
    const int header = static_cast<unsigned char>(rest.front());
    const int type = h264 ? header & 0x1f : header >> 1 & 0x3f;
    if (h264 ? type >= 1 && type <= 5 : type < 32) {
      break;
    }
    const std::string_view unit = take_unit(rest);
    if (h264 ? type == 7 || type == 8 : type <= 34) {
      sets.at(type - (h264 ? 6 : 32)).append(1, '\0').append(start_code).append(unit);
    }
  }
  return sets;
}

}  // namespace

bool has_start_codes(const AVCodecParameters& parameters) {
  if (parameters.codec_id != AV_CODEC_ID_H264 && parameters.codec_id != AV_CODEC_ID_HEVC) {
    return false;
  }
  return parameters.extradata_size < 3 ||
         (parameters.extradata[0] == 0 && parameters.extradata[1] == 0);
}

std::string updated_parameter_sets(AVCodecID codec, std::string_view known,
                                   std::string_view frame) {
  const ParameterSets before = parameter_sets_in(codec, known);
  const ParameterSets brought = parameter_sets_in(codec, frame);
  std::string sets;
  for (std::size_t kind = 0; kind < before.size(); ++kind) {
    sets += brought[kind].empty() ? before[kind] : brought[kind];
  }
  return sets;
}

void append_with_lengths(std::string& bytes, std::string_view frame) {
  while (enter_unit(frame)) {
    if (const std::string_view unit = take_unit(frame); !unit.empty()) {
      for (const int shift : {24, 16, 8, 0}) {
        bytes += static_cast<char>(unit.size() >> shift);
      }
      bytes += unit;
    }
  }
}

}  // namespace saccade::video
