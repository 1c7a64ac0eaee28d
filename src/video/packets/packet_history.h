#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "result/frame.h"
#include "video/packets/packet_feed.h"

namespace saccade::video {

// A part of a source, by the clock of Packet::time.
struct ClipRange {
  double from = 0;
  double moment = 0;  // What it is for. Where the video changes its form, this side is kept.
  double to = 0;
};

// A feed's packets from some time back, to cut clips from. It follows the source's results, which
// lag behind the packets. One thread at a time may use it.
class PacketHistory {
 public:
  // Past `most_bytes` it forgets the oldest, whatever it has been told.
  PacketHistory(PacketFeed& feed, std::size_t most_bytes);

  // Takes frames in order, not all of them, and gives each one's time. Nothing without packets.
  std::optional<double> follow(const Frame& frame);

  // The connection was lost: what comes from the next frame's stream on is apart from the rest.
  void mark_break();

  // Keeps what a clip from that time needs.
  void forget_before(double time);

  // From the last keyframe that is early enough, or else the first, and no further than the stream
  // of the last frame followed. In the order of decoding. Empty when there is no keyframe.
  std::vector<SharedPacket> cut(const ClipRange& stretch) const;

  bool nearly_full() const;

  // The newest, or null.
  SharedPacket last_packet() const;

 private:
  void add(const SharedPacket& packet);
  void forget_oldest();
  const Packet& find(const Frame& frame) const;

  std::size_t most_bytes_;
  std::int64_t serial_lead_ = 0;  // Of the last frame's packet, over that frame's index.
  int stream_ = 0;
  bool broken_ = true;

  mutable std::mutex mutex_;
  std::deque<SharedPacket> packets_;
  std::deque<SharedPacket> starts_;  // Those of them at which a clip can start.
  std::size_t bytes_ = 0;
  PacketFeed::Subscription subscription_;  // Last, so that it ends first.
};

}  // namespace saccade::video
