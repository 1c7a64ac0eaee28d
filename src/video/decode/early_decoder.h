#pragma once

#include <stop_token>
#include <string>

#include "video/file/reader.h"

namespace saccade::video {

// Leaves an NVDEC decoder for that file in the cache, so that its reader need not wait for the
// driver. It is for another thread to call while the network loads. It does nothing unless the path
// is a regular file whose decoder can be reused, and leaves any fault for the reader to report.
void open_decoder_early(const std::string& path, const DecodeResources& resources,
                        const std::stop_token& stop);

}  // namespace saccade::video
