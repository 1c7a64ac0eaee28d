#pragma once

#include <memory>
#include <optional>

#include "video/packets/access_unit.h"

namespace saccade::video {

// Tells from slice headers whether the pictures that a frame refers to have come. Decoders make up
// those that have not, and say nothing.
class ReferenceCheck {
 public:
  virtual ~ReferenceCheck() = default;

  // Takes each frame in the order of decoding, or parameter sets alone. Nothing when it cannot
  // tell.
  virtual std::optional<bool> has_references(const AccessUnit& frame) = 0;
};

// For H.264 or HEVC.
std::unique_ptr<ReferenceCheck> make_reference_check(AVCodecID codec);

}  // namespace saccade::video
