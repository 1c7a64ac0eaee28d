#pragma once

#include "gpu/cuda_owners.h"
#include "kernels/heads/box_records.cuh"

namespace saccade::kernels {

// For each request with tiles, makes its slots' objects those of its first, and writes its record.
// `order` is a workspace with room for the most detections in each slot.
void launch_merge_tiles(const BoxBatch& batch, int slots, int* order, gpu::StreamView stream);

}  // namespace saccade::kernels
