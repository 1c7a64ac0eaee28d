#include <numeric>

#include "kernels/layers/attention.h"
#include "kernels/layers/pyramid.h"
#include "kernels/layers/splice.h"
#include "support/device_halves.h"
#include "support/gpu_test.h"

namespace saccade::kernels {
namespace {

using FusedKernels = GpuTest;

// Poison after each output, which must stay.
constexpr int guard = 64;

TEST_F(FusedKernels, AttentionMatchesTheReferenceInPartialTiles) {
  constexpr int samples = 2;
  constexpr int heads = 3;
  constexpr int head_stride = 72;
  constexpr int pitch = heads * head_stride;
  constexpr float scale = 0.3F;
  for (const AttentionWidths widths : attention_widths) {
    for (const auto& [query_count, key_count] : {std::pair{67, 131}, {5, 1}}) {
      const DeviceHalves queries(samples * query_count * pitch, 2, 1);
      const DeviceHalves keys(samples * key_count * pitch, 2, 2);
      const DeviceHalves values(samples * key_count * pitch, 2, 3);
      const DeviceHalves output(samples * query_count * pitch + guard, NAN);
      const auto rows = [](const DeviceHalves& of, int count) {
        return Heads{of.data(), count * pitch, head_stride, pitch};
      };
      launch_attention(
          {samples, heads, query_count, key_count, widths, scale, rows(queries, query_count),
           rows(keys, key_count), rows(values, key_count), rows(output, query_count)},
          nullptr);

      const std::vector<float> q = queries.values();
      const std::vector<float> k = keys.values();
      const std::vector<float> v = values.values();
      std::vector<float> expected(q.size() + guard, NAN);
      for (int query = 0; query < std::ssize(q); query += head_stride) {
        const int first = query / (query_count * pitch) * key_count * pitch + query % pitch;
        std::vector<double> sums(widths.value);
        double total = 0;
        for (int key = first; key < first + key_count * pitch; key += pitch) {
          const double share =
              std::exp(scale * std::inner_product(&q[query], &q[query] + widths.key, &k[key], 0.0));
          total += share;
          for (int column = 0; column < widths.value; ++column) {
            sums[column] += share * v[key + column];
          }
        }
        for (int column = 0; column < widths.value; ++column) {
          expected[query + column] = sums[column] / total;
        }
      }
      EXPECT_EQ(output.first_difference(expected), -1) << widths.key << " " << widths.value;
    }
  }
}

TEST_F(FusedKernels, APyramidMatchesLargerWindowsWhetherOrNotItFitsSharedMemory) {
  constexpr int levels = 3;
  const Window window{{5, 3}, {1, 1}, {1, 1}, {2, 1}, {2, 1}};
  for (const ImageShape& from : {ImageShape{2, 11, 7, 24, 32}, ImageShape{2, 23, 29, 32, 40},
                                 ImageShape{1, 31, 29, 16, 16}}) {
    const int pitch = levels * from.channels + 8;
    const DeviceHalves input(from.bytes() / 2, 5, 1);
    const DeviceHalves output(from.pixels() * pitch + guard, NAN);
    launch_pool_pyramid(window, levels, from, input.data(), pitch, output.data(), nullptr);

    const std::vector<float> values = input.values();
    std::vector<float> expected(from.pixels() * pitch + guard, NAN);
    for (int index = 0; index < from.pixels() * levels; ++index) {
      const int pixel = index / levels;
      const int reach = index % levels + 1;
      const int y = pixel / from.width % from.height;
      const int x = pixel % from.width;
      float* largest = &expected[pixel * pitch + index % levels * from.channels];
      for (int down = -std::min(2 * reach, y); down <= 2 * reach && y + down < from.height;
           ++down) {
        for (int right = -std::min(reach, x); right <= reach && x + right < from.width; ++right) {
          const float* source = &values[(pixel + down * from.width + right) * from.pitch];
          std::transform(source, source + from.channels, largest, largest, fmaxf);
        }
      }
    }
    EXPECT_EQ(output.first_difference(expected), -1) << from.height;
  }
}

TEST_F(FusedKernels, ASpliceMatchesTheReferenceInVectorsAndInElements) {
  constexpr int planes = 3;
  constexpr int rows = 37;
  constexpr int pitch = 168;
  const DeviceHalves first(planes * rows * pitch, 2, 1);
  const DeviceHalves second(rows, 2, 2);
  const std::vector<float> x = first.values();
  const std::vector<float> y = second.values();
  for (const std::vector<int>& widths : {std::vector{4, 1, 80}, {16, 3, 141, 1}}) {
    const int columns = std::accumulate(widths.begin(), widths.end(), 0);
    const int plane = (rows + 2) * columns;
    const DeviceHalves output(planes * plane + guard, NAN);
    std::vector<float> expected(planes * plane + guard, NAN);
    Splice splice;
    int start = 0;
    for (const int width : widths) {
      const int part = splice.part_count++;
      const Link link = part % 2 == 0 ? Link{Function::sigmoid} : Link{Function::subtract, 1};
      splice.parts[part] = {
          .rank = 3,
          .shape = {planes, rows, width},
          .input_count = 1 + part % 2,
          .inputs = {{{first.data() + 8 * part, Element::f16, {rows * pitch, pitch, 1}},
                      {second.data(), Element::f16, {0, 1, 0}}}},
          .output = {output.data() + start, Element::f16, {plane, columns, 1}},
          .link_count = 1,
          .links = {link}};
      for (int row = 0; row < planes * rows; ++row) {
        for (int column = 0; column < width; ++column) {
          expected[row / rows * plane + row % rows * columns + start + column] =
              apply(link.function, x[row * pitch + 8 * part + column], y[row % rows]);
        }
      }
      start += width;
    }
    launch_splice(splice, nullptr);

    EXPECT_EQ(output.first_difference(expected), -1) << columns;
  }
}

TEST_F(FusedKernels, DepthwiseStripsMatchTheDirectConvolution) {
  constexpr int channels = 24;
  for (const int stride : {1, 2}) {
    for (const Epilogue epilogue : {Epilogue{}, Epilogue{Function::silu},
                                    Epilogue{Function::relu, 0, Residual::before_activation}}) {
      const ConvShape shape{.input = {2, 13, 9, channels, 32},
                            .output = {2, 12 / stride + 1, 7 / stride + 1, channels, 40},
                            .residual_pitch = 48,
                            .window = {{3, 3}, {stride, stride}, {1, 1}, {1, 0}, {1, 1}},
                            .groups = channels,
                            .group_channels = 1,
                            .group_filters = 1,
                            .epilogue = epilogue};
      const DeviceHalves input(shape.input.bytes() / 2, 2, 1);
      const DeviceHalves weights(shape.weight_count(), 1, 2);
      const DeviceHalves residual(shape.output.pixels() * shape.residual_pitch, 1, 3);
      const std::vector<float> offsets = DeviceHalves(channels, 1, 4).values();
      const gpu::DeviceBuffer bias(channels * sizeof(float));
      gpu::copy_async(bias.data(), offsets.data(), bias.size(), nullptr);
      const DeviceHalves expected(shape.output.bytes() / 2 + guard, NAN);
      const DeviceHalves output(shape.output.bytes() / 2 + guard, NAN);
      ConvData data{input.data(), weights.data(), bias.data<float>(), residual.data(),
                    expected.data()};
      launch_direct_conv(shape, data, nullptr);
      data.output = output.data();
      launch_depthwise_conv(shape, data, nullptr);

      EXPECT_EQ(output.first_difference(expected.values()), -1) << stride;
    }
  }
}

}  // namespace
}  // namespace saccade::kernels
