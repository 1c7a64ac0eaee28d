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

// softmax(scale * queries x keys' + bias) x values, with the scores in FP32 and never stored.
struct Attention {
  int samples = 0;
  int heads = 0;
  int query_count = 0;
  int key_count = 0;
  AttentionWidths widths;  // One of attention_widths.
  float scale = 1;         // Above zero.
  Heads queries;
  Heads keys;
  Heads values;
  Heads output;
  // Null, or [windows, heads, queries, keys]. The samples go through the windows in turn.
  const float* bias = nullptr;
  int windows = 1;
};

void launch_attention(const Attention& attention, gpu::StreamView stream);

// The same by Hopper's own instructions, which pays for a layer with no bias and much work.
bool suits_hopper(const Attention& attention, int multiprocessors);
void launch_hopper_attention(const Attention& attention, int multiprocessors,
                             gpu::StreamView stream);

}  // namespace saccade::kernels
