#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "kernels/conv/mma_conv.h"
#include "kernels/conv/tiled_conv.h"
#include "kernels/conv/wide_conv.h"
#include "support/device_halves.h"
#include "support/gpu_test.h"

namespace saccade::kernels {
namespace {

using TiledConv = HopperTest;
using WideConv = HopperTest;
using MmaConv = GpuTest;

constexpr int guard = 64;

// Odd sizes and uneven borders, with every tensor a part of a wider one.
ConvShape random_shape(std::mt19937& random, bool large = false) {
  const auto pick = [&](int least, int most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  const int channels = 8 * pick(large ? 8 : 1, pick(0, 2) == 0 ? 36 : 10);
  const int filters = 8 * pick(1, large ? 64 : 22);
  ConvShape shape{.input = {pick(1, 3) + (large ? 6 : 0), pick(9, 40), pick(9, 40), channels,
                            channels + 8 * pick(0, 2)},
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
  if (shape.epilogue == Epilogue{Function::relu} || shape.epilogue == Epilogue{}) {
    shape.epilogue =
        std::array{shape.epilogue, Epilogue{Function::gelu}, Epilogue{Function::hard_swish},
                   Epilogue{Function::clipped_relu, 1.5F}}[(channels + filters) / 8 % 4];
  }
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

TEST(MmaTilings, FitTheSharedMemoryOfEachCard) {
  std::mt19937 random(3);
  for (int round = 0; round < 30; ++round) {
    const ConvShape shape = random_shape(random);
    for (const MmaCard& card :
         {MmaCard{40, 64 << 10, true}, MmaCard{58, 99 << 10}, MmaCard{108, 163 << 10}}) {
      const std::vector<Tiling> tilings = propose_mma_tilings(shape, card, 1000);
      EXPECT_FALSE(tilings.empty()) << round;
      const int reserved = card.is_turing ? 0 : 1024;
      for (const Tiling& tiling : tilings) {
        const TileLayout layout = lay_out_mma_tiles(shape, tiling, card).value();
        ASSERT_LE((layout.shared_bytes + reserved) * tiling.residents,
                  card.block_shared_bytes + reserved);
        const int boxes = layout.input_stages * layout.input_stage_bytes;
        ASSERT_LE(boxes + layout.weight_stages * layout.weight_stage_bytes + tiling.filters() * 4,
                  layout.shared_bytes);
        const int last_row = layout.slab_starts.at(tiling.pixels() / 64 - 1) +
                             7 * layout.run_pitch + 7 +
                             std::ranges::max(layout.taps, {}, &TileLayout::Tap::shift).shift;
        ASSERT_LE(boxes - layout.box_bytes + (last_row + 1) * tiling.chunk * 2,
                  layout.shared_bytes);
      }
    }
  }
}

// A random layer with its operands, and the direct kernel's results.
class RandomLayer {
 public:
  explicit RandomLayer(std::mt19937& random, bool large = false)
      : shape(random_shape(random, large)) {
    launch_fill_random(bias_.data(), Element::f32, shape.output.channels, 1, 4, nullptr);
    const DeviceHalves direct(shape.output.bytes() / 2 + guard, NAN);
    data_.output = direct.data();
    launch_direct_conv(shape, data_, nullptr);
    expected_ = direct.values();
  }

  // Each call runs in the other direction.
  std::ptrdiff_t first_difference(const std::function<void(const ConvData&)>& launch) {
    const DeviceHalves output(expected_.size(), NAN);
    data_.output = output.data();
    data_.backwards = !data_.backwards;
    launch(data_);
    return output.first_difference(expected_);
  }

  const ConvShape shape;

 private:
  DeviceHalves input_{shape.input.bytes() / 2, 1, 1};
  DeviceHalves weights_{std::size_t{1} * shape.weight_count(),
                        3 / std::sqrt(1.0F * shape.weight_count() / shape.group_filters), 2};
  DeviceHalves residual_{std::size_t{1} * shape.output.pixels() * shape.residual_pitch + 1, 1, 3};
  gpu::DeviceBuffer bias_{shape.output.channels * sizeof(float)};
  ConvData data_{input_.data(), weights_.data(), bias_.data<float>(),
                 shape.residual_pitch > 0 ? residual_.data() : nullptr};
  std::vector<float> expected_;
};

template <typename Kind>
std::vector<Kind> some_of(std::vector<Kind> tilings, std::mt19937& random) {
  std::shuffle(tilings.begin(), tilings.end(), random);
  tilings.resize(std::min<std::size_t>(tilings.size(), 6));
  return tilings;
}

// With few multiprocessors each block takes many tiles, so that its rings wrap around.
TEST_F(TiledConv, MatchesTheDirectKernelWithEveryFormOfTile) {
  ASSERT_TRUE(has_tiled_conv());
  std::mt19937 random(2);
  std::set<std::pair<int, int>> forms;
  std::set<std::pair<bool, bool>> layouts;
  for (int round = 0; round < 40; ++round) {
    RandomLayer layer(random);
    const int multiprocessors = round % 2 == 0 ? 3 : 132;
    for (const Tiling& tiling :
         some_of(propose_tilings(layer.shape, multiprocessors, 1000), random)) {
      const TileLayout layout = lay_out_tiles(layer.shape, tiling, multiprocessors).value();
      const auto launch = [&](const ConvData& data) {
        launch_tiled_conv(layer.shape, tiling, layout, data, nullptr);
      };
      EXPECT_EQ(layer.first_difference(launch), -1) << round;
      forms.emplace(tiling.form.filters, tiling.form.slabs);
      layouts.emplace(layout.keeps_weights, layout.run_pitch == 8);
    }
  }
  EXPECT_EQ(forms.size(), tile_forms.size());
  EXPECT_EQ(layouts.size(), 4);
}

TEST_F(WideConv, MatchesTheDirectKernelWithEveryFormOfTile) {
  std::mt19937 random(5);
  std::set<std::pair<int, int>> forms;
  std::set<bool> manners;
  for (int round = 0; round < 14; ++round) {
    RandomLayer layer(random, true);
    for (const WideTiling& tiling :
         some_of(propose_wide_tilings(layer.shape, round % 2 == 0 ? 6 : 132), random)) {
      const auto launch = [&](const ConvData& data) {
        launch_wide_conv(layer.shape, tiling, data, nullptr);
      };
      EXPECT_EQ(layer.first_difference(launch), -1) << round;
      forms.emplace(tiling.form.filters, tiling.form.warpgroups);
      manners.emplace(layer.shape.window == Window{});
    }
  }
  EXPECT_EQ(forms.size(), wide_forms.size());
  EXPECT_EQ(manners.size(), 2);
}

TEST_F(MmaConv, MatchesTheDirectKernelWithEveryFormOfTile) {
  const bool is_turing = device().compute_capability < 80;
  std::mt19937 random(4);
  std::set<std::pair<int, int>> forms;
  std::set<std::pair<bool, int>> layouts;
  for (int round = 0; round < 80; ++round) {
    RandomLayer layer(random);
    const MmaCard card{round % 4 == 0 ? 132 : 3, device().block_shared_bytes, is_turing};
    for (const Tiling& tiling : some_of(propose_mma_tilings(layer.shape, card, 1000), random)) {
      const TileLayout layout = lay_out_mma_tiles(layer.shape, tiling, card).value();
      const auto launch = [&](const ConvData& data) {
        launch_mma_conv(layer.shape, tiling, layout, card, data, nullptr);
      };
      EXPECT_EQ(layer.first_difference(launch), -1) << round;
      forms.emplace(tiling.form.filters, tiling.form.slabs);
      layouts.emplace(layout.keeps_weights, layout.input_stages);
    }
  }
  EXPECT_EQ(forms.size(), mma_forms.size());
  // Weights are kept beside one stage only on Turing, which never has more.
  EXPECT_EQ(layouts.size(), is_turing ? 2 : 2 * mma_max_stages - 1);
}

}  // namespace
}  // namespace saccade::kernels
