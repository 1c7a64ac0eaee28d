#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "video/libav/video_stream.h"
#include "video/packets/packet_feed.h"

namespace saccade::video {

using AvParameters = std::unique_ptr<AVCodecParameters, AvFreer<avcodec_parameters_free>>;

// A stream's description that outlives its demuxer. Parameter sets that came in band are in its
// extradata, so a stream gets a new one whenever they change.
struct StreamFormat {
  int number = 0;  // As in StreamPosition.
  AvParameters parameters;
  VideoStream stream;  // Points at those parameters.
};

// One compressed frame from a PacketFeed. It never changes, so any thread may read it.
class Packet {
 public:
  Packet() = default;
  virtual ~Packet() = default;
  Packet(const Packet&) = delete;
  Packet& operator=(const Packet&) = delete;

  // Its bytes, with no times or flags. Throws Error when they are on a disk that has failed.
  virtual AvPacket load() const = 0;

  // With about what it takes besides its bytes, so that a bound holds for tiny ones too.
  std::size_t footprint() const { return size + 400; }

  std::shared_ptr<const StreamFormat> format;
  std::int64_t serial = 0;  // Counts the feed's packets.
  std::size_t size = 0;
  bool key = false;
  std::optional<double> stamp;  // As in StreamPosition.
  bool has_pts = false;         // Without one, as in raw H.264, `time` is in the order of decoding.
  // When it is shown, in seconds, by a Timeline that runs on from one stream into the next.
  double time = 0;
  double duration = 0;  // An estimate, from the packets before it.
};

}  // namespace saccade::video
