#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "base/secrets/secrets.h"

namespace saccade::video {

enum class Transport { tcp, udp };

// The keys of a source that say how it is read. Times are in seconds.
struct CameraOptions {
  std::string username;  // These two beat the URL's own.
  Secret password;
  Transport transport = Transport::tcp;
  double open_timeout = 10;
  double probe_timeout = 10;
  double stall_timeout = 10;  // With no video packet.
  double reconnect_min = 0.5;
  double reconnect_max = 30;
  bool tls_verify = true;
  std::filesystem::path ca_file;
  bool keyframes_only = false;
  bool sleep = false;            // Decodes only keyframes while nothing happens.
  bool loop = false;             // For a file.
  std::optional<bool> realtime;  // Plays a file at its own rate. The same as `loop` unless set.

  bool sleeps() const { return sleep && !keyframes_only; }

  friend bool operator==(const CameraOptions&, const CameraOptions&) = default;
};

// How a camera with `sleep` has fared.
struct SleepStatus {
  bool asleep = false;
  std::int64_t frames = 0;  // Slept through. They are among the skipped.
  std::int64_t wakes = 0;
  std::int64_t refusals = 0;  // Times that it lost frames because too many others were awake.
};

// Whether a source is for a Camera: a stream's URL, or a file that loops or plays at its own rate.
// Any other is for a Reader, the URL of a recording too.
bool is_camera(const std::string& url, const CameraOptions& options);

}  // namespace saccade::video
