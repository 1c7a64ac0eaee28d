#pragma once

#include <array>

#include "compute/jpeg_scan.h"
#include "gpu/cuda_owners.h"

namespace saccade::kernels {

constexpr int most_jpeg_scans = 32;
using JpegScans = std::array<jpeg::Scan*, most_jpeg_scans>;

// Writes jpeg::is_sound() for the first `count` scans, which lie in device memory.
void launch_jpeg_check(const JpegScans& scans, int count, bool* sound, gpu::StreamView stream);

}  // namespace saccade::kernels
