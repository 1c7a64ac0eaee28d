#pragma once

#include <memory>
#include <utility>

#include "video/libav/video_stream.h"
#include "video/packets/packet_feed.h"

namespace saccade::video {

// The writing end of a packet feed, which may be null. It ends each stream exactly once.
class FedStream {
 public:
  explicit FedStream(std::shared_ptr<PacketFeed> feed) : feed_(std::move(feed)) {}
  ~FedStream() { end(); }
  FedStream(const FedStream&) = delete;
  FedStream& operator=(const FedStream&) = delete;

  void begin(int number, const VideoStream& stream) {
    end();
    if (feed_) {
      feed_->begin_stream(number, stream);
      open_ = true;
    }
  }

  void publish(const AVPacket& packet, std::optional<double> time = std::nullopt) {
    if (open_) {
      feed_->publish(packet, time);
    }
  }

  void end() {
    if (std::exchange(open_, false)) {
      feed_->end_stream();
    }
  }

 private:
  std::shared_ptr<PacketFeed> feed_;
  bool open_ = false;
};

}  // namespace saccade::video
