#include "video/camera.h"

#include "base/error.h"

namespace saccade::video {

bool is_camera(const std::string& url, const CameraOptions& options) {
  return is_url(url) || options.loop || options.realtime.value_or(false);
}

// PLACEHOLDER
std::unique_ptr<Camera> open_camera(const ReaderOptions&, const DecodeResources&, CameraListener&,
                                    Recorder*) {
  throw Error("this version cannot read cameras");
}

CameraProbe probe_camera(const ReaderOptions&, const DecodeResources&) {
  throw Error("this version cannot read cameras");
}

}  // namespace saccade::video
