#include "engine/cuda/conv/convolution.h"
#include "engine/cuda/conv/trial.h"
#include "support/device_halves.h"
#include "support/gpu_test.h"

namespace saccade::engine::cuda {
namespace {

using kernels::ConvShape;
using Convolutions = GpuTest;
using HopperConvolutions = HopperTest;

constexpr int guard = 64;

// Odd sizes, with every tensor a part of a wider one.
ConvShape strided(int size, int groups, Epilogue epilogue) {
  constexpr int channels = 16;
  const int pad = size / 2;
  return {.input = {2, 13, 9, channels, 24},
          .output = {2, 13, 9, channels, 40},
          .residual_pitch = epilogue.residual == Residual::none ? 0 : 32,
          .window = {{size, size}, {1, 1}, {1, 1}, {pad, pad}, {pad, pad}},
          .groups = groups,
          .group_channels = channels / groups,
          .group_filters = channels / groups,
          .epilogue = epilogue};
}

std::vector<float> reference(const ConvShape& shape, const std::vector<float>& input,
                             const std::vector<float>& weights, const std::vector<float>& bias,
                             const std::vector<float>& residual) {
  const kernels::ImageShape& image = shape.output;
  const int size = shape.window.size[0];
  std::vector<float> output(image.bytes() / 2 + guard, NAN);
  for (int index = 0; index < image.pixels() * image.channels; ++index) {
    const int pixel = index / image.channels;
    const int filter = index % image.channels;
    float sum = bias[filter];
    for (int tap = 0; tap < size * size; ++tap) {
      const int down = tap / size - size / 2;
      const int across = tap % size - size / 2;
      const int y = pixel / image.width % image.height + down;
      const int x = pixel % image.width + across;
      const bool inside = y >= 0 && y < image.height && x >= 0 && x < image.width;
      for (int channel = 0; inside && channel < shape.group_channels; ++channel) {
        sum += weights[shape.weight_index(filter, tap, channel)] *
               input[(pixel + down * image.width + across) * shape.input.pitch +
                     filter / shape.group_filters * shape.group_channels + channel];
      }
    }
    output[pixel * image.pitch + filter] =
        apply(shape.epilogue, sum, residual[pixel * shape.residual_pitch + filter]);
  }
  return output;
}

void expect_reference_results(const ConvShape& shape, const Convolution& convolution) {
  const DeviceHalves input(shape.input.bytes() / 2, 1, 1);
  const DeviceHalves weights(shape.weight_count(), 0.3F, 2);
  const std::vector<float> bias = DeviceHalves(shape.output.channels, 1, 3).values();
  const gpu::DeviceBuffer device_bias(bias.size() * sizeof(float));
  gpu::copy_async(device_bias.data(), bias.data(), device_bias.size(), nullptr);
  const DeviceHalves residual(shape.output.bytes() / 2, 1, 4);
  const DeviceHalves output(shape.output.bytes() / 2 + guard, NAN);
  const Context context(256, convolution.workspace_bytes);
  convolution.launch({input.data(), weights.data(), device_bias.data<float>(),
                      shape.residual_pitch > 0 ? residual.data() : nullptr, output.data()},
                     context);
  EXPECT_EQ(output.first_difference(
                reference(shape, input.values(), weights.values(), bias, residual.values())),
            -1)
      << to_string(shape) << " by " << convolution.name;
}

// Plans that were saved earlier are found by this text. It needs no GPU.
TEST(ConvolutionKeys, NameEveryElementButFp16) {
  ConvShape shape = strided(3, 1, {});
  const std::string key = to_string(shape);
  EXPECT_TRUE(key.ends_with(" r0/0")) << key;
  shape.input.element = shape.output.element = Element::f32;
  EXPECT_EQ(to_string(shape), key + " fp32");
}

// The providers' names and order decide which saved plans open, and which kernel wins a tie.
TEST(ConvolutionProviders, AreTriedInOrderAndRestoreByName) {
  std::string order;
  for (const Round& round : provider_rounds()) {
    for (const Provider* provider : round) {
      order += std::string(provider->name) + (provider == round.back() ? ";" : ",");
    }
  }
  EXPECT_EQ(order, "fused,tiled,wide,strips,mma,separate;staged;own;");
  EXPECT_EQ(restore_convolution({}, strided(3, 1, {}), "own").save(), "own");
  EXPECT_THROW(restore_convolution({}, strided(3, 1, {}), "other"), CudnnError);
}

TEST_F(Convolutions, EveryProviderThatPassesItsTrialMatchesTheReferenceAlsoOnceSaved) {
  const CudnnHandle handle = make_cudnn_handle();
  for (const ConvShape& shape :
       {strided(3, 1, {Function::silu, 0, Residual::after_activation}),
        strided(1, 1, {Function::leaky_relu, 0.1F, Residual::before_activation}),
        strided(3, 2, {Function::sigmoid}), strided(3, 16, {Function::silu}),
        strided(5, 16, {Function::relu, 0, Residual::after_activation}), strided(7, 16, {}),
        strided(9, 16, {})}) {
    for (const Provider* provider :
         {&fused_provider, &staged_provider, &separate_provider, &own_provider}) {
      int passed = 0;
      for (const Convolution& candidate : provider->build(device(), handle, shape)) {
        if (Trial({&shape, 1}, candidate.workspace_bytes).microseconds(shape, candidate)) {
          ++passed;
          expect_reference_results(shape, restore_convolution(handle, shape, candidate.save()));
        }
      }
      // Whether cuDNN can fuse depends on the card. The last two providers must always serve.
      const bool must_serve =
          provider == &own_provider || (provider == &separate_provider && shape.groups == 1);
      EXPECT_TRUE(passed > 0 || !must_serve) << to_string(shape) << " " << provider->name;
    }
  }
}

TEST_F(HopperConvolutions, ATiledPlanMatchesTheReferenceOnceSavedAndADamagedOneIsRefused) {
  const ConvShape shape = strided(3, 1, {Function::silu, 0, Residual::after_activation});
  const std::vector<Convolution> candidates = tiled_provider.build(device(), {}, shape);
  ASSERT_FALSE(candidates.empty());
  for (const Convolution& candidate : candidates) {
    expect_reference_results(shape, restore_convolution({}, shape, candidate.save()));
  }
  EXPECT_THROW(restore_convolution({}, shape, "tiled 33 1 1 16 8 8 1 132"), CudnnError);
  EXPECT_THROW(restore_convolution({}, shape, "tiled"), CudnnError);
}

TEST_F(Convolutions, AnMmaPlanMatchesTheReferenceOnceSavedAndADamagedOneIsRefused) {
  const ConvShape shape = strided(3, 1, {Function::silu, 0, Residual::after_activation});
  const std::vector<Convolution> candidates = mma_provider.build(device(), {}, shape);
  ASSERT_FALSE(candidates.empty());
  for (const Convolution& candidate : candidates) {
    expect_reference_results(shape, restore_convolution({}, shape, candidate.save()));
  }
  EXPECT_THROW(restore_convolution({}, shape, "mma 32 2 2 2 16 8 8 1 132 65536 0"), CudnnError);
  EXPECT_THROW(restore_convolution({}, shape, "mma"), CudnnError);
}

// The direct kernel lets the next one start at once, and takes long to write its results.
TEST_F(Convolutions, NoProviderReadsAnOperandBeforeTheKernelAheadHasWrittenIt) {
  const auto layer = [](int channels, Epilogue epilogue) {
    return ConvShape{.input = {1, 24, 24, channels, channels},
                     .output = {1, 24, 24, 128, 128},
                     .residual_pitch = epilogue.residual == Residual::none ? 0 : 128,
                     .window = {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}},
                     .group_channels = channels,
                     .group_filters = 128,
                     .epilogue = epilogue};
  };
  const ConvShape slow = layer(512, {});
  const ConvShape shape = layer(128, {Function::relu, 0, Residual::before_activation});
  const DeviceHalves input(slow.input.bytes() / 2, 1, 1);
  const DeviceHalves weights(slow.weight_count(), 0.03F, 2);
  const gpu::DeviceBuffer bias(128 * sizeof(float));
  kernels::launch_fill_random(bias.data(), Element::f32, 128, 1, 3, nullptr);
  std::vector<Convolution> candidates;
  const CudnnHandle handle = make_cudnn_handle();
  for (const Provider* provider :
       {&tiled_provider, &mma_provider, &fused_provider, &separate_provider, &own_provider}) {
    std::ranges::move(provider->build(device(), handle, shape), std::back_inserter(candidates));
  }
  for (const Convolution& candidate : candidates) {
    for (const auto operand : {&kernels::ConvData::input, &kernels::ConvData::residual}) {
      const DeviceHalves late(shape.output.bytes() / 2, NAN);
      const DeviceHalves output(shape.output.bytes() / 2, NAN);
      const Context context(256, candidate.workspace_bytes);
      const gpu::StreamView stream = context.stream.view();
      kernels::ConvData data{input.data(), weights.data(), bias.data<float>(), input.data(),
                             output.data()};
      data.*operand = late.data();
      candidate.launch(data, context);
      const gpu::GraphExec both(stream, [&] {
        kernels::launch_direct_conv(
            slow, {input.data(), weights.data(), bias.data<float>(), nullptr, late.data()}, stream);
        candidate.launch(data, context);
      });
      both.launch(stream);
      const std::vector<float> at_once = output.values();
      candidate.launch(data, context);
      EXPECT_EQ(output.first_difference(at_once), -1)
          << candidate.name << (operand == &kernels::ConvData::input ? ": input" : ": residual");
    }
  }
}

TEST_F(Convolutions, ATrialRejectsWrongResultsAndWritesBetweenPixels) {
  const ConvShape shape = strided(3, 1, {Function::silu});
  ConvShape overrunning = shape;
  overrunning.output.channels += 8;
  Trial trial({&overrunning, 1}, 0);
  const auto passes = [&](const ConvShape& computed) {
    return trial.microseconds(shape, own_provider.build(device(), {}, computed)[0]).has_value();
  };

  EXPECT_TRUE(passes(shape));
  EXPECT_FALSE(passes(strided(3, 1, {Function::relu})));
  EXPECT_FALSE(passes(overrunning));
}

}  // namespace
}  // namespace saccade::engine::cuda
