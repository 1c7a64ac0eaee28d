#pragma once

#include <array>

#include "compute/jpeg_color.h"
#include "compute/jpeg_scan.h"
#include "gpu/cuda_owners.h"

namespace saccade::kernels {

constexpr int largest_jpeg_batch = 32;
using JpegScans = std::array<jpeg::Scan*, largest_jpeg_batch>;

// Writes jpeg::is_sound() for the first `count` scans, which lie in device memory.
void launch_jpeg_check(const JpegScans& scans, int count, bool* sound, gpu::StreamView stream);

struct JpegConversion {
  jpeg::Planes from;
  std::uint8_t* to = nullptr;  // Packed RGB, with room in each row for a multiple of four pixels.
  int pitch = 0;               // A multiple of four.
};

using JpegConversions = std::array<JpegConversion, largest_jpeg_batch>;

// Writes jpeg::color_at() for the first `count` pictures.
void launch_jpeg_conversion(const JpegConversions& pictures, int count, gpu::StreamView stream);

}  // namespace saccade::kernels
