#pragma once

#include <cstddef>
#include <memory>

#include "gpu/pool.h"
#include "pipeline/pipeline.h"

namespace saccade::bench {

// What the rings of all the sources hold together.
struct RingSize {
  std::size_t sources = 1;
  std::size_t frames = 1;  // At least this many, which should be more than can be in flight.
  // At least this much, so that a frame has left the card's caches before it comes again.
  std::size_t bytes = std::size_t{256} << 20;
};

// Readers that decode a ring of frames into the pool when they are opened, and then lend those
// frames in turn for ever, each to one holder at a time. A short source is read several times over.
// The rings are smaller than asked where the pool's budget is, or where frames are tiny.
pipeline::ReaderFactory predecode(pipeline::ReaderFactory open_reader,
                                  std::shared_ptr<const gpu::BufferPool> pool, RingSize size);

}  // namespace saccade::bench
