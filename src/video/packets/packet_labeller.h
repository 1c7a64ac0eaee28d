#pragma once

#include <optional>

#include "video/camera/camera_packet.h"
#include "video/network/stream_describer.h"
#include "video/timeline.h"

namespace saccade::video {

// Makes a demuxer's packets into whole frames that carry their stream and their times.
class PacketLabeller {
 public:
  // For a new connection or pass.
  void restart(bool live);

  // From the next packet on, times are held to the arrival clock.
  void go_live();

  // Takes the packet's contents. Nothing for a packet with no picture, which joins the next. The
  // result has no stream before the first keyframe.
  std::optional<CameraPacket> label(AVPacket& packet, const VideoStream& stated);

  // Of the packet last labelled, in seconds.
  double duration() const { return duration_; }

 private:
  AvPacket whole_frame(AVPacket& packet);
  void set_times(CameraPacket& packet);

  StreamDescriber describer_;
  Timeline timeline_;
  AvPacket prefix_;
  std::optional<double> last_stamp_;
  double duration_ = 0;
  bool live_ = false;
};

}  // namespace saccade::video
