#include <functional>
#include <numeric>

#include "kernels/conv/depthwise.h"
#include "kernels/layers/attention.h"
#include "kernels/layers/pyramid.h"
#include "kernels/layers/splice.h"
#include "support/device_halves.h"
#include "support/gpu_test.h"

namespace saccade::kernels {
namespace {

using FusedKernels = GpuTest;
using HopperAttention = HopperTest;

// Poison after each output, which must stay.
constexpr int guard = 64;

void expect_attention_in_partial_tiles(const std::function<void(const Attention&)>& launch) {
  constexpr int heads = 3;
  constexpr int head_stride = 72;
  constexpr int pitch = heads * head_stride;
  for (const AttentionWidths widths : attention_widths) {
    for (const auto& [samples, query_count, key_count] :
         {std::array{2, 67, 131}, {2, 5, 1}, {3, 270, 37}, {1, 200, 256}}) {
      // Large scores make the running sums rescale.
      const float scale = key_count > 100 ? 0.3F : 0.9F;
      const DeviceHalves queries(samples * query_count * pitch, 2, 1);
      const DeviceHalves keys(samples * key_count * pitch, 2, 2);
      const DeviceHalves values(samples * key_count * pitch, 2, 3);
      const DeviceHalves output(samples * query_count * pitch + guard, NAN);
      const auto rows = [](const DeviceHalves& of, int count) {
        return Heads{of.data(), count * pitch, head_stride, pitch};
      };
      launch({samples, heads, query_count, key_count, widths, scale, rows(queries, query_count),
              rows(keys, key_count), rows(values, key_count), rows(output, query_count)});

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

TEST_F(FusedKernels, AttentionMatchesTheReferenceInPartialTiles) {
  expect_attention_in_partial_tiles(
      [](const Attention& layer) { launch_attention(layer, nullptr); });
}

// With two blocks, each goes round its rings.
TEST_F(HopperAttention, MatchesTheReferenceInPartialTiles) {
  expect_attention_in_partial_tiles(
      [](const Attention& layer) { launch_hopper_attention(layer, 2, nullptr); });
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

TEST_F(FusedKernels, DepthwiseStripsOfEveryFormMatchTheDirectConvolution) {
  constexpr int channels = 24;
  for (const auto& [size, stride] : {std::pair{3, 1}, {3, 2}, {5, 1}, {5, 2}, {7, 1}, {7, 2}}) {
    for (const Epilogue epilogue :
         {Epilogue{}, Epilogue{Function::silu}, Epilogue{Function::clipped_relu, 2},
          Epilogue{Function::gelu, 0, Residual::after_activation}, Epilogue{Function::hard_swish},
          Epilogue{Function::relu, 0, Residual::before_activation}}) {
      const int pad = size / 2;
      const ConvShape shape{
          .input = {2, 13, 19, channels, 32},
          .output = {2, 12 / stride + 1, (18 - pad) / stride + 1, channels, 40},
          .residual_pitch = 48,
          .window = {{size, size}, {stride, stride}, {1, 1}, {pad, 0}, {pad, pad}},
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
      ConvData data{input.data(), weights.data(), bias.data<float>(),
                    epilogue.residual != Residual::none ? residual.data() : nullptr,
                    expected.data()};
      launch_direct_conv(shape, data, nullptr);

      ASSERT_FALSE(propose_strips(shape).empty());
      for (const StripForm& form : propose_strips(shape)) {
        const DeviceHalves output(shape.output.bytes() / 2 + guard, NAN);
        data.output = output.data();
        data.backwards = !data.backwards;
        launch_depthwise_strips(shape, form, data, nullptr);
        EXPECT_EQ(output.first_difference(expected.values()), -1) << size << " " << stride;
      }
    }
  }
}

}  // namespace
}  // namespace saccade::kernels
