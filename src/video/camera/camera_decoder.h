#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "video/camera/camera_timing.h"
#include "video/decode/decode_loop.h"
#include "video/decode/decoder_choice.h"

namespace saccade::video {

// Decodes packets that come with gaps, and from one stream after another, into whole pictures only.
// It keeps its decoder where that is safe. Every packet ends up given, skipped or undecoded.
class CameraDecoder {
 public:
  struct Hooks {
    std::function<void(Frame frame, WhenFull when_full)> give;
    std::function<bool()> stopping;
    // A new decoder has taken its first packet. False says that this is too old to be given.
    std::function<bool()> started;
    Recorder* recorder = nullptr;
  };

  CameraDecoder(const ReaderOptions& options, DecodeResources resources, FrameCounts& counts,
                Hooks hooks);

  // After an exception from either, call discard().
  void decode(CameraPacket packet);

  // No packet will follow for a while: gives the frames that the decoder holds back.
  void flush();

  // Counts whatever has not been given, and never gives it.
  void settle();

  // The same, and lets go of the decoder.
  void discard();

  const FramePicker& picker() const { return loop_.picker(); }

  // Others have numbered some frames meanwhile. It must hold none of its own.
  void go_on_from(const FramePicker& picker) { loop_.go_on_from(picker); }

  // Whether a new decoder would give this keyframe and all that follows it, whole.
  bool can_start_at(const CameraPacket& keyframe) const;

 private:
  struct Pending {
    std::int64_t serial = 0;
    PacketTimes times;
    WhenFull when_full = WhenFull::drop;
  };

  bool is_clean_start(const CameraPacket& keyframe) const;
  void enter(const CameraPacket& keyframe);
  void note_group(const CameraPacket& packet);
  bool can_hold(const CameraPacket& packet) const;
  void skip_held();
  void send(CameraPacket packet);
  void expect_frame(CameraPacket& packet);
  bool start_decoder(const CameraPacket& first);
  std::shared_ptr<void> take_turn() const;
  void give_frames(std::optional<AVPacket*> input);
  std::optional<Frame> next_frame(WhenFull& when_full);
  std::optional<Pending> take_pending(std::int64_t serial);
  void check_decoder();
  void abandon_pending(TimePoint arrived_before = TimePoint::max());
  void finish();

  Row row_;
  double fps_;
  bool keyframes_only_;
  DecodeResources resources_;
  FrameCounts& counts_;
  Hooks hooks_;
  FallbackNotice on_fallback_;
  Hourly damage_warning_;
  DecodeLoop loop_;
  std::shared_ptr<void> counted_;

  std::shared_ptr<const CameraStream> stream_;
  bool needs_keyframe_ = true;
  bool reorders_ = false;  // Whether the stream's frames have been seen to come out late.

  // Packets that `fps` has no use for, unless a wanted frame turns out to depend on them.
  std::deque<CameraPacket> held_;
  double group_start_ = 0;
  double group_span_ = 0;  // From the previous keyframe to the last frame before this one.
  double last_clock_ = 0;

  std::shared_ptr<const CameraStream> decoder_stream_;  // The decoder points into it.
  std::unique_ptr<Decoder> decoder_;
  std::shared_ptr<void> turn_;
  std::deque<Pending> pending_;
  std::int64_t next_serial_ = 0;
  std::int64_t damage_seen_ = 0;
  int fruitless_keyframes_ = 0;
  bool on_cpu_ = false;  // The last frame was.
  // A decoder that starts at a recovery point complains of the pictures that it has not seen: until
  // its first frame, and in frames that are shown before that point.
  bool recovering_ = false;
  std::optional<double> recovery_point_;
};

}  // namespace saccade::video
