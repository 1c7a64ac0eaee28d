#pragma once

#include <memory>
#include <optional>

#include "engine/engine.h"

namespace saccade::bench {

// The usual way to run a detector, as a baseline: OpenCV makes float tensors, the network's raw
// outputs come back whole, and boxes are found on the CPU. It has one lane, which takes host frames
// only. Of the options it reads the batch size and the recorder.
std::unique_ptr<engine::Engine> make_host_ends_engine(const model::Model& detector,
                                                      const std::optional<gpu::Device>& device,
                                                      const engine::EngineOptions& options);

}  // namespace saccade::bench
