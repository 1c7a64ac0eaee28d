#pragma once

#include "video/camera/camera_channel.h"

namespace saccade::video {

// The work of a camera's receiving thread: connects, reads, and connects again, until the channel
// is closed or has been told `done` or `failed`.
void receive_camera(ReaderOptions options, CameraChannel& channel) noexcept;

}  // namespace saccade::video
