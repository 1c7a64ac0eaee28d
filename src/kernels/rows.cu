#include "kernels/rows.h"
#include "kernels/vectors.cuh"

namespace saccade::kernels {
namespace {

constexpr int warp_size = 32;

// Most of a warp would idle on a row this short.
constexpr int short_row = 16;

// A row that `Lanes` threads share, which is a warp or one thread. They take its elements in turn.
template <typename From, typename To, int Lanes>
class Row {
 public:
  static constexpr int per_block = block_threads / Lanes;

  __device__ explicit Row(const Rows& rows)
      : index_(blockIdx.x * per_block + threadIdx.x / Lanes), rows_(rows) {}

  __device__ bool exists() const { return index_ < rows_.count; }

  template <typename Map, typename Combine>
  __device__ float reduce(float start, Map map, Combine combine) const {
    float result = start;
    for (int column = threadIdx.x % Lanes; column < rows_.length; column += Lanes) {
      result = combine(result, map(at(column)));
    }
    for (int distance = Lanes / 2; distance > 0; distance /= 2) {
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
    for (int column = threadIdx.x % Lanes; column < rows_.length; column += Lanes) {
      static_cast<To*>(rows_.output)[index_ * rows_.length + column] = map(at(column), column);
    }
  }

 private:
  __device__ float at(int column) const {
    return static_cast<const From*>(rows_.input)[index_ * rows_.length + column];
  }

  int index_;
  Rows rows_;
};

template <typename Kind>
__global__ void softmax(Rows rows) {
  follow_previous_kernel();
  const Kind row(rows);
  if (!row.exists()) {
    return;
  }
  const float largest = row.reduce(
      -INFINITY, [](float x) { return x; }, [](float a, float b) { return fmaxf(a, b); });
  const float scale = 1 / row.sum([=](float x) { return __expf(x - largest); });
  row.write([=](float x, int) { return __expf(x - largest) * scale; });
}

template <typename Kind>
__global__ void layer_norm(Rows rows, const float* scale, const float* bias, float epsilon) {
  follow_previous_kernel();
  const Kind row(rows);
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

template <typename Kind>
struct Chosen {
  using Row = Kind;
};

// Calls launch(Chosen<the kind of Row>, blocks).
template <typename Launch>
void with_row(const Rows& rows, Launch launch) {
  with_number(rows.input_element, [&](auto from) {
    with_number(rows.output_element, [&](auto to) {
      using Short = Row<decltype(from), decltype(to), 1>;
      using Long = Row<decltype(from), decltype(to), warp_size>;
      if (rows.length <= short_row) {
        launch(Chosen<Short>{}, blocks_for(rows.count, Short::per_block));
      } else {
        launch(Chosen<Long>{}, blocks_for(rows.count, Long::per_block));
      }
    });
  });
}

}  // namespace

void launch_softmax(const Rows& rows, gpu::StreamView stream) {
  with_row(rows, [&](auto chosen, unsigned blocks) {
    const auto kernel = softmax<typename decltype(chosen)::Row>;
    launch_dependent(kernel, blocks, block_threads, 0, stream, rows);
  });
  gpu::check(cudaGetLastError(), "launch a softmax");
}

void launch_layer_norm(const Rows& rows, const float* scale, const float* bias, float epsilon,
                       gpu::StreamView stream) {
  with_row(rows, [&](auto chosen, unsigned blocks) {
    const auto kernel = layer_norm<typename decltype(chosen)::Row>;
    launch_dependent(kernel, blocks, block_threads, 0, stream, rows, scale, bias, epsilon);
  });
  gpu::check(cudaGetLastError(), "launch a layer norm");
}

}  // namespace saccade::kernels
