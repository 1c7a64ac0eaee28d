#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <span>

#include "engine/cpu/conv/convolution.h"
#include "engine/cpu/expectation.h"
#include "engine/cpu/layers.h"
#include "engine/cpu/team.h"
#include "graph/routine.h"

namespace saccade::engine::cpu {
namespace {

// Starts as NaN, and ends at a page that faults when touched.
class FencedFloats {
 public:
  explicit FencedFloats(std::size_t count) {
    const std::size_t page = getpagesize();
    const std::size_t usable = round_up(count, page / sizeof(float));
    bytes_ = usable * sizeof(float) + page;
    memory_ = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    float* fence = static_cast<float*>(memory_) + usable;
    EXPECT_EQ(mprotect(fence, page, PROT_NONE), 0);
    values = {fence - count, count};
    std::ranges::fill(values, NAN);
  }
  ~FencedFloats() { munmap(memory_, bytes_); }
  FencedFloats(const FencedFloats&) = delete;
  FencedFloats& operator=(const FencedFloats&) = delete;

  std::span<float> values;

 private:
  void* memory_;
  std::size_t bytes_;
};

// The last channels of a wider image.
graph::View image(int storage, const graph::Shape& shape, std::int64_t gap) {
  const std::int64_t pitch = shape[1] + gap;
  return {storage, gap, shape, {shape[2] * shape[3] * pitch, 1, shape[3] * pitch, pitch}};
}

std::size_t storage_size(const graph::View& view) {
  return view.shape[0] * view.strides[0];
}

struct Layer {
  graph::Shape input;
  int filters = 0;
  Window window{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
  int groups = 1;
};

class CpuLayers : public testing::Test {
 protected:
  int pick(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }

  graph::TensorPtr random_tensor(const graph::Shape& shape, float limit) {
    graph::Tensor tensor{shape, std::vector<float>(graph::element_count(shape))};
    for (float& value : tensor.reals) {
      value = limit * (static_cast<float>(random_() % 2001) / 1000 - 1);
    }
    return std::make_shared<const graph::Tensor>(std::move(tensor));
  }

  void fill(const graph::View& view, std::span<float> storage) {
    const graph::TensorPtr values = random_tensor(view.shape, 2);
    auto value = values->reals.begin();
    for (const std::int64_t offset : graph::offsets(view)) {
      storage[offset] = *value++;
    }
  }

  Epilogue random_epilogue() {
    constexpr std::array functions{Function::identity, Function::relu, Function::leaky_relu,
                                   Function::sigmoid, Function::silu};
    const Function function = functions[pick(0, 4)];
    return {function, function == Function::leaky_relu ? 0.1F : 0,
            static_cast<Residual>(pick(0, 2))};
  }

  Window random_window() {
    Window window;
    for (const int axis : {0, 1}) {
      window.size[axis] = pick(1, 4);
      window.stride[axis] = pick(1, 3);
      window.dilation[axis] = pick(1, 2);
      window.pad_before[axis] = pick(0, window.size[axis] - 1);
      window.pad_after[axis] = pick(0, window.size[axis] - 1);
    }
    return window;
  }

  graph::ConvStep make_step(const Layer& layer, int widest_gap) {
    const Window& window = layer.window;
    graph::Shape output{layer.input[0], layer.filters};
    for (const int axis : {0, 1}) {
      const std::int64_t padded =
          layer.input[2 + axis] + window.pad_before[axis] + window.pad_after[axis];
      const int reach = (window.size[axis] - 1) * window.dilation[axis] + 1;
      output.push_back((padded - reach) / window.stride[axis] + 1);
    }
    const graph::Shape weights{layer.filters, layer.input[1] / layer.groups, window.size[0],
                               window.size[1]};
    const auto terms = static_cast<float>(weights[1] * weights[2] * weights[3]);
    graph::ConvStep step{
        {random_tensor(weights, 2 / std::sqrt(terms)), random_tensor({layer.filters}, 1), window,
         layer.groups, random_epilogue()},
        image(0, layer.input, pick(0, widest_gap)),
        image(1, output, pick(0, widest_gap))};
    if (step.conv.epilogue.residual != Residual::none) {
      step.residual = image(2, output, pick(0, widest_gap));
    }
    return step;
  }

  static float expected_output(const graph::ConvStep& step, const Bindings& bindings,
                               std::int64_t pixel, std::int64_t filter) {
    const Window& window = step.conv.window;
    const graph::Shape& from = step.input.shape;
    const graph::Shape& to = step.output.shape;
    const std::int64_t depth = from[1] / step.conv.groups;
    const int taps = window.size[0] * window.size[1];
    const float* weights = &step.conv.weights->reals[filter * depth * taps];
    double sum = step.conv.bias->reals[filter];
    for (int tap = 0; tap < taps; ++tap) {
      const std::int64_t y = pixel / to[3] % to[2] * window.stride[0] - window.pad_before[0] +
                             tap / window.size[1] * window.dilation[0];
      const std::int64_t x = pixel % to[3] * window.stride[1] - window.pad_before[1] +
                             tap % window.size[1] * window.dilation[1];
      if (y < 0 || y >= from[2] || x < 0 || x >= from[3]) {
        continue;
      }
      const std::int64_t source = (pixel / to[3] / to[2] * from[2] + y) * from[3] + x;
      const float* channels = bindings.at(step.input) + source * step.input.strides[3] +
                              filter / (to[1] / step.conv.groups) * depth;
      for (std::int64_t channel = 0; channel < depth; ++channel) {
        sum += double{channels[channel]} * weights[channel * taps + tap];
      }
    }
    const float residual =
        step.residual ? bindings.at(*step.residual)[pixel * step.residual->strides[3] + filter] : 0;
    return apply(step.conv.epilogue, static_cast<float>(sum), residual);
  }

  void check(const Layer& layer, const Kernels* kernels, int threads, const std::string& method) {
    const graph::ConvStep step = make_step(layer, kernels != nullptr ? 3 : 0);
    const Team team(threads);
    const Convolution convolution = compile_convolution(step, kernels);
    SCOPED_TRACE(convolution.implementation + " from " + graph::to_string(step.input.shape) +
                 " to " + graph::to_string(step.output.shape));
    ASSERT_TRUE(kernels == nullptr || convolution.implementation.starts_with(method));
    const graph::View residual_view = step.residual.value_or(step.output);
    const FencedFloats input(storage_size(step.input));
    const FencedFloats output(storage_size(step.output));
    const FencedFloats residual(storage_size(residual_view));
    const FencedFloats scratch(round_up(convolution.task.scratch_bytes, 64) / sizeof(float));
    fill(step.input, input.values);
    fill(residual_view, residual.values);
    const Bindings bindings{{input.values.data(), output.values.data(), residual.values.data()},
                            scratch.values.data(),
                            convolution.task.scratch_bytes};
    convolution.task.run(bindings);

    const std::int64_t pitch = step.output.strides[3];
    // A large layer's values are sampled, but each must have been written.
    const bool large = output.values.size() * layer.input[1] > 200'000;
    for (std::int64_t index = 0; index < std::ssize(output.values); ++index) {
      const std::int64_t filter = index % pitch - step.output.offset;
      const float value = output.values[index];
      ASSERT_EQ(std::isnan(value), filter < 0) << "at " << index;
      if (filter >= 0 && (!large || random_() % 32 == 0)) {
        ASSERT_NEAR(value, expected_output(step, bindings, index / pitch, filter), 1e-4)
            << "at " << index;
      }
    }
  }

  // On every instruction set that this CPU has, and on oneDNN.
  void check_everywhere(const Layer& layer, const std::string& method, int threads = 1) {
    for (const Kernels* kernels : usable_kernels()) {
      check(layer, kernels, threads, method);
    }
    check(layer, nullptr, 1, method);
  }

 private:
  std::mt19937 random_{9};
};

TEST_F(CpuLayers, AnyWindowAndGroupingMatchesThePlainSum) {
  for (int trial = 0; trial < 60 && !HasFailure(); ++trial) {
    const int groups = std::max(pick(-2, 3), 1);
    check_everywhere({{pick(1, 2), groups * pick(1, 7), pick(7, 12), pick(7, 12)},
                      groups * pick(1, 140 / groups),
                      random_window(),
                      groups},
                     "direct", trial % 10 == 0 ? 3 : 1);
  }
}

TEST_F(CpuLayers, PointwiseAndLinearLayersMatchThePlainSum) {
  for (int trial = 0; trial < 30 && !HasFailure(); ++trial) {
    check_everywhere({{pick(1, 2), pick(1, 90), pick(1, 30), pick(1, 5)}, pick(1, 140), {}},
                     "direct", trial % 10 == 0 ? 2 : 1);
  }
}

TEST_F(CpuLayers, DepthwiseLayersMatchThePlainSum) {
  for (int trial = 0; trial < 30 && !HasFailure(); ++trial) {
    const int channels = pick(1, 140);
    check_everywhere(
        {{pick(1, 2), channels, pick(7, 12), pick(7, 12)}, channels, random_window(), channels},
        "direct", trial % 10 == 0 ? 2 : 1);
  }
}

TEST_F(CpuLayers, WinogradMatchesThePlainSumOnOddSizesAndPaddings) {
  for (int trial = 0; trial < 25 && !HasFailure(); ++trial) {
    Layer layer{{pick(1, 2), pick(8, 40), pick(13, 22), pick(13, 22)}, pick(1, 80)};
    layer.window.pad_before = {pick(0, 2), pick(0, 2)};
    layer.window.pad_after = {pick(0, 2), pick(0, 2)};
    check_everywhere(layer, "winograd", trial % 5 == 0 ? 3 : 1);
  }
}

TEST_F(CpuLayers, WinogradMatchesThePlainSumAtAStrideOfTwo) {
  for (int trial = 0; trial < 10 && !HasFailure(); ++trial) {
    Layer layer{{pick(1, 2), pick(16, 35), pick(53, 56), pick(53, 56)}, pick(1, 80)};
    layer.window.stride = {2, 2};
    layer.window.pad_before = {pick(0, 1), pick(0, 1)};
    layer.window.pad_after = {pick(0, 1), pick(0, 1)};
    check_everywhere(layer, "winograd", trial % 5 == 0 ? 3 : 1);
  }
}

TEST_F(CpuLayers, WinogradMatchesThePlainSumWhenThreadsShareLargeWeights) {
  check_everywhere({{1, 131, 11, 14}, 70}, "winograd", 2);
  check_everywhere({{2, 70, 27, 30}, 115}, "winograd", 7);
  check_everywhere({{1, 50, 47, 48}, 70, {{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}}}, "winograd", 3);
}

TEST_F(CpuLayers, ASigmoidIsPreciseSaturatesAndKeepsANan) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  std::vector<float> input{NAN, -infinity, -1e30F, -200, 200, 1e30F, infinity};
  for (int step = -300; step <= 300; ++step) {
    input.push_back(static_cast<float>(step) * 0.0631F);
  }
  const graph::Shape shape{1, 1, std::ssize(input), 1};
  const graph::Conv conv{std::make_shared<const graph::Tensor>(graph::Tensor{{1, 1, 1, 1}, {1}}),
                         random_tensor({1}, 0),
                         {},
                         1,
                         {Function::sigmoid}};
  const Team team(1);
  for (const Kernels* kernels : usable_kernels()) {
    const Task task =
        compile_convolution({conv, image(0, shape, 0), image(1, shape, 0)}, kernels).task;
    std::vector<float> output(input.size());
    std::vector<std::byte> scratch(task.scratch_bytes);
    task.run({{input.data(), output.data()}, scratch.data(), scratch.size()});
    EXPECT_TRUE(std::isnan(output[0])) << kernels->name;
    for (std::size_t index = 1; index < input.size(); ++index) {
      const auto expected = static_cast<float>(1 / (1 + std::exp(-double{input[index]})));
      ASSERT_NEAR(output[index], expected, 2e-6 * expected) << kernels->name << " " << input[index];
    }
  }
}

TEST_F(CpuLayers, APoolReadsAndWritesPartsOfWiderImages) {
  const Window window{{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}};
  const graph::MaxPoolStep step{window, image(0, {2, 19, 7, 9}, 3), image(1, {2, 19, 4, 5}, 2)};
  const FencedFloats input(storage_size(step.input));
  const FencedFloats output(storage_size(step.output));
  fill(step.input, input.values);
  run_layer(step, {{input.values.data(), output.values.data()}});

  const std::vector<std::int64_t> sources = graph::offsets(step.input);
  const std::vector<std::int64_t> targets = graph::offsets(step.output);
  for (int index = 0; index < std::ssize(targets); ++index) {
    const int row = index / 5 % 4 * 2;
    const int column = index % 5 * 2;
    float largest = -INFINITY;
    for (int y = std::max(row - 1, 0); y <= std::min(row + 1, 6); ++y) {
      for (int x = std::max(column - 1, 0); x <= std::min(column + 1, 8); ++x) {
        largest = std::max(largest, input.values[sources[(index / 20 * 7 + y) * 9 + x]]);
      }
    }
    ASSERT_EQ(output.values[targets[index]], largest) << "at " << index;
  }
  EXPECT_EQ(std::ranges::count_if(output.values, [](float x) { return !std::isnan(x); }),
            std::ssize(targets));
}

TEST_F(CpuLayers, ExpectationsInGroupsMatchThoseOneByOne) {
  for (int trial = 0; trial < 20; ++trial) {
    const graph::Shape shape{pick(1, 3), pick(1, 20), pick(1, 9), pick(1, 9)};
    const graph::View data = image(0, shape, pick(0, 3));
    const graph::View weights = graph::dense_view(1, {1, shape[1], 1, 1});
    const graph::View means = image(2, {shape[0], 1, shape[2], shape[3]}, pick(0, 3));
    const graph::RoutineStep step =
        graph::make_routine_step({Expect{}, {{1}, {1}}, {1}}, {data, weights}, means, 0);
    ASSERT_TRUE(is_short_expectation(step));
    const FencedFloats values(storage_size(data));
    const FencedFloats factors(shape[1]);
    const FencedFloats expected(storage_size(means));
    const FencedFloats output(storage_size(means));
    fill(data, values.values);
    fill(weights, factors.values);
    values.values.back() = 300;
    const std::int64_t positions = graph::count_positions(step);
    const std::array storages{values.values.data(), factors.values.data(), expected.values.data()};
    graph::run_routine(step, storages, 0, positions);
    const Bindings bindings{{storages[0], storages[1], output.values.data()}};
    run_expectation(step, bindings, 0, positions / 3);
    run_expectation(step, bindings, positions / 3, positions);
    EXPECT_THAT(std::vector(output.values.begin(), output.values.end()),
                testing::Pointwise(testing::NanSensitiveFloatNear(1e-5),
                                   std::vector(expected.values.begin(), expected.values.end())));
  }
}

}  // namespace
}  // namespace saccade::engine::cpu
