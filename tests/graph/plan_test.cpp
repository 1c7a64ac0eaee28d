#include "graph/plan.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "graph/passes/passes.h"
#include "support/plan_interpreter.h"
#include "support/random_graph.h"

namespace saccade::graph {
namespace {

constexpr Layout tensor_cores{Element::f16, 8, true};

Graph optimised(Graph graph) {
  optimise(graph);
  return graph;
}

template <typename Work>
int count_steps(const Plan& plan) {
  return static_cast<int>(std::count_if(plan.steps.begin(), plan.steps.end(), [](const Step& step) {
    return std::holds_alternative<Work>(step.work);
  }));
}

TEST(Plan, EveryPassLayoutAndBatchGivesTheResultsOfThePlainGraph) {
  constexpr int batch = 2;
  for (unsigned seed = 0; seed < 80; ++seed) {
    GraphMaker maker(seed);
    const Graph plain = maker.anything(7);
    std::vector<Tensor> together{{}};
    std::vector<std::vector<float>> expected(plain.outputs.size());
    for (int sample = 0; sample < batch; ++sample) {
      const std::vector<Tensor> input = maker.inputs(1);
      together[0].reals.insert(together[0].reals.end(), input[0].reals.begin(),
                               input[0].reals.end());
      const auto outputs = PlanInterpreter(make_plan(plain, 1, {}, Feed::tensors)).run(input);
      for (std::size_t index = 0; index < outputs.size(); ++index) {
        expected[index].insert(expected[index].end(), outputs[index].begin(), outputs[index].end());
      }
    }
    for (const Layout& layout : {Layout{}, tensor_cores}) {
      const auto found =
          PlanInterpreter(make_plan(optimised(plain), batch, layout, Feed::tensors)).run(together);
      for (std::size_t index = 0; index < found.size(); ++index) {
        EXPECT_LT(relative_error(found[index], expected[index]), 1e-4)
            << "seed " << seed << ", output " << index << ", multiple " << layout.channel_multiple;
      }
    }
  }
}

TEST(Plan, ConcatSplitActivationsAndResidualsCostNoStepOfTheirOwn) {
  GraphMaker maker(1);
  const ValueId both = maker.silu(maker.conv(maker.silu(maker.conv(maker.focus(), 16, 3)), 32));
  const ValueId half = maker.channels(both, 16, 16);
  const ValueId sum = maker.combine(half, Function::add, maker.silu(maker.conv(half, 16, 3)));
  const ValueId joined = maker.concat({sum, maker.silu(maker.conv(both, 8))});
  const Plan plan =
      make_plan(optimised(maker.finish({maker.conv(joined, 8)})), 4, tensor_cores, Feed::image);

  EXPECT_EQ(count_steps<ConvStep>(plan), 5);
  EXPECT_EQ(count_steps<ChainStep>(plan), 1) << "only the output's conversion to FP32";
  EXPECT_EQ(plan.image.block, 2);
  EXPECT_EQ(plan.image.pitch, 16);
}

TEST(Plan, OnlyThinSeparableLayersInHalfPrecisionAreFused) {
  const auto fused = [](int width, const Layout& layout) {
    GraphMaker maker(1);
    const ValueId depthwise = maker.conv(maker.conv(maker.picture(), width), width, 3, 2, width);
    const Graph graph = optimised(maker.finish({maker.conv(maker.silu(depthwise), 24)}));
    return count_steps<SeparableStep>(make_plan(graph, 1, layout, Feed::image));
  };

  EXPECT_EQ(fused(16, tensor_cores), 1);
  EXPECT_EQ(fused(64, tensor_cores), 0);
  EXPECT_EQ(fused(16, {}), 0);
}

TEST(Plan, ThePictureStaysWholeWhenALaterLayerReadsItToo) {
  GraphMaker maker(1);
  const ValueId first = maker.conv(maker.picture(), 8, 3, 2);
  const Graph graph = optimised(maker.finish({first, maker.conv(maker.picture(), 8)}));

  EXPECT_EQ(graph.input_block, 1);
}

TEST(Plan, ArithmeticAfterTheLastLayerIsInFullPrecision) {
  GraphMaker maker(1);
  const ValueId raw = maker.function(maker.conv(maker.picture(), 8), Function::exp);
  const Graph graph = optimised(maker.finish({maker.combine(raw, Function::multiply, raw)}));
  const Plan plan = make_plan(graph, 1, tensor_cores, Feed::image);

  ASSERT_EQ(count_steps<ChainStep>(plan), 2);
  for (const Step& step : std::span(plan.steps).last(2)) {
    EXPECT_EQ(plan.storages[std::get<ChainStep>(step.work).output.storage].element, Element::f32);
  }
}

TEST(Plan, ADeeperChainOfLayersNeedsNoMoreMemory) {
  const auto arena_bytes = [](int layers) {
    GraphMaker maker(1);
    ValueId value = maker.picture();
    for (int layer = 0; layer < layers; ++layer) {
      value = maker.conv(value, 16);
    }
    return make_plan(maker.finish({value}), 1, {}, Feed::image).arena_bytes;
  };

  EXPECT_EQ(arena_bytes(40), arena_bytes(4));
}

TEST(Plan, RefusesABatchThatKernelsCouldNotIndex) {
  GraphMaker maker(1, {1, 3, 4096, 4096});
  const Graph graph = maker.finish({maker.conv(maker.picture(), 8)});

  EXPECT_THROW(make_plan(graph, 64, tensor_cores, Feed::image), UsageError);
}

}  // namespace
}  // namespace saccade::graph
