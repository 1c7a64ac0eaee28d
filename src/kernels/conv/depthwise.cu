#include <algorithm>
#include <utility>

#include "kernels/conv/depthwise.h"
#include "kernels/conv/epilogue.cuh"

namespace saccade::kernels {
namespace {

constexpr int threads = 128;

constexpr auto forms = std::to_array<StripForm>({
    {3, 1, 4, 2, 4},
    {3, 2, 2, 2, 4},
    {5, 1, 2, 7, 2},
    {5, 1, 4, 4, 2},
    {5, 2, 2, 4, 2},
    {7, 1, 2, 7, 2},
    {7, 1, 4, 7, 2},
    {7, 2, 1, 4, 2},
});

// A thread's channels of one pixel, which it loads or stores at once.
template <int Channels>
struct Packed {
  using Bits = std::conditional_t<Channels == 2, unsigned, uint2>;

  __device__ static void load(const __half* from, bool exists, float (&values)[Channels]) {
    const Bits bits = exists ? *reinterpret_cast<const Bits*>(from) : Bits{};
    __half2 pairs[Channels / 2];
    memcpy(static_cast<void*>(pairs), &bits, sizeof bits);
#pragma unroll
    for (int pair = 0; pair < Channels / 2; ++pair) {
      values[2 * pair] = __low2float(pairs[pair]);
      values[2 * pair + 1] = __high2float(pairs[pair]);
    }
  }

  __device__ static void store(__half* to, const float (&values)[Channels]) {
    __half2 pairs[Channels / 2];
#pragma unroll
    for (int pair = 0; pair < Channels / 2; ++pair) {
      pairs[pair] = __floats2half2_rn(values[2 * pair], values[2 * pair + 1]);
    }
    Bits bits;
    memcpy(&bits, static_cast<const void*>(pairs), sizeof bits);
    *reinterpret_cast<Bits*>(to) = bits;
  }
};

struct Job {
  ConvShape shape;
  ConvData data;
  Finish finish;
  unsigned strips;
  Divisor per_pixel;
  Divisor per_row;
  Divisor per_column;
};

// A thread's sums. It loads and widens each weight once, and each input once for all the windows
// that hold it.
template <int Size, int Stride, int Rows, int Columns, int Channels>
class Strip {
 public:
  __device__ Strip(const Job& job, unsigned index)
      : job_(job),
        channel_(job.per_pixel.peel(index) * Channels),
        left_(job.per_row.peel(index) * Columns),
        top_(job.per_column.peel(index) * Rows),
        sample_(static_cast<int>(index)) {
    float bias[Channels];
#pragma unroll
    for (int lane = 0; lane < Channels; ++lane) {
      bias[lane] = job.data.bias[channel_ + lane];
    }
    for_each_sum([&](float& sum, int lane) { sum = bias[lane]; });
  }

  __device__ void convolve() {
    const ImageShape& image = job_.shape.input;
    const int first_y = top_ * Stride - job_.shape.window.pad_before[0];
    const int first_x = left_ * Stride - job_.shape.window.pad_before[1];
    const __half* const corner =
        static_cast<const __half*>(job_.data.input) +
        (((sample_ * image.height + first_y) * image.width + first_x) * image.pitch + channel_);
    float weights[Size][Size][Channels];
#pragma unroll
    for (int y = 0; y < (Rows - 1) * Stride + Size; ++y) {
      if (y < Size) {
        load_weights(y, weights[y]);
      }
      const bool has_row = static_cast<unsigned>(first_y + y) < static_cast<unsigned>(image.height);
#pragma unroll
      for (int x = 0; x < (Columns - 1) * Stride + Size; ++x) {
        float input[Channels];
        Packed<Channels>::load(
            corner + (y * image.width + x) * image.pitch,
            has_row && static_cast<unsigned>(first_x + x) < static_cast<unsigned>(image.width),
            input);
        add(y, x, input, weights);
      }
    }
  }

  __device__ void store() {
    using Kind = FastActivation::Kind;
    const Finish& finish = job_.finish;
    if (finish.residual != nullptr && finish.residual_before != 0) {
      add_residual();
    }
    const Kind kind = finish.activation.kind();
    if (kind == Kind::silu) {
      activate<Kind::silu>();
    } else if (kind == Kind::leaky) {
      activate<Kind::leaky>();
    } else {
      kind == Kind::gelu ? activate<Kind::gelu>() : activate<Kind::ramp>();
    }
    if (finish.residual != nullptr && finish.residual_before == 0) {
      add_residual();
    }
    for_each_pixel([&](const auto& sums, int pixel) {
      Packed<Channels>::store(finish.output + (pixel * finish.pitch + channel_), sums);
    });
  }

 private:
  __device__ void load_weights(int row, float (&weights)[Size][Channels]) const {
    const __half* const first = static_cast<const __half*>(job_.data.weights) + channel_;
#pragma unroll
    for (int column = 0; column < Size; ++column) {
      Packed<Channels>::load(first + (row * Size + column) * job_.shape.groups, true,
                             weights[column]);
    }
  }

  __device__ void add(int y, int x, const float (&input)[Channels],
                      const float (&weights)[Size][Size][Channels]) {
#pragma unroll
    for (int place = 0; place < Rows * Columns; ++place) {
      const int down = y - place / Columns * Stride;
      const int across = x - place % Columns * Stride;
      if (down >= 0 && down < Size && across >= 0 && across < Size) {
#pragma unroll
        for (int lane = 0; lane < Channels; ++lane) {
          sums_[place][lane] += input[lane] * weights[down][across][lane];
        }
      }
    }
  }

  template <typename Visit>
  __device__ void for_each_sum(Visit visit) {
#pragma unroll
    for (int item = 0; item < Rows * Columns * Channels; ++item) {
      visit(sums_[item / Channels][item % Channels], item % Channels);
    }
  }

  template <typename Visit>
  __device__ void for_each_pixel(Visit visit) {
    const ImageShape& image = job_.shape.output;
    const int corner = (sample_ * image.height + top_) * image.width + left_;
#pragma unroll
    for (int place = 0; place < Rows * Columns; ++place) {
      if (top_ + place / Columns < image.height && left_ + place % Columns < image.width) {
        visit(sums_[place], corner + place / Columns * image.width + place % Columns);
      }
    }
  }

  template <FastActivation::Kind Chosen>
  __device__ void activate() {
    for_each_sum(
        [&](float& sum, int /*lane*/) { sum = job_.finish.activation.template of<Chosen>(sum); });
  }

  __device__ void add_residual() {
    for_each_pixel([&](auto& sums, int pixel) {
      float residual[Channels];
      Packed<Channels>::load(job_.finish.residual + (pixel * job_.finish.residual_pitch + channel_),
                             true, residual);
#pragma unroll
      for (int lane = 0; lane < Channels; ++lane) {
        sums[lane] += residual[lane];
      }
    });
  }

  const Job& job_;
  int channel_;
  int left_;
  int top_;
  int sample_;
  float sums_[Rows * Columns][Channels];
};

template <int... Form>
__global__ void __launch_bounds__(threads, 3) depthwise_strips(const __grid_constant__ Job job) {
  follow_previous_kernel();
  const unsigned block = job.data.backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
  if (const unsigned index = block * threads + threadIdx.x; index < job.strips) {
    Strip<Form...> strip(job, index);
    strip.convolve();
    strip.store();
  }
}

template <std::size_t... Indices>
constexpr std::array<void (*)(Job), sizeof...(Indices)> list_kernels(
    std::index_sequence<Indices...> /*all*/) {
  return {depthwise_strips<forms[Indices].size, forms[Indices].stride, forms[Indices].rows,
                           forms[Indices].columns, forms[Indices].channels>...};
}

}  // namespace

std::vector<StripForm> propose_strips(const ConvShape& shape) {
  const Window& window = shape.window;
  std::vector<StripForm> fitting;
  for (const StripForm& form : forms) {
    if (shape.is_depthwise() && shape.output.element == Element::f16 &&
        shape.epilogue.activation != Function::sigmoid && window.dilation == std::array{1, 1} &&
        window.size == std::array{form.size, form.size} &&
        window.stride == std::array{form.stride, form.stride}) {
      fitting.push_back(form);
    }
  }
  return fitting;
}

void launch_depthwise_strips(const ConvShape& shape, const StripForm& form, const ConvData& data,
                             gpu::StreamView stream) {
  static const auto kernels = list_kernels(std::make_index_sequence<forms.size()>());
  const ImageShape& to = shape.output;
  const int per_pixel = to.channels / form.channels;
  const auto per_row = static_cast<int>(blocks_for(to.width, form.columns));
  const auto per_column = static_cast<int>(blocks_for(to.height, form.rows));
  const Job job{shape,
                data,
                Finish(shape, data),
                static_cast<unsigned>(to.batch * per_column * per_row * per_pixel),
                Divisor(per_pixel),
                Divisor(per_row),
                Divisor(per_column)};
  launch_dependent(kernels.at(std::find(forms.begin(), forms.end(), form) - forms.begin()),
                   blocks_for(job.strips, threads), threads, 0, stream, job);
  gpu::check(cudaGetLastError(), "launch a depthwise convolution");
}

}  // namespace saccade::kernels
