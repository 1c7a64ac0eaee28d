#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "gpu/device.h"
#include "result/frame.h"

// What this folder's CUDA-free files need from CUDA. Each throws Error with the cause; in a build
// without the toolkit, no_driver.cpp gives that as the cause.
namespace saccade::gpu::driver {

Device open_device(int index);

// The compute capability that the program's kernels for the current card were compiled for, or 0
// where it has none.
int compiled_capability();

// Any kind but pageable. It is freed with the last reference.
std::shared_ptr<Buffer> allocate(Memory memory, std::size_t bytes, int device_index);

// On the card, in one allocation, which is freed with the last of them.
std::vector<std::shared_ptr<Buffer>> allocate_together(std::size_t bytes, std::size_t count,
                                                       int device_index);

// Moves a managed buffer's pages back in bulk, so that the CPU writes it without faults.
void return_to_host(const Buffer& buffer, int device_index);

}  // namespace saccade::gpu::driver
