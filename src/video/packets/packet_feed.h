#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

struct AVPacket;

namespace saccade::video {

struct VideoStream;
class Packet;
using SharedPacket = std::shared_ptr<const Packet>;

// Passes one source's compressed video on to clips and live views. Safe on any thread.
class PacketFeed {
 public:
  // For a file, which is read far ahead of its results. Its feed keeps every packet for the first
  // subscriber. Packets go to a temporary file while more than this many bytes are in use.
  struct Recording {
    std::size_t memory = std::size_t{16} << 20;
  };

  // Gets each packet in the order read, and null when a stream ends. It is called with the feed
  // locked, mostly on the source's thread: it must be quick, and must not use the feed or drop a
  // subscription. If it throws, it has missed that packet.
  using Subscriber = std::function<void(const SharedPacket&)>;

  // Once its last copy is gone, the subscriber is not being called and never will be again. It may
  // outlive the feed.
  using Subscription = std::shared_ptr<const void>;

  // A camera's feed keeps the packets since the last keyframe, unless they come to more than this.
  static constexpr std::size_t most_kept_bytes = std::size_t{8} << 20;

  PacketFeed();
  explicit PacketFeed(Recording recording);

  // Call it before a stream's first packet, with the number that its frames have in their
  // StreamPosition. The description is copied.
  void begin_stream(int number, const VideoStream& stream);

  // Every packet, decoded or not, in the order read. It takes a reference, and never waits. A
  // frame's StreamPosition::stamp is its packet's pts (or else dts) times the time base. `time` is
  // for live video, whose Timeline must hear of packets as they arrive. The feed times all others.
  void publish(const AVPacket& packet, std::optional<double> time = std::nullopt);

  // The connection is lost, or the file has ended.
  void end_stream();

  // The subscriber gets the packets that are kept before this returns. Where there are none, the
  // first that it gets may not be a keyframe.
  [[nodiscard]] Subscription subscribe(Subscriber subscriber);

 private:
  class State;

  std::shared_ptr<State> state_;
};

}  // namespace saccade::video
