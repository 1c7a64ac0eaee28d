#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "video/decode/decoder.h"

namespace saccade::video {

struct FallbackOptions {
  std::function<std::unique_ptr<Decoder>(Surfaces)> on_card;
  // Is told why the card refused. It may throw instead of giving a decoder.
  std::function<std::unique_ptr<Decoder>(const std::string& cause)> on_cpu;
  // A stream with no keyframe in this many bytes can only be taken up again at its next one.
  std::size_t history_bytes = std::size_t{64} << 20;
};

// Decodes on the card for as long as the card can. After a refusal it replays the recent packets
// into the next decoder, so that each frame is still given exactly once.
std::unique_ptr<Decoder> make_fallback_decoder(FallbackOptions options);

}  // namespace saccade::video
