#pragma once

#include <string>

#include "base/error.h"
#include "video/camera/camera.h"

namespace saccade::video {

// Its message holds no secret.
class CameraError : public Error {
 public:
  CameraError(CameraFault fault, const std::string& cause) : Error(cause), fault_(fault) {}

  CameraFault fault() const { return fault_; }

 private:
  CameraFault fault_;
};

}  // namespace saccade::video
