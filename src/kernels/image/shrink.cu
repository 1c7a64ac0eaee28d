#include "kernels/image/shrink.h"

#include "kernels/image/area_average.h"

namespace saccade::kernels {
namespace {

constexpr int tile_width = 32;
constexpr int tile_height = 8;

template <typename Sample>
__global__ void __launch_bounds__(tile_width* tile_height)
    shrink(FrameSlot slot, std::uint32_t* __restrict__ image) {
  const int x = blockIdx.x * tile_width + threadIdx.x;
  const int y = blockIdx.y * tile_height + threadIdx.y;
  if (x < slot.placement.width && y < slot.placement.height) {
    image[y * slot.placement.width + x] = area_average<Sample>(slot, x, y);
  }
}

}  // namespace

void launch_shrink(const Picture& picture, int width, int height, std::uint32_t* image,
                   gpu::StreamView stream) {
  const FrameSlot slot = make_slot(picture, {.width = width, .height = height, .resized = {}});
  const dim3 grid((width + tile_width - 1) / tile_width, (height + tile_height - 1) / tile_height);
  const auto kernel = picture.bit_depth > 8 ? shrink<std::uint16_t> : shrink<std::uint8_t>;
  kernel<<<grid, dim3(tile_width, tile_height), 0, stream>>>(slot, image);
  gpu::check(cudaGetLastError(), "launching the snapshot kernel");
}

}  // namespace saccade::kernels
