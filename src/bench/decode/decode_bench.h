#pragma once

#include <optional>
#include <string>

#include "bench/measurement.h"
#include "gpu/device.h"

namespace saccade::bench {

struct DecodeBenchOptions {
  int streams = 28;    // On NVDEC. The largest cards have 7 decoders, and 4 streams fill each.
  int cores = 0;       // With a stream each. 0 leaves the CPU out.
  double seconds = 1;  // For each of the two.
};

// Times the device's NVDEC and the CPU's cores on the start of a video, one after the other.
// Throws Error when the file cannot be read, or neither can decode it.
Report measure_decoders(const std::string& path, const std::optional<gpu::Device>& device,
                        const DecodeBenchOptions& options);

}  // namespace saccade::bench
