#include "kernels/rows.h"
#include "kernels/vectors.cuh"

namespace saccade::kernels {
namespace {

constexpr int warp_size = 32;
constexpr int rows_per_block = block_threads / warp_size;

// One warp's row. A lane takes every 32nd element.
class Row {
 public:
  __device__ explicit Row(const Rows& rows)
      : index_(blockIdx.x * rows_per_block + threadIdx.x / warp_size), rows_(rows) {}

  __device__ bool exists() const { return index_ < rows_.count; }

  template <typename Map, typename Combine>
  __device__ float reduce(float start, Map map, Combine combine) const {
    float result = start;
    for (int column = threadIdx.x % warp_size; column < rows_.length; column += warp_size) {
      result = combine(result, map(at(column)));
    }
    for (int distance = warp_size / 2; distance > 0; distance /= 2) {
      result = combine(result, __shfl_xor_sync(~0U, result, distance));
    }
    return result;
  }

  template <typename Map>
  __device__ float sum(Map map) const {
    return reduce(0, map, [](float left, float right) { return left + right; });
  }

  template <typename Map>
  __device__ void write(Map map) const {
    for (int column = threadIdx.x % warp_size; column < rows_.length; column += warp_size) {
      static_cast<__half*>(rows_.output)[index_ * rows_.length + column] =
          __float2half(map(at(column), column));
    }
  }

 private:
  __device__ float at(int column) const {
    return __half2float(static_cast<const __half*>(rows_.input)[index_ * rows_.length + column]);
  }

  int index_;
  Rows rows_;
};

__global__ void softmax(Rows rows) {
  const Row row(rows);
  if (!row.exists()) {
    return;
  }
  const float largest = row.reduce(
      -INFINITY, [](float x) { return x; }, [](float a, float b) { return fmaxf(a, b); });
  const float scale = 1 / row.sum([=](float x) { return __expf(x - largest); });
  row.write([=](float x, int) { return __expf(x - largest) * scale; });
}

__global__ void layer_norm(Rows rows, const float* scale, const float* bias, float epsilon) {
  const Row row(rows);
  if (!row.exists()) {
    return;
  }
  const auto length = static_cast<float>(rows.length);
  const float mean = row.sum([](float x) { return x; }) / length;
  const float variance = row.sum([=](float x) { return (x - mean) * (x - mean); }) / length;
  const float factor = rsqrtf(variance + epsilon);
  row.write(
      [=](float x, int column) { return (x - mean) * factor * scale[column] + bias[column]; });
}

}  // namespace

void launch_softmax(const Rows& rows, gpu::StreamView stream) {
  softmax<<<blocks_for(rows.count, rows_per_block), block_threads, 0, stream>>>(rows);
  gpu::check(cudaGetLastError(), "launch a softmax");
}

void launch_layer_norm(const Rows& rows, const float* scale, const float* bias, float epsilon,
                       gpu::StreamView stream) {
  layer_norm<<<blocks_for(rows.count, rows_per_block), block_threads, 0, stream>>>(rows, scale,
                                                                                   bias, epsilon);
  gpu::check(cudaGetLastError(), "launch a layer norm");
}

}  // namespace saccade::kernels
