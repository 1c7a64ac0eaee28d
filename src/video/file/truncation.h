#pragma once

#include <istream>
#include <string_view>

namespace saccade::video {

// Whether a file stops short of the end that its own structure promises. libav takes most such
// files for whole ones. `demuxer` is libav's name for the format; one with no such promise passes.
bool is_truncated(std::istream& file, std::string_view demuxer);

}  // namespace saccade::video
