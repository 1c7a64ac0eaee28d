#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/cuda/context.h"
#include "gpu/device.h"
#include "kernels/layers/windows.h"

// The ways to run a convolution on the GPU, among which the tuner chooses.
namespace saccade::engine::cuda {

// Names the shape in logs and in the plan cache.
std::string to_string(const kernels::ConvShape& shape);

// One way to run a convolution of one shape, with its epilogue. Safe on any thread.
struct Convolution {
  std::string name;                   // For logs.
  std::function<std::string()> save;  // Its provider's name, then what that needs to restore it.
  std::function<void(const kernels::ConvData&, const Queue&)> launch;
  std::size_t workspace_bytes = 0;
  bool can_run_backwards = false;
};

// Makes convolutions of one kind. Its functions are called on many threads at once.
struct Provider {
  std::string_view name;  // Saved plans start with it, so it must not start another's name.
  // Those that are worth timing, or none when it cannot serve the shape or the GPU.
  std::vector<Convolution> (*build)(const gpu::Device&, const CudnnHandle&,
                                    const kernels::ConvShape&);
  // From the text after the name. Throws CudnnError to have the plan built again.
  Convolution (*restore)(const CudnnHandle&, const kernels::ConvShape&, std::string_view saved);
};

extern const Provider tiled_provider;     // Our own tensor-core kernel, for Hopper.
extern const Provider mma_provider;       // Our own tensor-core kernel, from Turing on.
extern const Provider wide_provider;      // Hopper's too, for many channels and filters.
extern const Provider strips_provider;    // Our own, for depthwise layers with common windows.
extern const Provider fused_provider;     // One cuDNN kernel, on the tensors where they lie.
extern const Provider staged_provider;    // The same on dense copies of them.
extern const Provider separate_provider;  // cuDNN on dense copies, then our own epilogue.
extern const Provider own_provider;       // Our own: fast for depthwise layers, correct for any.

// The providers of a round compete. A later round gets only the shapes that are still unserved.
using Round = std::vector<const Provider*>;
std::span<const Round> provider_rounds();

Convolution restore_convolution(const CudnnHandle& handle, const kernels::ConvShape& shape,
                                std::string_view saved);

}  // namespace saccade::engine::cuda
