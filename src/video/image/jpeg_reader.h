#pragma once

#include <functional>
#include <memory>

#include "video/file/reader.h"

namespace saccade::video {

using ReaderMaker = std::function<std::unique_ptr<Reader>()>;

// Reads a local .jpg file without libav, whose probing takes longer than the GPU's decoding. Null
// for any other source. If the picture proves unusual or damaged, it passes on what `by_libav`
// reads.
std::unique_ptr<Reader> open_jpeg_reader(const ReaderOptions& options,
                                         const DecodeResources& resources, ReaderMaker by_libav);

}  // namespace saccade::video
