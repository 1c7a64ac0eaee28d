#include "bench/ladder/predecoded.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/threads/mailbox.h"

namespace saccade::bench {
namespace {

// Pinning memory takes about as long for a tiny frame as for a large one.
constexpr std::size_t most_frames_for_bytes = 1024;

std::size_t ring_length(const RingSize& size, std::size_t frame_bytes, std::size_t budget) {
  const std::size_t wanted =
      std::max(size.frames, std::min(size.bytes / frame_bytes, most_frames_for_bytes));
  // The rest is for the decoders' reference frames.
  const std::size_t fitting = budget / 2 / frame_bytes;
  return std::min(wanted, fitting) / size.sources + 1;
}

class RingReader final : public video::Reader {
 public:
  RingReader(std::vector<Frame> frames, std::shared_ptr<const gpu::BufferPool> pool)
      : ring_(std::make_shared<Ring>()), pool_(std::move(pool)) {
    ring_->frames = std::move(frames);
    for (std::size_t slot = 0; slot < ring_->frames.size(); ++slot) {
      ring_->idle.put(slot);
    }
  }

  std::optional<Frame> next() override {
    if (ring_->frames.empty()) {
      return std::nullopt;
    }
    const std::size_t slot = ring_->idle.take().value();
    Frame frame = ring_->frames[slot];
    frame.buffer = {frame.buffer.get(),
                    [ring = ring_, slot](const Buffer* /*lent*/) { ring->idle.put(slot); }};
    pool_->return_to_host(*frame.buffer);
    frame.decoded_at = std::chrono::steady_clock::now();
    return frame;
  }

  std::optional<double> progress() const override { return std::nullopt; }
  double frame_rate() const override { return 0; }

 private:
  // Lent frames keep it alive.
  struct Ring {
    std::vector<Frame> frames;
    Mailbox<std::size_t> idle;
  };

  std::shared_ptr<Ring> ring_;
  std::shared_ptr<const gpu::BufferPool> pool_;
};

std::vector<Frame> decode_ring(const pipeline::ReaderFactory& open_reader,
                               const video::ReaderOptions& options, const RingSize& size,
                               std::size_t budget) {
  std::vector<Frame> frames;
  std::size_t length = 1;
  while (frames.size() < length) {
    const std::size_t before = frames.size();
    const std::unique_ptr<video::Reader> reader = open_reader(options);
    while (frames.size() < length) {
      std::optional<Frame> frame = reader->next();
      if (!frame) {
        break;
      }
      if (frame->buffer->memory == Memory::device) {
        throw Error("frames can only be decoded in advance by the CPU");
      }
      length = ring_length(size, frame->buffer->size, budget);
      frames.push_back(std::move(*frame));
    }
    if (frames.size() == before) {
      break;
    }
  }
  return frames;
}

}  // namespace

pipeline::ReaderFactory predecode(pipeline::ReaderFactory open_reader,
                                  std::shared_ptr<const gpu::BufferPool> pool, RingSize size) {
  return [open_reader = std::move(open_reader), pool = std::move(pool),
          size](const video::ReaderOptions& options) {
    return std::make_unique<RingReader>(
        decode_ring(open_reader, options, size, pool->options().budget), pool);
  };
}

}  // namespace saccade::bench
