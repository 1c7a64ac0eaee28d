#pragma once

#include <memory>

#include "video/reader.h"

namespace saccade::video {

// Decodes a file's keyframes and nothing else. Throws Error.
std::unique_ptr<Reader> open_keyframe_reader(const ReaderOptions& options,
                                             const DecodeResources& resources);

}  // namespace saccade::video
