#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "video/camera/camera_options.h"
#include "video/libav/video_stream.h"
#include "video/rtsp/sdp.h"

namespace saccade::video {

// One of the video's RTP packets, in order.
struct RtpPayload {
  std::string_view bytes;
  std::int64_t stamp = 0;     // From 0, and without wrapping.
  std::uint16_t skipped = 0;  // Sequence numbers, since the packet before.
  bool marker = false;
};

// It may take the packet's contents. A frame that is not whole, or depends on one that is missing,
// is flagged as corrupt.
using FrameHandler = std::function<void(AVPacket& frame, const VideoStream& stream)>;

// Joins RTP's payloads into frames. Every fault is a CameraError.
class Depacketiser {
 public:
  virtual ~Depacketiser() = default;

  virtual void add(const RtpPayload& payload) = 0;

  // No more will come. If the sender has said so, what is held is whole.
  virtual void finish(bool is_announced) = 0;
};

void check_frame_size(std::size_t bytes);

// For H.264 (RFC 6184) and HEVC (RFC 7798).
std::unique_ptr<Depacketiser> make_nal_depacketiser(AVCodecID codec, const SdpVideo& video,
                                                    Transport transport, FrameHandler give);

// For any other payload that libav knows.
std::unique_ptr<Depacketiser> make_libav_depacketiser(const SdpVideo& video, Transport transport,
                                                      FrameHandler give);

}  // namespace saccade::video
