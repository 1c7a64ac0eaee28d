#pragma once

#include <memory>
#include <optional>
#include <string>

#include "video/camera/camera_packet.h"

namespace saccade::video {

// Completes what a container says of a stream from its keyframes, with no decoding, and starts a
// new stream when the size or the codec changes.
class StreamDescriber {
 public:
  // For a new connection or pass.
  void restart();

  // The stream that the packet belongs to. Null until the first keyframe that can be understood.
  const std::shared_ptr<const CameraStream>& describe(const VideoStream& stated,
                                                      const AVPacket& packet);

 private:
  bool may_change(const VideoStream& stated, const AVPacket& keyframe) const;

  std::shared_ptr<const CameraStream> current_;
  std::optional<std::string> new_extradata_;
  int next_number_ = 0;
};

// Whether one decoder can go from one to the other.
bool are_alike(const CameraStream& one, const CameraStream& other);

}  // namespace saccade::video
