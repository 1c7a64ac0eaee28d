#pragma once

#include <optional>

#include "video/libav/libav.h"
#include "video/network/network_access.h"

namespace saccade::video {

// Makes libav verify an rtsps server's certificate, on this thread and while this lives.
//
// Older RTSP demuxers pass no options to their TLS connection. But a connection with no protocol
// whitelist says so in the log just before it opens, and there it can be given them. A blacklist of
// every other protocol stands in for the whitelist. Should that line never come, `is_unverified`
// turns true before a byte is sent, and the caller must end the connection.
class RtspsVerifier {
 public:
  // Changes the options with which the URL is about to be opened.
  RtspsVerifier(const NetworkAccess& access, AVDictionary** options);

  // Ask it from the interrupt callback.
  bool is_unverified() const { return watch_ && !verifying_; }

 private:
  void configure(void* connection);

  const CameraOptions& camera_;
  std::optional<LogWatch> watch_;
  bool verifying_ = false;
};

}  // namespace saccade::video
