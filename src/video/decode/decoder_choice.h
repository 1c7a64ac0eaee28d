#pragma once

#include <functional>
#include <memory>
#include <string>

#include "video/decode/decoder.h"
#include "video/file/reader.h"

namespace saccade::video {

using FallbackNotice = std::function<void(const std::string& cause)>;

// Logs that this source has moved to the CPU, the first time that it does. Safe on any thread.
FallbackNotice log_fallback_once(std::string name);

// Throws Error for a picture of more than most_pixels().
void check_size(int width, int height, bool single_picture);

bool may_use_card(const DecodeResources& resources);

// The stream must outlive the decoder. Throws Error, also for a picture past the limit.
std::unique_ptr<Decoder> choose_decoder(const VideoStream& stream, const DecodeResources& resources,
                                        const FallbackNotice& on_fallback);

}  // namespace saccade::video
