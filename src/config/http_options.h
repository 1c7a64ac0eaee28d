#pragma once

#include <string>

namespace saccade::config {

// The config's `http` section.
struct HttpOptions {
  enum class Mode { automatic, on, off };

  // `automatic` listens when the run has cameras.
  Mode mode = Mode::automatic;
  std::string host = "127.0.0.1";
  int port = 8470;

  friend bool operator==(const HttpOptions&, const HttpOptions&) = default;
};

}  // namespace saccade::config
