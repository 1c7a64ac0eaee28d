#include "kernels/image/jpeg.h"

#include <algorithm>

namespace saccade::kernels {
namespace {

struct AnyInBlock {
  __device__ bool operator()(bool own) const { return __syncthreads_or(own ? 1 : 0) != 0; }
};

__global__ void __launch_bounds__(jpeg::check_threads)
    check_scans(const __grid_constant__ JpegScans scans, bool* sound) {
  constexpr unsigned vectors = sizeof(jpeg::Scan) / sizeof(uint4);
  __shared__ uint4 copy[vectors];
  jpeg::Scan* scan = scans[blockIdx.x];
  for (unsigned index = threadIdx.x; index < vectors; index += blockDim.x) {
    copy[index] = reinterpret_cast<const uint4*>(scan)[index];
  }
  __syncthreads();
  const bool verdict = jpeg::is_sound(*reinterpret_cast<const jpeg::Scan*>(copy),
                                      reinterpret_cast<jpeg::Chunk*>(scan + 1), threadIdx.x,
                                      blockDim.x, AnyInBlock{});
  if (threadIdx.x == 0) {
    sound[blockIdx.x] = verdict;
  }
}

constexpr int pixels_per_thread = 4;
constexpr int tile_threads = 32;
constexpr int tile_rows = 8;

// The pictures of a batch differ in size, so a block takes whole rows.
__global__ void __launch_bounds__(tile_threads* tile_rows)
    convert(const __grid_constant__ JpegConversions pictures) {
  const JpegConversion& picture = pictures[blockIdx.y];
  const jpeg::Planes& from = picture.from;
  const int y = blockIdx.x * tile_rows + threadIdx.y;
  if (y >= from.height) {
    return;
  }
  std::uint8_t* row = picture.to + static_cast<std::size_t>(y) * picture.pitch;
  for (int x = threadIdx.x * pixels_per_thread; x < from.width;
       x += tile_threads * pixels_per_thread) {
    const auto packed = [&](int offset) -> unsigned {
      const Rgb color = jpeg::color_at(from, min(x + offset, from.width - 1), y);
      return color.red | color.green << 8 | color.blue << 16;
    };
    const uint4 pixels{packed(0), packed(1), packed(2), packed(3)};
    *reinterpret_cast<uint3*>(row + 3 * x) = {
        pixels.x | pixels.y << 24, pixels.y >> 8 | pixels.z << 16, pixels.z >> 16 | pixels.w << 8};
  }
}

}  // namespace

void launch_jpeg_check(const JpegScans& scans, int count, bool* sound, gpu::StreamView stream) {
  check_scans<<<count, jpeg::check_threads, 0, stream>>>(scans, sound);
  gpu::check(cudaGetLastError(), "launch the check of JPEG pictures");
}

void launch_jpeg_conversion(const JpegConversions& pictures, int count, gpu::StreamView stream) {
  int rows = 0;
  for (int index = 0; index < count; ++index) {
    rows = std::max(rows, pictures[index].from.height);
  }
  const dim3 grid((rows + tile_rows - 1) / tile_rows, count);
  convert<<<grid, dim3(tile_threads, tile_rows), 0, stream>>>(pictures);
  gpu::check(cudaGetLastError(), "launch the conversion of JPEG pictures");
}

}  // namespace saccade::kernels
