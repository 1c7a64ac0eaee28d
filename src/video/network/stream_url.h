#pragma once

#include <string>
#include <vector>

#include "base/secrets/secrets.h"
#include "video/camera/camera_options.h"

namespace saccade::video {

enum class Protocol { rtsp, http, rtmp, srt };

// A source's URL and credentials, in the form that libav takes.
struct StreamUrl {
  Protocol protocol = Protocol::rtsp;
  bool encrypted = false;  // With TLS.
  bool has_credentials = false;
  std::string text;
  Secret passphrase;            // For SRT.
  std::vector<Secret> secrets;  // Each form in which libav or a server could repeat one.
};

// Throws CameraError, whose message shows no part of the URL but its scheme.
StreamUrl parse_stream_url(const std::string& url, const CameraOptions& options);

// Whether it is http or https, and its path ends as that of a recorded video or a picture does.
bool is_recording_url(const std::string& url);

}  // namespace saccade::video
