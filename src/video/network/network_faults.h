#pragma once

#include <string_view>

#include "video/camera/camera_error.h"
#include "video/camera/camera_options.h"

// The faults that every protocol meets, in the same words. Causes must hold no secret.
namespace saccade::video {

CameraError unknown_host();
CameraError cannot_connect(std::string_view cause);
CameraError untrusted_certificate(std::string_view cause);
CameraError no_answer(const CameraOptions& options);
CameraError login_refused(bool has_credentials);
CameraError no_such_stream();
CameraError stalled(const CameraOptions& options, std::string_view advice = {});
CameraError not_video();
CameraError forbidden_target();
CameraError connection_closed();
CameraError connection_failed(std::string_view cause);

// Throws CameraError if it would be needed, and cannot be read.
void check_ca_file(const CameraOptions& options);

}  // namespace saccade::video
