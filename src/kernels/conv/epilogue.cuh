#pragma once

#include "kernels/activations.cuh"
#include "kernels/layers/windows.h"
#include "kernels/vectors.cuh"

namespace saccade::kernels {

// What a convolution's kernel needs once it has its sums.
struct Finish {
  Finish(const ConvShape& shape, const ConvData& data)
      : output(static_cast<__half*>(data.output)),
        residual(static_cast<const __half*>(data.residual)),
        filters(shape.output.channels),
        pitch(shape.output.pitch),
        residual_pitch(shape.residual_pitch),
        residual_before(shape.epilogue.residual == Residual::before_activation ? 1 : 0),
        activation(shape.epilogue) {}

  __half* output;
  const __half* residual;
  int filters;
  int pitch;
  int residual_pitch;
  float residual_before;  // 1 or 0.
  FastActivation activation;
};

// Takes one warpgroup's sums from the bias to the output. Of each slab, a warp has 16 pixels. The
// products' columns must hold filter 8u + 2j + e in the order (j, u, e), which leaves each thread
// with runs of eight adjacent filters.
template <int Filters, int Slabs>
class TensorEpilogue {
 public:
  using Sums = float[Slabs][Filters / 2];

  // A thread holds this many pixels, and for each this many vectors of filters, 32 apart.
  static constexpr int rows = 2 * Slabs;
  static constexpr int vectors = Filters / 32;

  // The output pixel of each of the thread's rows, or -1.
  using Pixels = int[rows];

  // `bias` starts at `first_filter`'s.
  __device__ TensorEpilogue(const Finish& finish, int first_filter, const float* bias)
      : finish_(finish),
        filter_(first_filter + threadIdx.x % 4 * vector_width),
        bias_(bias + threadIdx.x % 4 * vector_width) {}

  __device__ void start_with_bias(Sums& sums) const {
#pragma unroll
    for (int vector = 0; vector < vectors; ++vector) {
      float bias[vector_width];
      load_floats(bias_ + vector * 32, bias);
#pragma unroll
      for (int item = 0; item < rows * vector_width; ++item) {
        const int row = item / vector_width;
        sums[row / 2][place(row, vector, item % vector_width)] = bias[item % vector_width];
      }
    }
  }

  __device__ void prefetch_residual(const Pixels& pixels) const {
#pragma unroll
    for (int item = 0; item < rows * vectors; ++item) {
      if (exists(pixels[item / vectors], item % vectors)) {
        prefetch_to_l2(residual_at(pixels[item / vectors], item % vectors));
      }
    }
  }

  // GELU and ramps take no residual.
  __device__ void store(const Sums& sums, const Pixels& pixels) const {
    const Kind kind = finish_.activation.kind();
    if (finish_.residual != nullptr) {
      kind == Kind::silu ? finish<Kind::silu, true>(sums, pixels)
                         : finish<Kind::leaky, true>(sums, pixels);
    } else if (kind == Kind::silu) {
      finish<Kind::silu, false>(sums, pixels);
    } else if (kind == Kind::leaky) {
      finish<Kind::leaky, false>(sums, pixels);
    } else {
      kind == Kind::gelu ? finish<Kind::gelu, false>(sums, pixels)
                         : finish<Kind::ramp, false>(sums, pixels);
    }
  }

 private:
  using Kind = FastActivation::Kind;

  // Which of a slab's sums is this filter of this vector.
  __device__ static constexpr int place(int row, int vector, int lane) {
    return (lane / 2 * vectors + vector) * 4 + row % 2 * 2 + lane % 2;
  }

  __device__ bool exists(int pixel, int vector) const {
    return pixel >= 0 && filter_ + vector * 32 < finish_.filters;
  }

  __device__ const __half* residual_at(int pixel, int vector) const {
    return finish_.residual + (pixel * finish_.residual_pitch + filter_) + vector * 32;
  }

  template <Kind Chosen, bool HasResidual>
  __device__ float activate(float x, float residual) const {
    x = HasResidual ? x + residual * finish_.residual_before : x;
    x = finish_.activation.of<Chosen>(x);
    return HasResidual ? x + residual * (1 - finish_.residual_before) : x;
  }

  template <Kind Chosen, bool HasResidual>
  __device__ void finish(const Sums& sums, const Pixels& pixels) const {
    constexpr int items = rows * vectors;
    // Residuals are loaded ahead, into the registers that finished sums leave. The kernels with the
    // widest tiles have more to spare.
    constexpr int lead = Filters > 160 ? 8 : 2;
    HalfVector residuals[items];
#pragma unroll
    for (int item = 0; item < items; ++item) {
#pragma unroll
      for (int ahead = item == 0 ? 0 : 2 * item + lead - 2;
           HasResidual && ahead < 2 * item + lead && ahead < items; ++ahead) {
        const int pixel = pixels[ahead / vectors];
        residuals[ahead] = exists(pixel, ahead % vectors)
                               ? load_vector(residual_at(pixel, ahead % vectors))
                               : HalfVector{};
      }
      const int row = item / vectors;
      const int vector = item % vectors;
      float values[vector_width];
#pragma unroll
      for (int lane = 0; lane < vector_width; ++lane) {
        const __half2 pair = HasResidual ? residuals[item].pairs[lane / 2] : __half2{};
        values[lane] =
            activate<Chosen, HasResidual>(sums[row / 2][place(row, vector, lane)],
                                          lane % 2 == 0 ? __low2float(pair) : __high2float(pair));
      }
      if (exists(pixels[row], vector)) {
        store_floats(finish_.output + (pixels[row] * finish_.pitch + filter_) + vector * 32,
                     values);
      }
    }
  }

  const Finish& finish_;
  int filter_;  // The thread's first.
  const float* bias_;
};

}  // namespace saccade::kernels
