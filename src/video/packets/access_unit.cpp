#include "video/packets/access_unit.h"

#include <algorithm>

namespace saccade::video {
namespace {

constexpr std::string_view start_code("\0\0\1", 3);

// The bytes of the length before each NAL unit, or 0 where start codes part them.
std::size_t length_bytes(const AVCodecParameters& parameters) {
  const int offset = parameters.codec_id == AV_CODEC_ID_H264 ? 4 : 21;
  if (parameters.extradata_size <= offset || parameters.extradata[0] != 1) {
    return 0;
  }
  return (parameters.extradata[offset] & 3U) + 1;
}

// Moves to the next NAL unit's header, and returns the most bytes that the unit can have.
std::size_t enter_unit(std::string_view& rest, std::size_t prefix) {
  if (prefix == 0) {
    const std::size_t start = rest.find(start_code);
    rest.remove_prefix(start == std::string_view::npos ? rest.size() : start + start_code.size());
    return rest.size();
  }
  std::size_t length = 0;
  for (const unsigned char byte : rest.substr(0, prefix)) {
    length = length << 8U | byte;
  }
  rest.remove_prefix(std::min(prefix, rest.size()));
  return std::min(length, rest.size());
}

AccessUnit inspect(std::string_view rest, AVCodecID codec, std::size_t prefix) {
  AccessUnit found;
  for (std::size_t most = enter_unit(rest, prefix); most > 0; most = enter_unit(rest, prefix)) {
    const UnitKind kind = kind_of(codec, rest.front());
    if (kind.slice) {
      found.first_slice = rest;
      found.has_slice = true;
      found.starts_afresh = kind.starts_afresh;
      found.is_idr = kind.is_idr;
      found.is_reference = kind.is_reference;
      if (codec == AV_CODEC_ID_HEVC && most > 1) {
        found.temporal_layer = (rest[1] & 7) - 1;
      }
      break;
    }
    const std::string_view unit = rest.substr(0, prefix == 0 ? rest.find(start_code) : most);
    if (kind.sequence_set || kind.picture_set) {
      (kind.sequence_set ? found.sequence_sets : found.picture_sets)
          .push_back(unit.substr(0, unit.find_last_not_of('\0') + 1));
    }
    rest.remove_prefix(unit.size());
  }
  return found;
}

}  // namespace

UnitKind kind_of(AVCodecID codec, unsigned char header) {
  if (codec == AV_CODEC_ID_H264) {
    const unsigned type = header & 0x1fU;
    return {.slice = type >= 1 && type <= 5,
            .starts_afresh = type == 5,
            .is_idr = type == 5,
            .is_reference = (header & 0x60U) != 0,
            .sequence_set = type == 7,
            .picture_set = type == 8,
            .prefix = type >= 6 && type <= 9,
            .suffix = type == 12};
  }
  const unsigned type = header >> 1U & 0x3fU;
  return {.slice = type < 32,
          .starts_afresh = type >= 16 && type <= 21,
          .is_idr = type == 19 || type == 20,
          .is_reference = type > 14 || type % 2 == 1,
          .sequence_set = type == 32 || type == 33,
          .picture_set = type == 34,
          .prefix = (type >= 32 && type <= 35) || type == 39,
          .suffix = type == 38 || type == 40};
}

AccessUnit inspect_access_unit(const AVPacket& packet, const AVCodecParameters& parameters) {
  if (!has_nal_units(parameters.codec_id)) {
    return {};
  }
  const std::string_view bytes(reinterpret_cast<const char*>(packet.data), packet.size);
  return inspect(bytes, parameters.codec_id, length_bytes(parameters));
}

AccessUnit inspect_annex_b(std::string_view bytes, AVCodecID codec) {
  return inspect(bytes, codec, 0);
}

bool has_nal_units(AVCodecID codec) {
  return codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC;
}

bool is_annex_b(const AVCodecParameters& parameters) {
  return length_bytes(parameters) == 0;
}

std::string_view extradata_of(const AVCodecParameters& parameters) {
  return {reinterpret_cast<const char*>(parameters.extradata),
          static_cast<std::size_t>(parameters.extradata_size)};
}

}  // namespace saccade::video
