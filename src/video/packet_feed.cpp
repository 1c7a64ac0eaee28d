#include "video/packet_feed.h"

namespace saccade::video {

// PLACEHOLDER
void PacketFeed::begin_stream(int, const VideoStream&) {}
void PacketFeed::publish(const AVPacket&) {}
void PacketFeed::end_stream() {}

}  // namespace saccade::video
