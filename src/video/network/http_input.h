#pragma once

#include <memory>

#include "video/camera/camera_input.h"
#include "video/network/http_answer.h"

namespace saccade::video {

// Opens one connection after another to a camera's HTTP URL, each as its answer calls for: as a
// live stream, as a recording, or as a snapshot address to poll.
class HttpConnector {
 public:
  // The first takes over `options.answer`, if there is one. Throws CameraError.
  std::unique_ptr<CameraInput> open(const ReaderOptions& options);

 private:
  HttpHistory history_;
};

}  // namespace saccade::video
