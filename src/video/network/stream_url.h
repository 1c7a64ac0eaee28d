#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/secrets/secrets.h"
#include "video/camera/camera_options.h"

namespace saccade::video {

enum class Protocol { rtsp, http, rtmp, srt };

// A source's URL and credentials, in the form that its protocol takes.
struct StreamUrl {
  Protocol protocol = Protocol::rtsp;
  bool encrypted = false;  // With TLS.
  bool has_credentials = false;
  std::string text;  // For libav's protocols, with the credentials inside.
  std::string host;  // These four are for RTSP.
  int port = 0;
  std::string username;
  Secret password;
  Secret passphrase;            // For SRT.
  std::vector<Secret> secrets;  // Each form in which libav or a server could repeat one.
};

// Throws CameraError, whose message shows no part of the URL but its scheme.
StreamUrl parse_stream_url(const std::string& url, const CameraOptions& options);

// Where an RTSP server's redirect leads, with the same credentials unless it has its own. Nothing
// for a malformed URL, another protocol, or one that gives up TLS.
std::optional<StreamUrl> redirected(const StreamUrl& from, const std::string& location);

bool is_rtsp_url(const std::string& url);

// Whether it is http or https, and its path ends as that of a recorded video or a picture does.
bool is_recording_url(const std::string& url);

}  // namespace saccade::video
