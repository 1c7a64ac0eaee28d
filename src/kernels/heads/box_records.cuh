#pragma once

#include <cstddef>
#include <cstdint>

#include "compute/sampling.h"
#include "tasks/extra_decoding.h"

// What the kernels of a detector's head hand on to one another, and to the host.
namespace saccade::kernels {

// A mask's place among a batch's words.
struct MaskPlace {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

// An object, in pixels of its frame, and the slot and the candidate that it came from.
struct Found : Detection {
  int slot = 0;
  int candidate = 0;
};

// The arguments of those kernels. Each slot has a record in the result block: a count, room for the
// most detections, and room for all their extras. A request's results are in that of its first.
struct BoxBatch {
  tasks::OutputFormat format;
  tasks::RawOutput output;
  const FrameSlot* slots = nullptr;
  std::byte* results = nullptr;
  // For later kernels, each slot's objects in the device's own memory.
  Found* found = nullptr;
  int* counts = nullptr;

  __host__ __device__ static std::size_t extra_bytes(const tasks::OutputFormat& format) {
    return format.extra.kind == result::ExtraKind::mask ? sizeof(MaskPlace)
                                                        : sizeof(float) * format.extra.values;
  }

  __host__ __device__ static std::size_t extras_offset(const tasks::OutputFormat& format) {
    return sizeof(int) + format.max_detections * sizeof(Detection);
  }

  __host__ __device__ static std::size_t record_bytes(const tasks::OutputFormat& format) {
    return extras_offset(format) + format.max_detections * extra_bytes(format);
  }

  __device__ std::byte* record(int slot) const { return results + slot * record_bytes(format); }
  __device__ Found* found_in(int slot) const { return found + slot * format.max_detections; }

  // By a whole block, once its threads have filled found_in(slot).
  __device__ void write_record(int slot, int count) const {
    __syncthreads();
    const Found* objects = found_in(slot);
    if (threadIdx.x == 0) {
      *reinterpret_cast<int*>(record(slot)) = count;
    }
    for (int index = threadIdx.x; index < count; index += blockDim.x) {
      reinterpret_cast<Detection*>(record(slot) + sizeof(int))[index] = objects[index];
    }
    auto* extras = reinterpret_cast<float*>(record(slot) + extras_offset(format));
    const int values = format.extra.values;
    for (int index = threadIdx.x; index < count * values; index += blockDim.x) {
      const Found& object = objects[index / values];
      extras[index] = decode_extra(format, sample_of(output, format, object.slot), object.candidate,
                                   index % values, slots[object.slot].placement);
    }
  }
};

}  // namespace saccade::kernels
