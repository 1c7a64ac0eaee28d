#pragma once

#include <array>
#include <vector>

#include "kernels/layers/windows.h"

// A convolution as one matrix product on Hopper's tensor cores, for layers with many channels and
// filters. Unlike the tiled one, it keeps neither weights nor borders. In return its tiles are
// wider, run on across pictures, and are shared evenly among the multiprocessors.
namespace saccade::kernels {

// The kernel has an instance for each.
struct WideForm {
  int filters = 0;
  int warpgroups = 0;  // Each has 64 pixels.

  constexpr int pixels() const { return warpgroups * 64; }

  friend bool operator==(const WideForm&, const WideForm&) = default;
};

constexpr std::array<WideForm, 8> wide_forms{
    {{256, 2}, {192, 3}, {192, 2}, {128, 3}, {128, 2}, {96, 3}, {64, 3}, {64, 2}}};

struct WideTiling {
  WideForm form;
  int blocks = 0;
};

// Those that are worth timing. None if the kernel cannot run the shape.
std::vector<WideTiling> propose_wide_tilings(const ConvShape& shape, int multiprocessors);

void launch_wide_conv(const ConvShape& shape, const WideTiling& tiling, const ConvData& data,
                      gpu::StreamView stream);

}  // namespace saccade::kernels
