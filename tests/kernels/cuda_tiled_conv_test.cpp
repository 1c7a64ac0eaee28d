#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "kernels/conv/tiled_conv.h"
#include "support/device_halves.h"
#include "support/gpu_test.h"

namespace saccade::kernels {
namespace {

using TiledConv = GpuTest;

constexpr int guard = 64;

// Odd sizes and uneven borders, with every tensor a part of a wider one.
ConvShape random_shape(std::mt19937& random) {
  const auto pick = [&](int least, int most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  const int channels = 8 * pick(1, pick(0, 2) == 0 ? 36 : 10);
  const int filters = 8 * pick(1, 22);
  ConvShape shape{
      .input = {pick(1, 3), pick(9, 40), pick(9, 40), channels, channels + 8 * pick(0, 2)},
      .group_channels = channels,
      .group_filters = filters};
  Window& window = shape.window;
  std::array sides{shape.input.height, shape.input.width};
  const bool pointwise = pick(0, 3) == 0;
  for (int axis = 0; axis < 2 && !pointwise; ++axis) {
    window.size[axis] = pick(1, 5);
    window.stride[axis] = pick(1, 2);
    window.dilation[axis] = pick(0, 4) == 0 ? 2 : 1;
    window.pad_before[axis] = pick(0, 2);
    window.pad_after[axis] = pick(0, 2);
    const int reach = (window.size[axis] - 1) * window.dilation[axis] + 1;
    sides[axis] = (sides[axis] + window.pad_before[axis] + window.pad_after[axis] - reach) /
                      window.stride[axis] +
                  1;
  }
  shape.output = {shape.input.batch, sides[0], sides[1], filters, filters + 8 * pick(0, 2)};
  const std::array<Epilogue, 4> epilogues{
      {{}, {Function::relu}, {Function::leaky_relu, 0.1F}, {Function::silu}}};
  shape.epilogue = epilogues[pick(0, 3)];
  shape.epilogue.residual = static_cast<Residual>(pick(0, 2));
  shape.residual_pitch = shape.epilogue.residual == Residual::none ? 0 : filters + 8 * pick(0, 2);
  return shape;
}

TEST(Tilings, CoverTheOutputAndEveryTapWithinSharedMemory) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    const ConvShape shape = random_shape(random);
    const std::vector<Tiling> tilings = propose_tilings(shape, 132, 1000);
    EXPECT_FALSE(tilings.empty()) << round;
    for (const Tiling& tiling : tilings) {
      const TileLayout layout = lay_out_tiles(shape, tiling, 132).value();
      ASSERT_GE(layout.tiles_across * tiling.width, layout.output.width);
      ASSERT_GE(layout.tiles_down * tiling.height, layout.output.height);
      ASSERT_EQ(layout.tap_count, shape.window.size[0] * shape.window.size[1]);
      ASSERT_LE(layout.shared_bytes, TileLayout::shared_budget(tiling.residents));
      int covered = 0;
      int last = 0;
      for (int row = 0; row < tiling.warpgroups * tiling.form.slabs * 64; ++row) {
        last = layout.slab_starts[row / 64] + row % 64 / 8 * layout.run_pitch + row % 8;
        covered += last % layout.box_width < tiling.width && last / layout.box_width < tiling.height
                       ? 1
                       : 0;
      }
      ASSERT_EQ(covered, tiling.width * tiling.height);
      last += std::ranges::max(layout.taps, {}, &TileLayout::Tap::shift).shift;
      ASSERT_LE(
          (layout.input_stages - 1) * layout.input_stage_bytes + (last + 1) * tiling.chunk * 2,
          layout.shared_bytes);
    }
  }
}

TEST(Tilings, AreNotOfferedForLayersThatTheKernelLacks) {
  const ConvShape plain{.input = {1, 8, 8, 16, 16},
                        .output = {1, 8, 8, 16, 16},
                        .group_channels = 16,
                        .group_filters = 16};
  std::array<ConvShape, 4> others{plain, plain, plain, plain};
  others[0].groups = 2;
  others[1].input.element = Element::f32;
  others[2].epilogue.activation = Function::sigmoid;
  others[3].window.stride = {3, 3};

  EXPECT_EQ(propose_tilings(plain, 132, 2).size(), 2);
  EXPECT_FALSE(lay_out_tiles(plain, {}, 132));
  for (const ConvShape& shape : others) {
    EXPECT_TRUE(propose_tilings(shape, 132, 2).empty());
  }
}

// With few multiprocessors each block takes many tiles, so that its rings wrap around.
TEST_F(TiledConv, MatchesTheDirectKernelWithEveryFormOfTile) {
  if (!has_tiled_conv()) {
    GTEST_SKIP() << "the card is not a Hopper";
  }
  std::mt19937 random(2);
  std::set<std::pair<int, int>> forms;
  std::set<std::pair<bool, bool>> layouts;
  for (int round = 0; round < 40; ++round) {
    const ConvShape shape = random_shape(random);
    const DeviceHalves input(shape.input.bytes() / 2, 1, 1);
    const DeviceHalves weights(shape.weight_count(),
                               3 / std::sqrt(1.0F * shape.weight_count() / shape.group_filters), 2);
    const DeviceHalves residual(shape.output.pixels() * shape.residual_pitch + 1, 1, 3);
    const gpu::DeviceBuffer bias(shape.output.channels * sizeof(float));
    launch_fill_random(bias.data(), Element::f32, shape.output.channels, 1, 4, nullptr);
    const DeviceHalves direct(shape.output.bytes() / 2 + guard, NAN);
    ConvData data{input.data(), weights.data(), bias.data<float>(),
                  shape.residual_pitch > 0 ? residual.data() : nullptr, direct.data()};
    launch_direct_conv(shape, data, nullptr);
    const std::vector<float> expected = direct.values();

    const int multiprocessors = round % 2 == 0 ? 3 : 132;
    std::vector<Tiling> tilings = propose_tilings(shape, multiprocessors, 1000);
    std::shuffle(tilings.begin(), tilings.end(), random);
    tilings.resize(std::min<std::size_t>(tilings.size(), 6));
    for (const Tiling& tiling : tilings) {
      const TileLayout layout = lay_out_tiles(shape, tiling, multiprocessors).value();
      const DeviceHalves output(expected.size(), NAN);
      data.output = output.data();
      data.backwards = !data.backwards;
      launch_tiled_conv(shape, tiling, layout, data, nullptr);
      EXPECT_EQ(output.first_difference(expected), -1) << round;
      forms.emplace(tiling.form.filters, tiling.form.slabs);
      layouts.emplace(layout.keeps_weights, layout.run_pitch == 8);
    }
  }
  EXPECT_EQ(forms.size(), tile_forms.size());
  EXPECT_EQ(layouts.size(), 4);
}

}  // namespace
}  // namespace saccade::kernels
