#pragma once

#include <functional>
#include <memory>

#include "video/decode/decoder_choice.h"

namespace saccade::video {

enum class Pick { passed, picked, past_end };

// Says of each further frame in turn, by its stamp, whether it will be kept.
using Forecast = std::function<Pick(std::int64_t stamp)>;

struct SplitOptions {
  std::function<Forecast()> forecast;  // From the frames that have been received so far.
  bool picks_all = true;
  FallbackNotice on_fallback;
  std::function<bool()> interrupted;  // Once that is true, it may give no more frames.
};

// Gives a file's frames as one decoder would, but reads ahead. It shares segments among as many
// decoders as it needs and may have, and leaves out what no kept frame needs. A frame that was left
// out is still received. No received frame has more than its stamp.
//
// Stamps foretell what each segment gives. Where they cannot, one decoder starts again from the
// segment before and goes on in order. If they were wrong, or there is damage, it does so to the
// end.
//
// The stream must be of a codec that can_be_cut(). Throws as choose_decoder() does.
std::unique_ptr<Decoder> make_split_decoder(const VideoStream& stream,
                                            const DecodeResources& resources, SplitOptions options);

}  // namespace saccade::video
