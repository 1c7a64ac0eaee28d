#pragma once

#include "result/frame.h"
#include "video/libav/host_frames.h"

namespace saccade::video {

// Sensors of 10 to 14 bits, and thermal cameras, fill a small part of a 16-bit picture's range, and
// a network would see it as black or plain grey. Such a frame comes back with that part spread over
// 8 bits. Any other comes back as it is.
Frame stretch_narrow_range(Frame frame, const HostFrames& frames);

}  // namespace saccade::video
