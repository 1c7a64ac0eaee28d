#pragma once

#include "video/camera/camera_receiver.h"

namespace saccade::video {

// For an rtsp or rtsps URL. It has no thread of its own.
std::unique_ptr<CameraReceiver> start_rtsp_receiver(const ReaderOptions& options,
                                                    std::shared_ptr<CameraChannel> channel);

}  // namespace saccade::video
