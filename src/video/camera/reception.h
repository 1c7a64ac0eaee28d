#pragma once

#include <memory>
#include <optional>

#include "video/camera/camera_channel.h"
#include "video/camera/camera_error.h"
#include "video/camera/camera_input.h"
#include "video/packets/packet_labeller.h"

namespace saccade::video {

// What becomes of a camera's packets and faults, from one connection to the next, whatever its
// protocol. A CameraReceiver calls it. It has no thread, and never waits.
class Reception {
 public:
  Reception(const ReaderOptions& options, CameraChannel& channel);

  // Whether the present connection is of no more use.
  bool is_interrupted() const { return channel_.is_closed() || is_rejected(); }

  // A connection has opened. This and the next two throw CameraError.
  void begin(Delivery delivery);

  // Takes the packet's contents, and gives what is now to be put into the channel, if anything.
  std::optional<CameraPacket> take(AVPacket& data, const VideoStream& stated);

  // A recording has ended. True when it is to be played again.
  bool end();

  // What was taken for a recording has proved to be live.
  void go_live();

  // How long to wait before connecting again. Nothing when there is no point in that.
  std::optional<Seconds> recover(const CameraError& error);

  // Of the packet last given.
  double duration() const { return labeller_.duration(); }

 private:
  struct Mark {
    TimePoint time;
    std::int64_t received = 0;
    std::int64_t undecoded = 0;
  };

  bool is_rejected() const { return stream_ && channel_.is_rejected(stream_->number); }
  void restart();
  bool was_taken_before(const AVPacket& data);
  void prepare(CameraPacket& packet);
  void check_wait_for_keyframe(Seconds waited);
  void check_for_drought();
  Mark mark() const;
  Seconds wait_after(const CameraError& error, Seconds healthy);

  std::string name_;
  std::string url_;
  CameraOptions options_;
  CameraChannel& channel_;
  Backoff backoff_;
  Backoff login_backoff_;
  PacketLabeller labeller_;
  Hourly loss_warning_;
  std::shared_ptr<const CameraStream> stream_;  // Null before a connection's first keyframe.
  std::optional<TimePoint> first_video_;        // Since the last fault.
  TimePoint last_video_;
  TimePoint opened_at_;
  Mark mark_;  // At the last whole keyframe, or the last check since.
  int timeout_factor_ = 1;
  bool after_gap_ = false;
  bool is_live_ = false;  // Once it is, it stays so.

  std::int64_t taken_ = 0;        // Packets from this pass through a recording,
  std::size_t first_digest_ = 0;  // and a hash of the first.
  std::int64_t seen_ = 0;         // Packets from this connection.
};

}  // namespace saccade::video
