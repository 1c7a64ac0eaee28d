#pragma once

#include <mutex>
#include <shared_mutex>

// Keeps the making and freeing of NVDEC decoders apart from the capture of graphs. Together, on
// any two threads, they can crash the driver.
namespace saccade::gpu {

using DecoderChange = std::shared_lock<std::shared_mutex>;

// Any number at once. A thread must not begin a second while it holds one.
DecoderChange begin_decoder_change();

// Waits only for the changes that have begun.
std::unique_lock<std::shared_mutex> begin_capture();

}  // namespace saccade::gpu
