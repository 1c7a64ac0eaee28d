#pragma once

#include <filesystem>
#include <span>

#include "video/packets/packet_feed.h"

namespace saccade::video {

// Writes packets as they are into an MP4 with its index first. They are a cut from a PacketHistory,
// and not empty. Throws Error, and may then leave part of the file.
void write_clip_file(const std::filesystem::path& path, std::span<const SharedPacket> packets);

}  // namespace saccade::video
