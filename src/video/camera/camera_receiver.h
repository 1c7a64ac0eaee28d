#pragma once

#include <memory>

#include "video/camera/camera_channel.h"

namespace saccade::video {

// Connects, reads into a camera's channel, and connects again, until the channel is closed or has
// been told `done` or `failed`.
class CameraReceiver {
 public:
  // Close the channel first.
  virtual ~CameraReceiver() = default;
};

std::unique_ptr<CameraReceiver> start_receiver(const ReaderOptions& options,
                                               std::shared_ptr<CameraChannel> channel);

}  // namespace saccade::video
