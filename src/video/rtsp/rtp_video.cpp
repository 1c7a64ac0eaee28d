#include "video/rtsp/rtp_video.h"

#include <fmt/core.h>

#include <utility>

#include "base/secrets/secrets.h"
#include "base/text.h"
#include "video/camera/camera_error.h"
#include "video/rtsp/rtsp_message.h"

namespace saccade::video {
namespace {

constexpr std::size_t largest_frame = 16 << 20;
constexpr std::int64_t longest_step_seconds = 10;
constexpr std::uint16_t restarted = 0xffff;

// More than a frame that is cut short by a stall is likely to have.
constexpr int many_packets = 100;

// The start of a parameter set, an aggregate or a fragment, which in the other codec would be of a
// reserved type or one that no camera uses.
std::string_view evident_encoding(std::string_view payload) {
  const std::uint32_t start = big_endian(payload.substr(0, 2));
  if (start == 0x4001 || start == 0x6001 || start == 0x6201) {
    return "h265";
  }
  const std::uint32_t type = start >> 8U & 31U;
  return (type == 7 || type == 24 || type == 28) && (start & 0xffU) != 1 ? "h264" : "";
}

}  // namespace

void check_frame_size(std::size_t bytes) {
  if (bytes > largest_frame) {
    throw CameraError(CameraFault::undecodable,
                      "a frame is past the limit of 16 MiB; lower the camera's bit rate");
  }
}

RtpVideo::RtpVideo(SdpVideo video, Transport transport, FrameHandler give)
    : video_(std::move(video)),
      transport_(transport),
      give_(std::move(give)),
      queue_([this](const RtpPacket& packet) { take(packet); }) {
  start_depacketiser();
}

void RtpVideo::start_depacketiser() {
  FrameHandler give = [this](AVPacket& frame, const VideoStream& stream) {
    has_keyframe_ = has_keyframe_ || (frame.flags & AV_PKT_FLAG_KEY) != 0;
    fruitless_packets_ = 0;
    stray_type_.reset();
    give_(frame, stream);
  };
  const bool is_interleaved =
      leading_number(find_parameter(video_.format, "sprop-max-don-diff"), 0) > 0 ||
      leading_number(find_parameter(video_.format, "sprop-depack-buf-nalus"), 0) > 0;
  if (video_.encoding == "h264" || (video_.encoding == "h265" && !is_interleaved)) {
    const AVCodecID codec = video_.encoding == "h264" ? AV_CODEC_ID_H264 : AV_CODEC_ID_HEVC;
    depacketiser_ = make_nal_depacketiser(codec, video_, transport_, std::move(give));
  } else {
    depacketiser_ = make_libav_depacketiser(video_, transport_, std::move(give));
  }
}

void RtpVideo::receive(std::string_view bytes, TimePoint now) {
  const std::optional<RtpPacket> packet = parse_rtp(bytes);
  if (!packet) {
    return;
  }
  if (packet->payload_type != video_.payload_type) {
    stray_type_ = packet->payload_type;
    if (!last_ || packet->source != last_->source) {
      return;
    }
  }
  if (transport_ == Transport::tcp) {
    take(*packet);
  } else if (packet->payload_type == video_.payload_type || queue_.is_near(*packet)) {
    queue_.push(*packet, now);
  }
}

void RtpVideo::take(const RtpPacket& packet) {
  const RtpPacket last = last_.value_or(packet);
  auto skipped = static_cast<std::uint16_t>(last_ ? packet.sequence - last.sequence - 1 : 0);
  if (packet.payload_type != video_.payload_type) {
    // It may have taken one of the video's numbers.
    last_->sequence += skipped == 0 ? 1 : 0;
    return;
  }
  if (skipped == restarted && packet.timestamp == last.timestamp &&
      packet.payload == last_payload_) {
    return;  // It was sent twice.
  }
  skipped = packet.source == last.source ? skipped : restarted;
  last_ = packet;
  last_->payload = {};
  last_payload_ = packet.payload;
  advance_clock(static_cast<std::int32_t>(packet.timestamp - last.timestamp));
  fruitless_packets_ = std::min(fruitless_packets_ + 1, many_packets);
  correct_codec(packet.payload);
  depacketiser_->add({packet.payload, stamp_, skipped, packet.marker});
}

// Some cameras keep the SDP of their earlier settings.
void RtpVideo::correct_codec(std::string_view payload) {
  if (has_keyframe_ || (video_.encoding != "h264" && video_.encoding != "h265")) {
    return;
  }
  if (const std::string_view found = evident_encoding(payload);
      !found.empty() && found != video_.encoding) {
    video_.encoding = found;
    video_.format.clear();
    start_depacketiser();
  }
}

void RtpVideo::advance_clock(std::int32_t step) {
  stamp_ += step;
  if (std::abs(std::int64_t{step}) < longest_step_seconds * video_.clock_rate) {
    played_ += step;
  }
}

void RtpVideo::finish(bool is_announced) {
  queue_.expire(TimePoint::max());
  depacketiser_->finish(is_announced);
}

std::string RtpVideo::explain_silence() const {
  if (fruitless_packets_ >= (has_keyframe_ ? many_packets : 2)) {
    return fmt::format("packets arrive, but hold no frame of the codec that the SDP names ({})",
                       printable(redact(video_.encoding).substr(0, 20)));
  }
  if (stray_type_ && !last_) {
    return fmt::format(
        "packets of payload type {} arrive, but the SDP gives the video's codec as type {}",
        *stray_type_, video_.payload_type);
  }
  return "";
}

}  // namespace saccade::video
