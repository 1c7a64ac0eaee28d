#pragma once

#include <cstddef>
#include <memory>

#include "base/frame.h"
#include "gpu/device.h"

// What this folder's CUDA-free files need from CUDA. Each throws Error with the cause; in a build
// without the toolkit, no_driver.cpp gives that as the cause.
namespace saccade::gpu::driver {

Device open_device(int index);

// Pinned or device memory, freed with the last reference.
std::shared_ptr<Buffer> allocate(Memory memory, std::size_t bytes, int device_index);

}  // namespace saccade::gpu::driver
