#include "engine/engine.h"

#include <iterator>

#include "engine/cpu/cpu_engine.h"
#include "engine/cuda/cuda_engine.h"
#include "engine/network.h"

namespace saccade::engine {

BatchResults Lane::predict_changed(std::span<const InferenceRequest> requests,
                                   std::span<const Comparison> /*comparisons*/,
                                   ComparisonTurn turn) {
  turn.pass();
  std::vector<result::Prediction> found = predict(requests);
  return {std::move_iterator(found.begin()), std::move_iterator(found.end())};
}

// Without the toolkit, gpu::select_device never gives a device.

std::unique_ptr<Engine> make_engine(const model::Model& detector,
                                    [[maybe_unused]] const std::optional<gpu::Device>& device,
                                    const EngineOptions& options) {
#if SACCADE_WITH_CUDA
  if (device) {
    return make_cuda_engine(detector, *device, options);
  }
#endif
  return make_cpu_engine(detector, options);
}

std::size_t estimate_memory([[maybe_unused]] const model::Model& detector,
                            [[maybe_unused]] const gpu::Device& device,
                            [[maybe_unused]] const EngineOptions& options) {
#if SACCADE_WITH_CUDA
  return estimate_cuda_memory(detector, device, options);
#else
  return 0;
#endif
}

std::unique_ptr<Network> make_network(const graph::Graph& graph, int batch,
                                      [[maybe_unused]] const std::optional<gpu::Device>& device) {
#if SACCADE_WITH_CUDA
  if (device) {
    return make_cuda_network(graph, batch, *device);
  }
#endif
  return make_cpu_network(graph, batch);
}

}  // namespace saccade::engine
