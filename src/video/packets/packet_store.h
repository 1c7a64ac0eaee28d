#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <string_view>

#include "video/packets/packet.h"

namespace saccade::video {

AvParameters copy_parameters(const AVCodecParameters& parameters);
void set_extradata(AVCodecParameters& parameters, std::string_view bytes);

// Keeps packets' bytes for as long as anyone refers to them: in memory up to a limit, and past it
// in temporary files that have no name. One thread at a time may use it.
class PacketStore {
 public:
  explicit PacketStore(std::size_t memory) : memory_(memory) {}

  // Sets the size, and leaves the other fields to the caller.
  std::shared_ptr<Packet> keep(const AVPacket& packet);

 private:
  class File;
  class StoredPacket;

  std::shared_ptr<Packet> keep_on_disk(const AVPacket& packet);

  std::size_t memory_;
  std::shared_ptr<std::atomic<std::size_t>> in_memory_ =
      std::make_shared<std::atomic<std::size_t>>(0);
  std::weak_ptr<File> file_;
};

}  // namespace saccade::video
