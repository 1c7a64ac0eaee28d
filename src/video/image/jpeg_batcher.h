#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "video/file/reader.h"

namespace saccade::video {

// Decodes JPEGs on a card's JPEG engines, in batches of what its callers bring at the same time.
// The first picture starts nvJPEG. Safe on any thread.
class JpegBatcher {
 public:
  virtual ~JpegBatcher() = default;

  // Packed RGB in a buffer of the device pool, of which the caller must hold no other. The pitch is
  // that of a multiple of four pixels. Null leaves
  // the picture to the CPU: it is damaged or of another kind, or nvJPEG cannot be used. With the
  // decoder `gpu`, that last cause is an Error.
  virtual std::shared_ptr<Buffer> decode(std::string_view jpeg, int pitch, int rows) = 0;
};

// Null where JPEGs are best left to the CPU, as when the sources are too few to repay the start.
std::shared_ptr<JpegBatcher> make_jpeg_batcher(DecoderChoice choice,
                                               const std::shared_ptr<gpu::BufferPool>& device_pool,
                                               std::size_t source_count);

}  // namespace saccade::video
