#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "video/camera/camera_decoder.h"
#include "video/sleep/packet_growth.h"
#include "video/sleep/wake_queue.h"

namespace saccade::video {

// Stands before the decoder of a camera with `sleep`, and keeps packets from it while nothing
// happens.
//
// Asleep, it holds the packets since the last keyframe, and offers each keyframe's picture on
// trial. One that is taken becomes a result, and the packets before it are skipped. One that is
// refused has left no trace: the camera wakes, and all that is held goes through its decoder, with
// that keyframe in its place. So results are always in order, and none comes twice.
class Sleeper {
 public:
  struct Hooks {
    // These three are as in CameraListener.
    std::function<bool()> is_quiet;
    std::function<bool(const Frame& keyframe)> offer;
    std::function<void(Frame frame, WhenFull when_full)> give;
    std::function<bool()> stopping;
    std::function<void()> caught_up;  // What was held is decoded, and newer packets have piled up.
    Recorder* recorder = nullptr;
  };

  // It starts asleep. The decoder and the counts must outlive it.
  Sleeper(const std::string& name, DecodeResources resources, CameraDecoder& decoder,
          FrameCounts& counts, Hooks hooks);

  // These two are as the decoder's. After an exception from either, call settle().
  void decode(CameraPacket packet);
  void flush();

  // Counts whatever it holds, and lets go of its right to a decoder.
  void settle();

  bool is_asleep() const { return !awake_since_; }

 private:
  void begin_group(CameraPacket keyframe);
  bool can_sleep_from(const CameraPacket& keyframe);
  void sleep_on(CameraPacket keyframe);
  void hold(CameraPacket packet);
  bool claim_decoder();
  void wake();
  void fall_asleep();
  void forget_held();

  Row row_;
  DecodeResources resources_;
  CameraDecoder& decoder_;
  FrameCounts& counts_;
  Hooks hooks_;
  PacketGrowth growth_;
  std::shared_ptr<const CameraStream> stream_;
  Hourly sleepless_warning_;
  Hourly crowding_warning_;

  std::optional<double> awake_since_;      // By the packets' clock.
  std::optional<WakeQueue::Claim> claim_;  // While it is awake, or wants to be.
  bool was_refused_ = false;               // That claim has cost frames.
  std::deque<CameraPacket> held_;          // Empty while it is awake.

  // Of the present group of pictures.
  std::optional<double> group_start_;
  std::size_t group_bytes_ = 0;
  double clock_ = 0;
};

}  // namespace saccade::video
