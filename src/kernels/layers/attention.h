#pragma once

#include "compute/attention_widths.h"
#include "gpu/cuda_owners.h"

namespace saccade::kernels {

// FP16 rows, aligned to 16 bytes. Strides count elements.
struct Heads {
  void* data = nullptr;
  int sample_stride = 0;
  int head_stride = 0;
  int row_stride = 0;
};

// softmax(scale * queries x keys') x values, with the scores in FP32 and never stored.
struct Attention {
  int samples = 0;
  int heads = 0;
  int query_count = 0;
  int key_count = 0;
  AttentionWidths widths;  // One of attention_widths.
  float scale = 1;
  Heads queries;
  Heads keys;
  Heads values;
  Heads output;
};

void launch_attention(const Attention& attention, gpu::StreamView stream);

}  // namespace saccade::kernels
