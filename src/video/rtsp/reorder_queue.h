#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "base/timing/recorder.h"
#include "video/rtsp/rtp.h"

namespace saccade::video {

// Puts RTP packets that came over UDP back in order. It holds nothing until one is missing.
class ReorderQueue {
 public:
  explicit ReorderQueue(std::function<void(const RtpPacket&)> give) : give_(std::move(give)) {}

  void push(const RtpPacket& packet, TimePoint now);

  // Whether its number is one of the next that are expected.
  bool is_near(const RtpPacket& packet) const;

  // Stops waiting for the packets that are too late by that time.
  void expire(TimePoint now);

  // When that will next be so.
  TimePoint deadline() const;

 private:
  struct Held {
    RtpPacket packet;
    std::string payload;
    TimePoint due;
  };

  int distance(const RtpPacket& packet) const;
  void give(const RtpPacket& packet);
  void give_oldest();

  std::function<void(const RtpPacket&)> give_;
  std::deque<Held> held_;  // In order.
  std::optional<std::uint32_t> source_;
  std::uint16_t next_ = 0;
  std::uint32_t latest_timestamp_ = 0;
};

}  // namespace saccade::video
