#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>

#include "video/camera/camera_options.h"

namespace saccade::video {

// Judges whether a skip in RTP's sequence numbers lost anything that matters. TCP loses nothing,
// but a relay may have dropped packets. And some cameras count their sound by the same numbers, or
// start counting again.
class LossWatch {
 public:
  struct Frame {
    std::int64_t stamp = 0;
    std::uint16_t skipped = 0;  // Since the frame before.
    bool starts_afresh = false;
    bool follows_broken = false;         // A picture since is known to have lost a piece.
    std::optional<bool> has_references;  // Where its headers tell.
  };

  explicit LossWatch(Transport transport) : is_reliable_(transport == Transport::tcp) {}

  // For a skip among the packets of one frame.
  bool is_loss(std::uint16_t skipped) const;

  // Takes each frame in turn. True when a picture that it depends on is missing.
  bool follows_loss(const Frame& frame);

 private:
  bool skips_by_habit() const { return harmless_.count() >= 3; }
  std::optional<std::int64_t> count_missing(std::int64_t stamp);

  bool is_reliable_;
  std::bitset<64> harmless_;  // Which of the last frames followed a skip with no frame missing.
  std::optional<std::int64_t> last_stamp_;
  std::array<std::int64_t, 8> steps_{};  // The last, from one stamp to the next.
};

}  // namespace saccade::video
