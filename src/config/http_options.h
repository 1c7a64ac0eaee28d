#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/secrets/secrets.h"

namespace saccade::config {

// The config's `http` section.
struct HttpOptions {
  enum class Mode { automatic, on, off };

  // `automatic` listens when the run has cameras.
  Mode mode = Mode::automatic;
  std::string host = "127.0.0.1";  // An address, without brackets, or a name.
  int port = 8470;                 // 0 takes any that is free.
  Secret token;
  bool allow_unauthenticated = false;
  std::vector<std::string> allowed_hosts;  // In lower case.

  // These three are for the sources that the API adds.
  std::vector<std::string> allowed_schemes{"rtsp", "rtsps"};
  std::vector<std::filesystem::path> allowed_folders;
  std::size_t max_sources = 1024;

  std::size_t max_body_kb = 256;
  std::size_t max_clients = 256;  // Streams are counted apart.
  std::size_t max_streams = 64;
  double timeout = 10;  // Seconds for a request to arrive, and for a reply to make progress.

  friend bool operator==(const HttpOptions&, const HttpOptions&) = default;
};

// Whether it is an IPv4 or IPv6 address.
bool is_address(const std::string& host);

// Whether it is `localhost`, or an address that only this machine can reach.
bool is_loopback(const std::string& host);

}  // namespace saccade::config
