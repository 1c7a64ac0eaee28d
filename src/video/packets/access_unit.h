#pragma once

#include <string_view>
#include <vector>

#include "video/libav/libav.h"

namespace saccade::video {

// What an H.264 or HEVC packet holds up to its first slice. The views point into the packet.
struct AccessUnit {
  std::vector<std::string_view> sequence_sets;  // SPS and VPS.
  std::vector<std::string_view> picture_sets;
  std::string_view first_slice;  // With all that follows it.
  bool has_slice = false;
  bool starts_afresh = false;  // An IDR picture, or in HEVC any IRAP picture.
  bool is_idr = false;         // No later picture refers to an earlier one.
  bool is_reference = true;    // Other pictures of its temporal layer may refer to it.
  int temporal_layer = 0;
};

// Empty for other codecs.
AccessUnit inspect_access_unit(const AVPacket& packet, const AVCodecParameters& parameters);

// The same for H.264 or HEVC with start codes.
AccessUnit inspect_annex_b(std::string_view bytes, AVCodecID codec);

struct UnitKind {
  bool slice = false;
  bool starts_afresh = false;
  bool is_idr = false;
  bool is_reference = true;
  bool sequence_set = false;
  bool picture_set = false;
  bool prefix = false;  // It stands before its picture's slices,
  bool suffix = false;  // or after them, and no decoder needs it.
};

// By the first byte of a NAL unit.
UnitKind kind_of(AVCodecID codec, unsigned char header);

bool has_nal_units(AVCodecID codec);

// Whether start codes part the NAL units, rather than lengths.
bool is_annex_b(const AVCodecParameters& parameters);

std::string_view extradata_of(const AVCodecParameters& parameters);

}  // namespace saccade::video
