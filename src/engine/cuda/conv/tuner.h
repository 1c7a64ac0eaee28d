#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "engine/cuda/conv/convolution.h"
#include "gpu/device.h"

namespace saccade::engine::cuda {

// By each shape's to_string.
using Convolutions = std::map<std::string, Convolution>;

// The fastest correct way to run each shape: from the plan cache, or by building candidates on all
// cores and then timing them. In between it calls `await_quiet`, which must not return until the
// caller has no other work on the card.
Convolutions choose_convolutions(
    std::span<const kernels::ConvShape> shapes, const gpu::Device& device,
    const std::function<void()>& await_quiet = [] {});

}  // namespace saccade::engine::cuda
