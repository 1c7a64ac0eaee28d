#include "video/mp4/remuxer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "video/mp4/mp4_track.h"
#include "video/packets/nal_units.h"

// libav writes the init segment. The fragments are written here, because its muxer moves their
// times to suit itself, and refuses a frame that is shown before its decoding time.
namespace saccade::video {
namespace {

constexpr std::size_t remembered_frames = 1024;
constexpr double same_stamp = 1e-6;
constexpr std::int64_t farthest_offset = std::int64_t{60} * mp4_ticks_per_second;

std::int64_t ticks(double seconds) {
  return std::llround(seconds * mp4_ticks_per_second);
}

void check_codec(AVCodecID codec) {
  if (codec != AV_CODEC_ID_H264 && codec != AV_CODEC_ID_HEVC && codec != AV_CODEC_ID_AV1 &&
      codec != AV_CODEC_ID_VP9) {
    throw Error(fmt::format("browsers do not play {} video in MP4", avcodec_get_name(codec)));
  }
}

void free_memory_file(AVIOContext* file) {
  std::uint8_t* bytes = nullptr;
  avio_close_dyn_buf(file, &bytes);
  av_free(bytes);
}

InitSegment make_init_segment(const Packet& keyframe) {
  AVIOContext* file = nullptr;
  check_libav(avio_open_dyn_buf(&file), "start an MP4");
  const std::unique_ptr<AVIOContext, void (*)(AVIOContext*)> owner(file, free_memory_file);
  const AvOutput muxer = make_mp4_muxer(keyframe, "");
  muxer->pb = file;
  AvOptions options;
  options.set("movflags", "+empty_moov+default_base_moof+frag_custom");
  options.set("use_editlist", "0");
  check_libav(avformat_write_header(muxer.get(), options.address()), "start an MP4");
  std::uint8_t* data = nullptr;
  const int size = avio_get_dyn_buf(file, &data);
  std::string bytes(reinterpret_cast<const char*>(data), size);
  const std::string codec = codec_string(keyframe.format->parameters->codec_id, bytes);
  return {fmt::format("video/mp4; codecs=\"{}\"", codec), std::move(bytes)};
}

struct Sample {
  std::uint32_t sequence = 0;
  std::int64_t decoded = 0;  // These three are in ticks.
  std::int64_t shown = 0;
  std::int64_t duration = 0;
  bool key = false;
  std::size_t size = 0;
};

std::string words(std::initializer_list<std::int64_t> values) {
  std::string bytes;
  for (const std::int64_t value : values) {
    for (const int shift : {24, 16, 8, 0}) {
      bytes += static_cast<char>(value >> shift);
    }
  }
  return bytes;
}

std::string box(const char* type, const std::string& contents) {
  return words({8 + std::ssize(contents)}) + type + contents;
}

// A moof box, and the head of the mdat box that the sample's bytes complete.
constexpr std::int64_t header_bytes = 112;

std::string fragment_header(const Sample& sample) {
  constexpr std::int64_t version_one = 1 << 24;  // Long decoding times, and signed offsets.
  constexpr std::int64_t base_is_moof = 0x020000;
  constexpr std::int64_t offset_and_every_sample_field = 0x000f01;
  constexpr std::int64_t independent = 0x02000000;
  constexpr std::int64_t dependent = 0x01010000;
  constexpr std::int64_t track = 1;
  const auto size = static_cast<std::int64_t>(sample.size);
  const std::string run =
      words({version_one | offset_and_every_sample_field, 1, header_bytes, sample.duration, size,
             sample.key ? independent : dependent, sample.shown - sample.decoded});
  const std::string contents =
      box("tfhd", words({base_is_moof, track})) +
      box("tfdt", words({version_one, sample.decoded >> 32, sample.decoded})) + box("trun", run);
  return box("moof", box("mfhd", words({0, sample.sequence})) + box("traf", contents)) +
         words({8 + size}) + "mdat";
}

void append_sample(std::string& bytes, const Packet& packet) {
  constexpr std::string_view temporal_delimiter("\x12\0", 2);
  const AVCodecParameters& parameters = *packet.format->parameters;
  const AvPacket loaded = packet.load();
  std::string_view frame = bytes_of(*loaded);
  if (parameters.codec_id == AV_CODEC_ID_AV1 && frame.starts_with(temporal_delimiter)) {
    frame.remove_prefix(temporal_delimiter.size());
  }
  if (has_start_codes(parameters)) {
    append_with_lengths(bytes, frame);
  } else {
    bytes += frame;
  }
}

// A browser drops every frame up to the next keyframe when a decoding time falls or leaps. So those
// times never come from the source: each follows from the last, and durations steer them after the
// times of showing.
std::int64_t steering_duration(const Sample& sample, std::int64_t usual) {
  return std::clamp(usual + (sample.shown - sample.decoded) / 16, usual / 2, usual * 3 / 2);
}

}  // namespace

std::optional<Fragment> Remuxer::remux(const Packet& packet) {
  check_codec(packet.format->parameters->codec_id);
  Fragment fragment{.key = packet.key};
  if (!join(packet, fragment)) {
    return std::nullopt;
  }
  // In an open group, such a frame needs others from before the keyframe.
  if (packet.time < joined_at_) {
    return std::nullopt;
  }

  Sample sample{.sequence = ++sequence_, .shown = ticks(packet.time + offset_), .key = packet.key};
  if (packet.key && std::abs(sample.shown - decode_ticks_) > farthest_offset) {
    decode_ticks_ = sample.shown;
  }
  sample.decoded = decode_ticks_;
  sample.duration = steering_duration(sample, ticks(packet.duration));
  decode_ticks_ += sample.duration;
  end_ = std::max(end_, packet.time + offset_ + packet.duration);

  fragment.bytes.reserve(header_bytes + packet.size + 64);
  fragment.bytes.resize(header_bytes);
  append_sample(fragment.bytes, packet);
  sample.size = fragment.bytes.size() - header_bytes;
  fragment.bytes.replace(0, header_bytes, fragment_header(sample));
  fragment.position = {packet.format->number, packet.stamp.value_or(packet.time)};
  fragment.media_time = static_cast<double>(sample.shown) / mp4_ticks_per_second;
  remember(fragment);
  return fragment;
}

// Whether a decoder that has had the fragments so far can take this packet.
bool Remuxer::join(const Packet& packet, Fragment& fragment) {
  const bool follows = std::exchange(next_serial_, std::nullopt) == packet.serial &&
                       packet.format->number == format_->number;
  if (!follows && !starts_a_track(packet)) {
    return false;
  }
  if (packet.format != format_ && starts_a_track(packet)) {
    fragment.init = make_init_segment(packet);
    format_ = packet.format;
  }
  if (!follows || fragment.init) {
    joined_at_ = packet.time;
  }
  if (!follows) {
    offset_ = end_ - packet.time;
  }
  next_serial_ = packet.serial + 1;
  return true;
}

void Remuxer::remember(const Fragment& fragment) {
  if (shown_.size() == remembered_frames) {
    shown_.pop_front();
  }
  shown_.push_back({fragment.position, fragment.media_time});
}

std::optional<double> Remuxer::media_time(const StreamPosition& position) const {
  const auto found = std::find_if(shown_.rbegin(), shown_.rend(), [&](const Shown& frame) {
    return frame.position.stream == position.stream &&
           std::abs(frame.position.stamp - position.stamp) < same_stamp;
  });
  return found == shown_.rend() ? std::nullopt : std::optional(found->media_time);
}

}  // namespace saccade::video
