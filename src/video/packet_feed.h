#pragma once

struct AVPacket;

namespace saccade::video {

struct VideoStream;

// Passes one source's compressed video on to clips and live views. Safe on any thread.
class PacketFeed {
 public:
  // Call it before a stream's first packet, with the number that its frames have in their
  // StreamPosition. The description is copied.
  void begin_stream(int number, const VideoStream& stream);

  // Every packet, decoded or not, in the order read. It takes a reference, and never waits. A
  // frame's StreamPosition::stamp is its packet's pts (or else dts) times the time base.
  void publish(const AVPacket& packet);

  // The connection is lost, or the file has ended.
  void end_stream();
};

}  // namespace saccade::video
