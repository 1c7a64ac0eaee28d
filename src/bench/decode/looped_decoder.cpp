#include "bench/decode/looped_decoder.h"

namespace saccade::bench {
namespace {

constexpr std::size_t enough_packets = 240;
constexpr std::size_t most_packets = 2400;

std::unique_ptr<video::Decoder> make_decoder(const video::VideoStream& stream,
                                             const std::optional<gpu::Device>& device) {
  if (!device) {
    return video::make_cpu_decoder(stream, std::make_shared<gpu::BufferPool>(gpu::PoolOptions{}),
                                   1);
  }
  const gpu::PoolOptions on_card{.memory = Memory::device, .device_index = device->index};
  return video::make_cuda_decoder(stream, std::make_shared<gpu::BufferPool>(on_card),
                                  video::Surfaces::as_stated);
}

}  // namespace

StoredClip::StoredClip(const std::string& path) : demuxer_(path, {}) {
  while (packets_.size() < most_packets) {
    const AVPacket* packet = demuxer_.read();
    if (packet == nullptr ||
        (packets_.size() >= enough_packets && (packet->flags & AV_PKT_FLAG_KEY) != 0)) {
      break;
    }
    packets_.emplace_back(video::allocated(av_packet_clone(packet)));
  }
  if (packets_.empty()) {
    throw Error("the file holds no frame");
  }
}

LoopedDecoder::LoopedDecoder(const StoredClip& clip, const std::optional<gpu::Device>& device)
    : clip_(&clip), decoder_(make_decoder(clip.stream(), device)) {
  decode_frame();
}

void LoopedDecoder::decode_frame() {
  // A decoder holds back at most this many frames.
  constexpr std::size_t longest_delay = 32;
  const std::vector<video::AvPacket>& packets = clip_->packets();
  const std::size_t give_up_at = sent_ + packets.size() + longest_delay;
  while (decoder_->receive() == nullptr) {
    if (sent_ == give_up_at) {
      throw Error("the file holds no frame that can be decoded");
    }
    decoder_->send(packets[sent_++ % packets.size()].get());
  }
}

}  // namespace saccade::bench
