#pragma once

#include <cstdint>

#include "gpu/cuda_owners.h"
#include "result/picture.h"

namespace saccade::kernels {

// Turns a picture in device memory upright and stretches it to that size, averaging over areas.
// `image` gets width * height pixels of BGRA.
void launch_shrink(const Picture& picture, int width, int height, std::uint32_t* image,
                   gpu::StreamView stream);

}  // namespace saccade::kernels
