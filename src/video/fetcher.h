#pragma once

#include <memory>

#include "base/frame.h"

namespace saccade::video {

// Brings frames from device memory to the host, on a stream of its own.
class Fetcher {
 public:
  virtual ~Fetcher() = default;

  // The picture is valid until the next call.
  virtual Picture fetch(const Frame& frame) = 0;
};

std::unique_ptr<Fetcher> make_fetcher(int device_index);

}  // namespace saccade::video
