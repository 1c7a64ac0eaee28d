#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "compute/cells.h"
#include "gpu/cuda_owners.h"

namespace saccade::engine::cuda {

// The card's memory for the sources' references, which an engine's lanes share. It grows with the
// number of sources at work, and is never freed before the engine is: that would stall the card.
class References {
 public:
  explicit References(int cells_each) : cells_each_(cells_each) {}

  // Null when the card is full. It may outlive this object, but must not be used then.
  std::shared_ptr<Cell> take();

  // Recorded after each batch's comparison, and awaited before the next one's. It is for the lane
  // whose turn it is.
  const gpu::Event& compared() const { return compared_; }

 private:
  struct Spares {
    std::mutex mutex;
    std::vector<Cell*> cells;
  };

  bool grow();

  int cells_each_;
  bool warned_ = false;
  std::vector<gpu::DeviceBuffer> blocks_;
  const std::shared_ptr<Spares> spares_ = std::make_shared<Spares>();
  gpu::Event compared_;
};

}  // namespace saccade::engine::cuda
