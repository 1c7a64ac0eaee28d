#pragma once

#include "kernels/layers/windows.h"

namespace saccade::kernels {

// Squeeze-and-excitation of FP16 images, in FP32: each channel is multiplied by a gate, which two
// layers and some functions make from the channels' means.
struct Excitation {
  ImageShape input;
  int output_pitch = 0;
  int squeezed = 0;  // The channels between the layers, padded to a multiple of 4.
  Epilogue squeeze_epilogue;
  Epilogue expand_epilogue;
  int link_count = 0;
  std::array<Link, max_chain_links> gate;  // With scalar operands.
  // For each layer in turn, a row of its filters for each of its input channels, then its bias.
  const float* weights = nullptr;
};

std::size_t workspace_bytes(const Excitation& block);

void launch_excitation(const Excitation& block, const void* input, void* output, float* workspace,
                       gpu::StreamView stream);

}  // namespace saccade::kernels
