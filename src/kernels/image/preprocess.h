#pragma once

#include "compute/operations.h"
#include "compute/sampling.h"
#include "gpu/cuda_owners.h"

namespace saccade::kernels {

// A network's input in device memory, laid out as graph::ImageInput describes.
struct ImageView {
  void* data = nullptr;  // Aligned to 16 bytes.
  int block = 1;         // It divides both sides of the input.
  int pitch = 0;         // A multiple of 8.
  Element element = Element::f16;
};

// Converts, turns, resizes, pads and normalises a whole batch in one launch. `slots` is a table of
// `batch` entries from make_slot, which the device reads when the kernel runs: one captured graph
// serves any mix of pictures. An empty slot's part of the image is left as it was.
void launch_preprocess(const FrameSlot* slots, int batch, const InputFormat& format,
                       const ImageView& image, gpu::StreamView stream);

}  // namespace saccade::kernels
