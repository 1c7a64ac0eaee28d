#pragma once

#include <memory>

#include "engine/engine.h"
#include "engine/network.h"

namespace saccade::engine {

std::unique_ptr<Engine> make_cpu_engine(const model::Model& detector, const EngineOptions& options);

std::unique_ptr<Network> make_cpu_network(const graph::Graph& graph, int batch);

}  // namespace saccade::engine
