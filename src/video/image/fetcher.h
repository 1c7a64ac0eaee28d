#pragma once

#include <memory>
#include <string>

#include "base/timing/recorder.h"
#include "gpu/transfer.h"
#include "result/frame.h"

namespace saccade::video {

// Brings frames from device memory to the host, on a stream of its own.
class Fetcher {
 public:
  virtual ~Fetcher() = default;

  // The picture is valid until the next call.
  virtual Picture fetch(const Frame& frame) = 0;
};

struct FetcherOptions {
  gpu::TransferOptions transfer;
  std::shared_ptr<Recorder> recorder;  // May be null.
  std::string row_name;                // Of its stream.
};

std::unique_ptr<Fetcher> make_fetcher(int device_index, const FetcherOptions& options = {});

}  // namespace saccade::video
