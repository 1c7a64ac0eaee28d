#include "video/split/segment_cutter.h"

#include <algorithm>
#include <compare>
#include <span>
#include <utility>

#include "video/packets/access_unit.h"

namespace saccade::video {
namespace {

// Shorter groups of pictures are joined, so that handing them out costs nothing.
constexpr std::size_t least_frames = 24;
constexpr std::size_t least_bytes = 8 << 20;

constexpr std::size_t most_frames = 4000;
constexpr std::size_t most_bytes = 64 << 20;
constexpr std::size_t most_leading_frames = 64;

constexpr int h264_high_444_profile = 244;

bool is_intra_only(AVCodecID codec) {
  const AVCodecDescriptor* descriptor = avcodec_descriptor_get(codec);
  return descriptor != nullptr && (descriptor->props & AV_CODEC_PROP_INTRA_ONLY) != 0;
}

bool has_side_data(const AVPacket& packet, AVPacketSideDataType type) {
  return av_packet_get_side_data(&packet, type, nullptr) != nullptr;
}

AvPacket copy_of(const AVPacket& packet) {
  return AvPacket(allocated(av_packet_clone(&packet)));
}

void close(Segment& segment, std::size_t borrowed) {
  segment.closed = true;
  segment.borrowed = borrowed;
  const std::vector<std::int64_t> stamps = segment.stamps();
  segment.regular = segment.regular && std::ranges::adjacent_find(stamps) == stamps.end();
}

}  // namespace

// libav decodes 4:4:4 H.264 by the version of x264, which only the first frame states.
bool can_be_cut(const AVCodecParameters& codec) {
  const AVCodecID id = codec.codec_id;
  if (id == AV_CODEC_ID_H264) {
    const bool has_record = codec.extradata_size > 1 && codec.extradata[0] == 1;
    return (has_record ? codec.extradata[1] : codec.profile & 0xff) != h264_high_444_profile;
  }
  return id == AV_CODEC_ID_HEVC || id == AV_CODEC_ID_VP9 || id == AV_CODEC_ID_AV1 ||
         is_intra_only(id);
}

bool starts_afresh(const AVPacket& packet, const AVCodecParameters& codec) {
  if ((packet.flags & AV_PKT_FLAG_CORRUPT) != 0 || packet.pts == AV_NOPTS_VALUE) {
    return false;
  }
  return has_nal_units(codec.codec_id) ? inspect_access_unit(packet, codec).starts_afresh
                                       : (packet.flags & AV_PKT_FLAG_KEY) != 0;
}

SegmentCutter::SegmentCutter(const AVCodecParameters& codec, bool checks_order) : codec_(codec) {
  if (checks_order && has_nal_units(codec.codec_id)) {
    parser_.emplace(codec);
  }
}

void SegmentCutter::add(const AVPacket& packet, Segments& segments) {
  Examined next = examine(packet);
  if (!held_.empty() && packet.pts != AV_NOPTS_VALUE && !next.may_start &&
      packet.pts < held_.front().frame.packet->pts && held_.size() <= most_leading_frames) {
    held_.push_back(std::move(next));
    return;
  }
  settle(segments);
  const Segment* open = segments.empty() || segments.back()->closed ? nullptr : &*segments.back();
  if (next.may_start && open != nullptr &&
      (!open->regular || open->frames.size() >= least_frames || open->bytes >= least_bytes)) {
    held_.push_back(std::move(next));
  } else {
    append(std::move(next), segments);
  }
}

void SegmentCutter::end(Segments& segments) {
  settle(segments);
  if (!segments.empty() && !segments.back()->closed) {
    close(*segments.back(), segments.back()->frames.size());
  }
}

SegmentCutter::Examined SegmentCutter::examine(const AVPacket& packet) {
  const AccessUnit unit = inspect_access_unit(packet, codec_);
  const auto is_new = [&](std::string_view set) {
    return extradata_of(codec_).find(set) == std::string_view::npos;
  };
  const bool brings_headers = has_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA) ||
                              has_side_data(packet, AV_PKT_DATA_PALETTE) ||
                              std::ranges::any_of(unit.sequence_sets, is_new) ||
                              std::ranges::any_of(unit.picture_sets, is_new);
  has_own_headers_ = has_own_headers_ || brings_headers;
  const bool has_headers =
      !has_own_headers_ || (!unit.sequence_sets.empty() && !unit.picture_sets.empty());
  const bool may_start = has_headers && starts_afresh(packet, codec_);
  const bool has_units = has_nal_units(codec_.codec_id);
  const bool in_order = keeps_order(packet, unit.is_idr);
  return {.frame = {.packet = copy_of(packet),
                    .restarts = may_start && (unit.is_idr || !has_units),
                    .is_reference = unit.is_reference || brings_headers,
                    .layer = unit.temporal_layer},
          .may_start = may_start,
          .sound = (packet.flags & AV_PKT_FLAG_CORRUPT) == 0 && packet.pts != AV_NOPTS_VALUE &&
                   (unit.has_slice || !has_units) && in_order};
}

// A raw stream that was copied into a container has stamps in the order of decoding.
bool SegmentCutter::keeps_order(const AVPacket& packet, bool restarts) {
  const AVCodecParserContext* header = parser_ ? parser_->parse(packet) : nullptr;
  if (header == nullptr) {
    return true;
  }
  const Place place{packet.pts, header->output_picture_number};
  const std::optional<Place> last = std::exchange(last_place_, place);
  const bool is_field = header->picture_structure == AV_PICTURE_STRUCTURE_TOP_FIELD ||
                        header->picture_structure == AV_PICTURE_STRUCTURE_BOTTOM_FIELD;
  return !is_field &&
         (restarts || !last || (last->stamp <=> place.stamp) == (last->order <=> place.order));
}

void SegmentCutter::settle(Segments& segments) {
  std::vector<Examined> held = std::exchange(held_, {});
  // In H.264 the later frames may refer to those that are shown before their keyframe.
  if (held.empty() || (held.size() > 1 && codec_.codec_id != AV_CODEC_ID_HEVC)) {
    for (Examined& each : held) {
      append(std::move(each), segments);
    }
    return;
  }
  Segment& before = *segments.back();
  const std::size_t borrowed = before.frames.size();
  if (held.size() > 1) {
    floor_ = latest_;
    AvPacket hidden = copy_of(*held.front().frame.packet);
    hidden->flags |= AV_PKT_FLAG_DISCARD;
    append({.frame = {std::move(hidden)}}, segments);
    for (Examined& leading : std::span(held).subspan(1)) {
      append(std::move(leading), segments);
    }
  }
  close(before, borrowed);
  append(std::move(held.front()), segments);
}

void SegmentCutter::append(Examined next, Segments& segments) {
  const std::int64_t stamp = next.frame.packet->pts;
  if (segments.empty() || segments.back()->closed) {
    segments.push_back(std::make_shared<Segment>(Segment{.regular = next.may_start}));
    latest_ = floor_ = next.may_start && next.frame.is_shown() ? stamp - 1 : AV_NOPTS_VALUE;
  }
  Segment& segment = *segments.back();
  floor_ = next.frame.restarts ? latest_ : floor_;
  const bool is_in_place = !next.frame.is_shown() || stamp > floor_;
  latest_ = next.frame.is_shown() ? std::max(latest_, stamp) : latest_;
  segment.bytes += next.frame.packet->size;
  segment.frames.push_back(std::move(next.frame));
  segment.regular = segment.regular && next.sound && is_in_place && segment.bytes <= most_bytes &&
                    segment.frames.size() <= most_frames;
}

}  // namespace saccade::video
