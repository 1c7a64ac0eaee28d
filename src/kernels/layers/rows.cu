#include "kernels/layers/rows.h"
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

// Adjacent threads, 1 << `shift` of them, read a row of FP16 once and keep it in registers.
template <int Vectors>
__global__ void layer_norm_vectors(Rows rows, int shift, const float* scale, const float* bias,
                                   float epsilon) {
  follow_previous_kernel();
  const int lanes = 1 << shift;
  const auto row = static_cast<int>(thread_index() >> shift);
  // Threads past the last row still take part in their warp's shuffles.
  const int length = row < rows.count ? rows.length : 0;
  float values[Vectors][vector_width];
  const auto for_each_vector = [&](auto visit) {
#pragma unroll
    for (int vector = 0; vector < Vectors; ++vector) {
      const int column = (vector * lanes + (threadIdx.x & (lanes - 1))) * vector_width;
      if (column < length) {
        visit(values[vector], column);
      }
    }
  };
  const auto mean_of = [&](auto map) {
    float sum = 0;
    for_each_vector([&](const auto& vector, int /*column*/) {
#pragma unroll
      for (const float value : vector) {
        sum += map(value);
      }
    });
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
      sum += __shfl_xor_sync(~0U, sum, distance);
    }
    return __fdividef(sum, static_cast<float>(rows.length));
  };
  for_each_vector([&](auto& vector, int column) {
    load_floats(static_cast<const __half*>(rows.input) + row * rows.length + column, vector);
  });
  const float mean = mean_of([](float x) { return x; });
  const float factor = rsqrtf(mean_of([=](float x) { return (x - mean) * (x - mean); }) + epsilon);
  for_each_vector([&](auto& vector, int column) {
    float scales[vector_width];
    float biases[vector_width];
    load_floats(scale + column, scales);
    load_floats(bias + column, biases);
#pragma unroll
    for (int item = 0; item < vector_width; ++item) {
      vector[item] = (vector[item] - mean) * factor * scales[item] + biases[item];
    }
    store_floats(static_cast<__half*>(rows.output) + row * rows.length + column, vector);
  });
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
  const unsigned vectors = rows.length / vector_width;
  if (rows.input_element == Element::f16 && rows.output_element == Element::f16 &&
      rows.length % vector_width == 0 && vectors <= 8 * warp_size && is_aligned(rows.input) &&
      is_aligned(rows.output) && is_aligned(scale) && is_aligned(bias)) {
    const unsigned lanes = std::min<unsigned>(std::bit_ceil(blocks_for(vectors, 3)), warp_size);
    launch_dependent(vectors <= 3 * warp_size ? layer_norm_vectors<3> : layer_norm_vectors<8>,
                     blocks_for(std::int64_t{rows.count} * lanes), block_threads, 0, stream, rows,
                     std::countr_zero(lanes), scale, bias, epsilon);
  } else {
    with_row(rows, [&](auto chosen, unsigned blocks) {
      const auto kernel = layer_norm<typename decltype(chosen)::Row>;
      launch_dependent(kernel, blocks, block_threads, 0, stream, rows, scale, bias, epsilon);
    });
  }
  gpu::check(cudaGetLastError(), "launch a layer norm");
}

}  // namespace saccade::kernels
