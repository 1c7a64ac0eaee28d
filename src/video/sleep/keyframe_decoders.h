#pragma once

#include <memory>
#include <optional>

#include "video/decode/decode_loop.h"
#include "video/decode/decoder_choice.h"
#include "video/decode/fair_semaphore.h"

namespace saccade::video {

// The few decoders that sleeping cameras take turns on, for one keyframe at a time. They are apart
// from all others, so that cameras that wake cannot take them. Safe on any thread.
class KeyframeDecoders {
 public:
  // Enough to keep a card's engines busy beside the cameras that are awake.
  static constexpr int most_at_once = 16;

  // A decoder serves only cameras with the same parameter sets, so more are kept than work at once.
  static constexpr int most_kept = 48;

  KeyframeDecoders();

  // Waits for its turn. The loop numbers the frame, and must want it. Nothing for a damaged one.
  // Throws Error as any decoder does.
  std::optional<Frame> decode(const CameraPacket& keyframe, DecodeResources resources,
                              DecodeLoop& loop, Recorder* recorder, const Row& row);

 private:
  FairSemaphore turns_;
  std::shared_ptr<DecoderCache> cache_;
};

}  // namespace saccade::video
