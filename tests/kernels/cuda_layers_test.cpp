#include <numeric>

#include "kernels/layers/chain.h"
#include "kernels/layers/rows.h"
#include "kernels/layers/windows.h"
#include "support/device_halves.h"
#include "support/gpu_test.h"

namespace saccade::kernels {
namespace {

using LayerKernels = GpuTest;

// Poison after each output, which must stay.
constexpr int guard = 64;

TEST_F(LayerKernels, ChainsMatchTheReferenceInVectorsAndInElements) {
  constexpr int rows = 301;
  // The second input is one row, or one column.
  for (const auto& [length, across] : {std::pair{24, 1}, {13, 1}, {24, 0}}) {
    const int pitch = length + 8;
    const DeviceHalves first(rows * length, 2, 1);
    const DeviceHalves second(rows, 2, 2);
    const DeviceHalves output(rows * pitch + guard, NAN);
    const Chain chain{
        .rank = 2,
        .shape = {rows, length},
        .input_count = 2,
        .inputs = {{{first.data() + (rows - 1) * length, Element::f16, {-length, 1}},
                    {second.data(), Element::f16, {1 - across, across}}}},
        .output = {output.data(), Element::f16, {pitch, 1}},
        .link_count = 3,
        .links = {{{Function::subtract, 1}, {Function::silu}, {Function::multiply, -1, 3}}}};
    launch_chain(chain, nullptr);

    const std::vector<float> left = first.values();
    const std::vector<float> right = second.values();
    std::vector<float> expected(rows * pitch + guard, NAN);
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < length; ++column) {
        const float x =
            left[(rows - 1 - row) * length + column] - right[across == 1 ? column : row];
        expected[row * pitch + column] = 3 * x / (1 + std::exp(-x));
      }
    }
    EXPECT_EQ(output.first_difference(expected), -1) << length;
  }
}

TEST_F(LayerKernels, ATransposingChainMatchesTheReferenceInPartialTilesAndInVectors) {
  constexpr int planes = 3;
  constexpr int columns = 131;
  constexpr int pitch = columns + 5;
  const DeviceHalves input(planes * columns * 40, 2, 1);
  for (const int rows : {37, 24}) {
    const DeviceHalves output(planes * rows * pitch + guard, NAN);
    launch_chain({.rank = 3,
                  .shape = {planes, rows, columns},
                  .input_count = 1,
                  .inputs = {{{input.data(), Element::f16, {columns * 40, 1, 40}}}},
                  .output = {output.data(), Element::f16, {rows * pitch, pitch, 1}},
                  .link_count = 1,
                  .links = {{{Function::multiply, -1, 3}}}},
                 nullptr);

    const std::vector<float> x = input.values();
    std::vector<float> expected(planes * rows * pitch + guard, NAN);
    for (int row = 0; row < planes * rows; ++row) {
      for (int column = 0; column < columns; ++column) {
        expected[row * pitch + column] = 3 * x[(row / rows * columns + column) * 40 + row % rows];
      }
    }
    EXPECT_EQ(output.first_difference(expected), -1) << rows;
  }
}

TEST_F(LayerKernels, SoftmaxAndLayerNormMatchTheReference) {
  constexpr int count = 11;
  for (const int length : {1, 12, 31, 72, 475, 776}) {
    const DeviceHalves input(count * length, 12, 1);
    const DeviceHalves shares(count * length + guard, NAN);
    const DeviceHalves normal(count * length + guard, NAN);
    std::vector<float> factors(length + 4);
    std::iota(factors.begin(), factors.end(), -3.0F);
    const gpu::DeviceBuffer scale(factors.size() * sizeof(float));
    gpu::copy_async(scale.data(), factors.data(), scale.size(), nullptr);
    launch_softmax({input.data(), shares.data(), count, length}, nullptr);
    launch_layer_norm({input.data(), normal.data(), count, length}, scale.data<float>(),
                      scale.data<float>() + 4, 0.5F, nullptr);

    const std::vector<float> x = input.values();
    std::vector<float> expected_shares(count * length + guard, NAN);
    std::vector<float> expected_normal = expected_shares;
    for (int start = 0; start < count * length; start += length) {
      double sum = 0;
      double mean = 0;
      double square = 0;
      for (int index = start; index < start + length; ++index) {
        sum += std::exp(x[index]);
        mean += double{x[index]} / length;
        square += double{x[index]} * x[index] / length;
      }
      for (int column = 0; column < length; ++column) {
        expected_shares[start + column] = std::exp(x[start + column]) / sum;
        expected_normal[start + column] =
            (x[start + column] - mean) / std::sqrt(square - mean * mean + 0.5) * factors[column] +
            factors[column + 4];
      }
    }
    EXPECT_EQ(shares.first_difference(expected_shares), -1) << length;
    EXPECT_EQ(normal.first_difference(expected_normal), -1) << length;
  }
}

TEST_F(LayerKernels, MaxPoolMatchesTheReference) {
  const ImageShape from{2, 11, 7, 16, 24};
  const ImageShape to{2, 6, 4, 16, 32};
  for (const int radius : {1, 2}) {
    const int size = 2 * radius + 1;
    const DeviceHalves input(from.bytes() / 2, 5, 1);
    const DeviceHalves output(to.bytes() / 2 + guard, NAN);
    launch_max_pool({{size, size}, {2, 2}, {1, 1}, {radius, radius}, {radius, radius}}, from,
                    input.data(), to, output.data(), nullptr);

    const std::vector<float> x = input.values();
    std::vector<float> expected(to.bytes() / 2 + guard, NAN);
    for (int target = 0; target < to.pixels(); ++target) {
      for (int source = 0; source < from.pixels(); ++source) {
        const bool covered =
            source / (from.height * from.width) == target / (to.height * to.width) &&
            std::abs(source / from.width % from.height - target / to.width % to.height * 2) <=
                radius &&
            std::abs(source % from.width - target % to.width * 2) <= radius;
        for (int channel = 0; covered && channel < to.channels; ++channel) {
          float& largest = expected[target * to.pitch + channel];
          largest = std::fmax(largest, x[source * from.pitch + channel]);
        }
      }
    }
    EXPECT_EQ(output.first_difference(expected), -1) << radius;
  }
}

}  // namespace
}  // namespace saccade::kernels
