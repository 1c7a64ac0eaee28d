#pragma once

#include <memory>

#include "video/camera/camera.h"

namespace saccade::video {

// As open_camera, but `logged` says whether changes of state go to the log.
std::unique_ptr<Camera> start_camera(const ReaderOptions& options, const DecodeResources& resources,
                                     CameraListener& listener, Recorder* recorder, bool logged);

}  // namespace saccade::video
