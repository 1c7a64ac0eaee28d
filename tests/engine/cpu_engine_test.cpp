#include "engine/cpu/cpu_engine.h"

#include <gtest/gtest.h>

#include <future>
#include <limits>

#include "engine/cpu/conv/convolution.h"
#include "engine/cpu/program.h"
#include "engine/cpu/team.h"
#include "graph/passes/passes.h"
#include "model/model.h"
#include "support/one_layer_detector.h"
#include "support/plan_interpreter.h"
#include "support/random_graph.h"
#include "support/random_picture.h"

namespace saccade::engine {
namespace {

graph::TensorPtr random_tensor(const graph::Shape& shape, float least, float most) {
  graph::Tensor tensor{shape, std::vector<float>(graph::element_count(shape))};
  std::mt19937 random(5);
  for (float& value : tensor.reals) {
    value = std::uniform_real_distribution(least, most)(random);
  }
  return std::make_shared<const graph::Tensor>(std::move(tensor));
}

graph::Conv random_conv(int channels, int filters, int size, int stride, int groups) {
  const int pad = (size - 1) / 2;
  return {random_tensor({filters, channels / groups, size, size}, -0.3F, 0.3F),
          random_tensor({filters}, 0, 1),
          {{size, size}, {stride, stride}, {1, 1}, {pad, pad}, {pad, pad}},
          groups};
}

model::Model noise_detector() {
  return one_layer_detector(random_conv(3, 7, 8, 8, 1));
}

TEST(CpuEngine, AFramesBoxesDoNotDependOnItsBatchOrOnOtherLanes) {
  const std::unique_ptr<Engine> engine =
      make_cpu_engine(noise_detector(), {.batch = 2, .lanes = 2});
  ASSERT_EQ(engine->lane_count(), 2);
  ASSERT_EQ(engine->batch_sizes(), std::vector{2});
  const RandomPicture first(picture_form(50, 41), Packing::planar, 1);
  const RandomPicture second(picture_form(33, 64), Packing::interleaved_chroma, 2);
  const std::vector<InferenceRequest> frames{{first.view()}, {second.view()}};
  const auto together = engine->lane(0).predict(frames);
  ASSERT_FALSE(together.at(0).objects.empty());
  ASSERT_NE(together.at(0), together.at(1));

  const auto repeat_alone = [&](int index) {
    for (int repeat = 0; repeat < 200; ++repeat) {
      ASSERT_EQ(engine->lane(index).predict({&frames[index], 1}).at(0), together[index]);
    }
  };
  std::future<void> other = std::async(std::launch::async, repeat_alone, 1);
  repeat_alone(0);
  other.get();
}

TEST(CpuEngine, EachFrameOfABatchHasItsOwnThresholdsOrElseTheDetectors) {
  constexpr float never = std::numeric_limits<float>::infinity();
  model::Model detector = noise_detector();
  detector.boxes().class_thresholds = {never, never};
  const RandomPicture picture(picture_form(50, 41), Packing::planar, 1);
  std::vector<InferenceRequest> frames(2, {picture.view()});
  frames[1].class_thresholds = std::make_shared<const ClassThresholds>(ClassThresholds{0, 0});
  const auto found = make_cpu_engine(detector, {.batch = 2, .lanes = 1})->lane(0).predict(frames);
  EXPECT_TRUE(found.at(0).objects.empty());
  EXPECT_FALSE(found.at(1).objects.empty());
}

TEST(CpuEngine, NoKindOfDetectorLayerFallsToReferenceCode) {
  const auto image = [](std::int64_t channels, std::int64_t side) {
    return graph::View{
        0, 0, {1, channels, side, side}, {side * side * channels, 1, side * channels, channels}};
  };
  for (const auto& [channels, filters, size, stride, groups] : {std::array{3, 32, 3, 2, 1},
                                                                {12, 16, 3, 1, 1},
                                                                {64, 255, 1, 1, 1},
                                                                {64, 1, 1, 1, 1},
                                                                {64, 128, 1, 2, 1},
                                                                {24, 24, 3, 2, 24},
                                                                {32, 32, 3, 1, 4}}) {
    for (const Residual residual : {Residual::before_activation, Residual::after_activation}) {
      graph::ConvStep step{random_conv(channels, filters, size, stride, groups),
                           image(channels, 20), image(filters, 20 / stride)};
      step.conv.epilogue = {Function::silu, 0, residual};
      step.residual = step.output;
      const std::string name = cpu::compile_convolution(step, nullptr).implementation;
      EXPECT_EQ(name.find("ref"), std::string::npos)
          << name << ": " << channels << " to " << filters;
    }
  }
}

void expect_reference_results(graph::Graph graph, const std::vector<graph::Tensor>& inputs) {
  const cpu::Team team(1);
  const auto expected = PlanInterpreter(make_plan(graph, 2, {}, graph::Feed::tensors)).run(inputs);
  optimise(graph);
  for (const graph::Layout& layout : {graph::Layout{}, cpu::best_layout()}) {
    const cpu::Program program(make_plan(graph, 2, layout, graph::Feed::tensors), 1);
    const cpu::Workspace workspace(program);
    std::ranges::copy(inputs[0].reals, workspace.bindings().at(program.plan().inputs[0]));
    program.run(workspace.bindings());
    for (std::size_t index = 0; index < expected.size(); ++index) {
      const float* found = workspace.bindings().at(program.plan().outputs[index]);
      EXPECT_LT(relative_error({found, found + expected[index].size()}, expected[index]), 1e-4)
          << "output " << index << ", strided " << layout.strided_images;
    }
  }
}

TEST(CpuNetwork, RandomGraphsMatchTheReferenceWithAndWithoutStridedImages) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    GraphMaker maker(seed, {1, 3, 14, 12});
    const graph::Graph graph = maker.anything(7);
    expect_reference_results(graph, maker.inputs(2));
  }
}

TEST(CpuNetwork, APoolingPyramidMatchesTheReference) {
  graph::Graph graph;
  const graph::Shape shape{1, 6, 9, 11};
  graph.input_shapes = {shape};
  graph.inputs = {graph.add_value("image", shape)};
  std::vector levels{graph.add_node("first", random_conv(6, 6, 1, 1, 1), graph.inputs, shape)};
  const graph::MaxPool pool{{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}};
  while (levels.size() < 4) {
    levels.push_back(graph.add_node("pool", pool, {levels.back()}, shape));
  }
  const auto joined = graph.add_node("joined", graph::Concat{1}, levels, {1, 24, 9, 11});
  graph.outputs = {graph.add_node("last", random_conv(24, 6, 1, 1, 1), {joined}, shape)};
  expect_reference_results(graph, {*random_tensor({2, 1, 6, 9, 11}, -1, 1)});
}

TEST(CpuNetwork, ASigmoidSaturatesAndKeepsANanFromBecomingAScore) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  graph::Graph graph;
  graph.input_shapes = {{4}};
  graph.inputs = {graph.add_value("x", {4})};
  graph.outputs = {
      graph.add_node("y", graph::Elementwise{{{Function::sigmoid}}}, graph.inputs, {4})};
  const graph::Tensor input{{1, 4}, {-infinity, 0, infinity, std::nanf("")}};
  const std::vector<float> output = make_cpu_network(graph, 1)->run({&input, 1}).at(0).reals;
  EXPECT_EQ(output.at(0), 0);
  EXPECT_FLOAT_EQ(output.at(1), 0.5F);
  EXPECT_EQ(output.at(2), 1);
  EXPECT_TRUE(std::isnan(output.at(3)));
}

}  // namespace
}  // namespace saccade::engine
