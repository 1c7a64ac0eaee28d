#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "compute/jpeg_color.h"
#include "gpu/cuda_owners.h"

namespace saccade::video {

struct NvjpegJob {
  std::span<const std::uint8_t> file;
  jpeg::Planes planes;  // In device memory.
};

// nvJPEG on the JPEG engines of the current card, for one thread at a time.
class Nvjpeg {
 public:
  // Loads the library. Throws Error when that is missing, or the card has no such engines.
  Nvjpeg();

  bool supports(std::span<const std::uint8_t> file) const;

  // False when it refuses any of them. Keep the files, and make no further call, until the stream
  // has finished.
  bool decode(std::span<const NvjpegJob> jobs, gpu::StreamView stream) const;

 private:
  using Handle = std::unique_ptr<void, int (*)(void*)>;

  Handle handle_;
  Handle state_;
  Handle parser_;
};

}  // namespace saccade::video
