#pragma once

#include <memory>

#include "engine/engine.h"
#include "engine/network.h"

namespace saccade::engine {

std::unique_ptr<Engine> make_cuda_engine(const model::Model& detector, const gpu::Device& device,
                                         const EngineOptions& options);

std::size_t estimate_cuda_memory(const model::Model& detector, const gpu::Device& device,
                                 const EngineOptions& options);

std::unique_ptr<Network> make_cuda_network(const graph::Graph& graph, int batch,
                                           const gpu::Device& device);

}  // namespace saccade::engine
