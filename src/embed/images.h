#pragma once

#include <memory>

#include "compute/sampling.h"
#include "gpu/device.h"
#include "gpu/pool.h"
#include "result/request.h"
#include "saccade/model.h"

// From a caller's picture to a request that a lane can take.
namespace saccade::embed {

// Reads no pixels. Its buffer spans the caller's memory. Throws std::invalid_argument.
InferenceRequest borrow(const Image& image);

// Whether nearly all of its buffer is pixels, so that it may cross the bus as it is.
bool is_dense(const InferenceRequest& request);

// Moves a borrowed picture into a buffer of the pool's. Rows that the network will not see, as
// with `resize: linear`, are left unwritten.
void stage(InferenceRequest& request, const InputFormat& input, gpu::BufferPool& pool);

// In a build with CUDA. The first throws std::invalid_argument unless that GPU holds the address.
// The second gives an event that follows the stream's work so far.
void check_on_gpu(const void* address, const gpu::Device& device);
std::shared_ptr<CUevent_st> mark_stream(void* stream, const gpu::Device& device);

}  // namespace saccade::embed
