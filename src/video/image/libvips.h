#pragma once

#include <string_view>

#include "video/libav/host_frames.h"

// Reads pictures with libvips. It brings dozens of libraries with it, so it is loaded at the first
// call, and the program starts without it.
namespace saccade::video {

struct LoadedPicture {
  HostPicture pixels;  // Grey or RGB, in 8 or 16 bits.
  Orientation orientation;
};

// Throws DamagedFile when the bytes cannot be decoded, and Error when libvips is not installed or
// the picture is too large.
LoadedPicture load_picture(std::string_view bytes, const HostFrames& frames);

}  // namespace saccade::video
