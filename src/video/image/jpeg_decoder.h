#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "video/decode/decoder.h"
#include "video/file/reader.h"

namespace saccade::video {

// RGB with the values that OpenCV and Pillow read, and so that models were trained on: exactly from
// libjpeg-turbo, and nearly from nvJPEG where the resources have it. Nothing for a picture that
// both decline or find damaged.
std::optional<Frame> decode_jpeg(std::string_view bytes, VideoStream stream,
                                 const DecodeResources& resources);

// By decode_jpeg, and by libav where that gives nothing.
std::unique_ptr<Decoder> make_jpeg_decoder(const VideoStream& stream,
                                           const DecodeResources& resources);

}  // namespace saccade::video
