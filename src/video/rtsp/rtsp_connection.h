#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "video/network/stream_url.h"

namespace saccade::video {

// A TCP or TLS connection to an RTSP server that never blocks. libcurl looks up the name, tunnels
// through a proxy and checks the certificate. Every fault is a CameraError.
class RtspConnection {
 public:
  RtspConnection(StreamUrl url, CameraOptions options);
  ~RtspConnection();
  RtspConnection(const RtspConnection&) = delete;
  RtspConnection& operator=(const RtspConnection&) = delete;

  // Call it now and then, until it returns true.
  bool connect();

  int socket() const;
  std::string local_address() const;
  std::string server_address() const;

  // The bytes read, which are 0 when there are none yet. Nothing once the server has closed it.
  std::optional<std::size_t> read(std::span<char> buffer);

  // Erases what it has sent. The next read finds any fault.
  void write(std::string& bytes);

  static constexpr std::size_t largest_read = 1 << 18;

 private:
  struct Handles;

  void start(const std::string& pinned_keys);
  [[noreturn]] void refuse(int code) const;

  StreamUrl url_;
  CameraOptions options_;
  std::unique_ptr<Handles> handles_;
  bool is_pinned_ = false;
};

}  // namespace saccade::video
