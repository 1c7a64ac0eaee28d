#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "video/camera/camera_decoder.h"
#include "video/clips.h"
#include "video/file/demuxer.h"
#include "video/packets/packet_labeller.h"
#include "video/sleep/sleeper.h"

namespace saccade::video {

// A camera's decoder, fed a file's packets one at a time on this thread.
class FedDecoder {
 public:
  using Loss = std::function<bool(int number, CameraPacket& packet)>;

  explicit FedDecoder(const DecodeResources& resources = cpu_resources(),
                      const ReaderOptions& options = {.name = "clip"})
      : decoder_(options, resources, counts,
                 {.give = [this](Frame frame, WhenFull) { keep(std::move(frame)); },
                  .stopping = [] { return false; },
                  .started = [this] { return ++starts > stale_starts; },
                  .recorder = &recorder}) {
    if (options.camera.sleep) {
      sleeper_.emplace(
          options.name, resources, decoder_, counts,
          Sleeper::Hooks{.is_quiet = [this] { return !frames.empty() && !is_busy(frames.back()); },
                         .offer = std::bind_front(&FedDecoder::offer, this),
                         .give = [this](Frame frame, WhenFull) { keep(std::move(frame)); },
                         .stopping = [] { return false; },
                         .caught_up = [] {}});
    }
  }

  // One pass. `lose` may change a packet, or return true to leave it out.
  void play(const std::filesystem::path& path, const Loss& lose = {}) {
    Demuxer demuxer(path, {});
    labeller_.restart(false);
    bool gap = false;
    for (int number = 0; AVPacket* data = demuxer.read(); ++number) {
      std::optional<CameraPacket> packet = labeller_.label(*data, demuxer.stream());
      if (!packet || !packet->stream) {
        continue;
      }
      counts.received += packet->frames();
      if (lose && lose(number, *packet)) {
        counts.undecoded += packet->frames();
        gap = true;
        continue;
      }
      packet->after_gap = std::exchange(gap, false);
      newest_ = packet->times.arrived_at;
      sleeper_ ? sleeper_->decode(std::move(*packet)) : decoder_.decode(std::move(*packet));
    }
  }

  // Returns whether the counts add up.
  bool finish() {
    sleeper_ ? sleeper_->flush() : decoder_.flush();
    decoder_.discard();
    return counts.received == std::ssize(frames) + counts.skipped + counts.undecoded;
  }

  // With `sleep`, this stands for the detector and the tracker.
  std::function<bool(const Frame&)> is_busy = [](const Frame&) { return false; };

  FrameCounts counts;
  Recorder recorder;
  std::vector<Frame> frames;
  int starts = 0;
  int stale_starts = 0;  // How many come too late for their first packet.
  int late = 0;          // Frames that came out only after a later packet.

 private:
  bool offer(const Frame& keyframe) {
    if (is_busy(keyframe)) {
      return false;
    }
    keep(keyframe);
    return true;
  }

  void keep(Frame frame) {
    late += frame.arrived_at == newest_ ? 0 : 1;
    frames.push_back(std::move(frame));
  }

  PacketLabeller labeller_;
  TimePoint newest_;
  CameraDecoder decoder_;
  std::optional<Sleeper> sleeper_;
};

inline bool same_luma(const Picture& one, const Picture& other) {
  bool same = one.width == other.width && one.height == other.height;
  for (int y = 0; same && y < one.height; ++y) {
    const std::uint8_t* row = one.planes[0].data + std::ptrdiff_t{y} * one.planes[0].pitch;
    same = std::equal(row, row + one.width * one.planes[0].step,
                      other.planes[0].data + std::ptrdiff_t{y} * other.planes[0].pitch);
  }
  return same;
}

}  // namespace saccade::video
