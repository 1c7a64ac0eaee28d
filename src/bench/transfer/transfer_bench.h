#pragma once

#include "bench/measurement.h"
#include "gpu/bus.h"
#include "gpu/device.h"

namespace saccade::bench {

// Bandwidth by mode, direction, size and number of streams, in about this many seconds or fewer.
// What the card refuses, or what fails, is left out with a note.
Report measure_transfer(gpu::Bus& bus, const gpu::Device& device, double seconds);

// What is left to measure without a card: the CPU copying within host memory.
Report measure_host_copies(double seconds);

}  // namespace saccade::bench
