#pragma once

#include <functional>
#include <memory>
#include <string>

#include "video/decode/decoder.h"
#include "video/decode/decoder_cache.h"

namespace saccade::video {

struct ReuseOptions {
  std::shared_ptr<DecoderCache> cache;
  std::function<std::unique_ptr<Decoder>()> make;
  std::string maker;  // Equal only where `make` gives decoders that can stand in for each other.
};

// Whether a decoder that starts at this packet can afterwards go on with another stream.
bool can_share_decoder(const AVPacket& first, const VideoStream& stream);

// At the first packet, takes a decoder that has finished a like H.264 or HEVC stream, or else makes
// one. The frames are those of a new decoder. When destroyed, it shelves the decoder if it is fit.
std::unique_ptr<Decoder> make_reusing_decoder(const VideoStream& stream, ReuseOptions options);

}  // namespace saccade::video
