#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "base/timing/recorder.h"
#include "result/frame.h"
#include "result/when_full.h"
#include "video/libav/video_stream.h"

namespace saccade::video {

using Seconds = std::chrono::duration<double>;

// A description that outlives its connection, as queued packets and a decoder do.
struct CameraStream {
  int number = 0;
  std::unique_ptr<AVCodecParameters, AvFreer<avcodec_parameters_free>> parameters;
  VideoStream video;
};

// Which of its frame's facts follow a packet through the decoder.
struct PacketTimes {
  StreamPosition position;
  double clock = 0;      // Its presentation time, carried on across connections and passes.
  bool is_live = false;  // That time is held to the arrival clock.
  bool in_decoding_order = false;  // The stream has no presentation times, so these stand in.
  TimePoint arrived_at;
  std::optional<WallTime> time;
};

struct CameraPacket {
  AvPacket data;
  std::shared_ptr<const CameraStream> stream;
  PacketTimes times;
  std::int64_t sequence = 0;
  WhenFull when_full = WhenFull::drop;
  bool after_gap = false;  // Packets just before it were lost or left out.

  bool is_damaged() const { return (data->flags & AV_PKT_FLAG_CORRUPT) != 0; }
  bool is_keyframe() const { return (data->flags & AV_PKT_FLAG_KEY) != 0 && !is_damaged(); }

  // An edit list has packets decoded only for the sake of others. They count for nothing.
  int frames() const { return (data->flags & AV_PKT_FLAG_DISCARD) == 0 ? 1 : 0; }
};

struct FrameCounts {
  std::atomic<std::int64_t> received = 0;
  std::atomic<std::int64_t> skipped = 0;
  std::atomic<std::int64_t> undecoded = 0;
  std::atomic<bool> damaged = false;

  // As in SleepStatus.
  struct Sleep {
    std::atomic<bool> asleep = false;
    std::atomic<std::int64_t> frames = 0;
    std::atomic<std::int64_t> wakes = 0;
    std::atomic<std::int64_t> refusals = 0;
  } sleep;
};

}  // namespace saccade::video
