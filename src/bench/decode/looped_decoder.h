#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gpu/device.h"
#include "video/decode/decoder.h"
#include "video/file/demuxer.h"

// Decoders with nothing around them: no file to read, and nobody to take the frames.
namespace saccade::bench {

// The first whole GOPs of a video, in memory.
class StoredClip {
 public:
  // Throws Error when the file has no video.
  explicit StoredClip(const std::string& path);

  const video::VideoStream& stream() const { return demuxer_.stream(); }
  const std::vector<video::AvPacket>& packets() const { return packets_; }

 private:
  video::Demuxer demuxer_;
  std::vector<video::AvPacket> packets_;
};

// Decodes a clip over and over.
class LoopedDecoder {
 public:
  // On the device's NVDEC, or else on one core. Decodes a frame, so that the driver has made its
  // decoder. Throws Error, which is a CardRefusal when NVDEC declines. The clip must outlive it.
  LoopedDecoder(const StoredClip& clip, const std::optional<gpu::Device>& device);

  void decode_frame();

 private:
  const StoredClip* clip_;
  std::unique_ptr<video::Decoder> decoder_;
  std::size_t sent_ = 0;
};

}  // namespace saccade::bench
