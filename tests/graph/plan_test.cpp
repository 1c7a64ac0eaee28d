#include "graph/plan/plan.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "graph/passes/passes.h"
#include "graph/plan/adapt.h"
#include "graph/plan/cost.h"
#include "graph/plan/precision.h"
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

// What the steps of one kind write, in order.
template <typename Work>
std::vector<Element> elements_written(const Plan& plan) {
  std::vector<Element> elements;
  for (const Step& step : plan.steps) {
    if (const auto* work = std::get_if<Work>(&step.work)) {
      elements.push_back(plan.storages[work->output.storage].element);
    }
  }
  return elements;
}

// The plan for tensor cores must give the plain graph's results.
void check_results(GraphMaker& maker, const std::vector<ValueId>& outputs) {
  const Graph graph = maker.finish(outputs);
  const std::vector<Tensor> inputs = maker.inputs(2);
  const auto expected = PlanInterpreter(make_plan(graph, 2, {}, Feed::tensors)).run(inputs);
  const auto found =
      PlanInterpreter(make_plan(optimised(graph), 2, tensor_cores, Feed::tensors)).run(inputs);
  for (std::size_t index = 0; index < found.size(); ++index) {
    EXPECT_LT(relative_error(found[index], expected[index]), 1e-4) << "output " << index;
  }
}

Plan checked_plan(GraphMaker& maker, const std::vector<ValueId>& outputs) {
  check_results(maker, outputs);
  return make_plan(optimised(maker.finish(outputs)), 2, tensor_cores, Feed::image);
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
    for (const Layout& layout : {Layout{}, tensor_cores, Layout{Element::f32, 8, true}}) {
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

TEST(Plan, AHeadDecodesItsDistributionsInFullPrecisionWithoutCopies) {
  GraphMaker maker(1);
  const ValueId fine = maker.conv(maker.picture(), 8);
  const Plan plan = checked_plan(maker, maker.head({fine, maker.conv(fine, 8, 3, 2)}));

  EXPECT_EQ(count_steps<ConvStep>(plan), 4);
  EXPECT_EQ(elements_written<RoutineStep>(plan), std::vector(2, Element::f32));
  EXPECT_EQ(elements_written<ChainStep>(plan), std::vector(2, Element::f32));
  EXPECT_EQ(plan.steps.size(), 8);
}

TEST(Plan, ASoftmaxThatOthersReadIsNotFusedAway) {
  GraphMaker maker(1);
  const ValueId shares = maker.add(Softmax{}, {maker.conv(maker.picture(), 8)}, {1, 8, 12, 8});
  const ValueId turned = maker.add(Transpose{{0, 3, 2, 1}}, {shares}, {1, 8, 12, 8});

  EXPECT_EQ(count_steps<RoutineStep>(checked_plan(maker, {maker.conv(turned, 1)})), 1);
  EXPECT_EQ(count_steps<RoutineStep>(checked_plan(maker, {maker.conv(turned, 1), shares})), 0);
  EXPECT_EQ(count_steps<RoutineStep>(checked_plan(maker, {maker.conv(shares, 1)})), 0);
}

TEST(Plan, BranchesThatAreAddedBecomeOneConvolution) {
  for (const int stride : {1, 2}) {
    GraphMaker maker(1);
    const ValueId from = maker.conv(maker.picture(), 8);
    const ValueId wide = maker.conv(from, 16, 3, stride);
    const ValueId point = maker.conv(from, 16, 1, stride);
    const auto convolutions = [&](ValueId left, ValueId right) {
      const ValueId sum = maker.silu(maker.combine(left, Function::add, right));
      return count_steps<ConvStep>(checked_plan(maker, {sum}));
    };

    EXPECT_EQ(convolutions(wide, point), 2);
    EXPECT_EQ(convolutions(point, wide), 2);
    EXPECT_EQ(convolutions(wide, maker.silu(point)), 3);
  }
}

TEST(Plan, ASplitThatIsConcatenatedAgainInOrderIsNotCopied) {
  GraphMaker maker(1);
  const ValueId both = maker.conv(maker.picture(), 16);
  const ValueId first = maker.channels(both, 0, 8);
  const ValueId second = maker.channels(both, 8, 8);
  const auto copies = [&](ValueId left, ValueId right) {
    const ValueId joined = maker.concat({left, right, maker.conv(second, 8, 3)});
    return count_steps<ChainStep>(checked_plan(maker, {maker.conv(joined, 8)})) - 1;
  };

  EXPECT_EQ(copies(first, second), 0);
  EXPECT_EQ(copies(second, first), 2);
}

TEST(Plan, AttentionScalesItsQueriesRatherThanItsScores) {
  GraphMaker maker(1, {1, 20, 8});
  const ValueId keys = maker.add(Transpose{{0, 2, 1}}, {maker.picture()}, {1, 8, 20});
  const ValueId scores = maker.add(MatMul{}, {maker.picture(), keys}, {1, 20, 20});
  const ValueId scaled = maker.function(scores, Function::divide, 4);

  check_results(maker, {scaled});
  const Graph graph = optimised(maker.finish({scaled}));
  EXPECT_TRUE(std::holds_alternative<MatMul>(graph.nodes.back().operation));
}

TEST(Plan, AttentionOfAKnownWidthIsOneStepThatReadsAndWritesItsHeadsInPlace) {
  for (const bool turned : {false, true}) {
    GraphMaker maker(1, {1, 8, 3, 2});
    const auto plan_for = [&](int key_width, int value_width) {
      const ValueId mixed = maker.heads(maker.picture(), 2, key_width, value_width, turned);
      return checked_plan(maker, {maker.conv(mixed, 8)});
    };
    const Plan fused = plan_for(32, 64);

    EXPECT_EQ(count_steps<AttentionStep>(fused), 1);
    EXPECT_EQ(fused.steps.size(), 4) << "with two layers and the output's conversion";
    EXPECT_EQ(count_steps<AttentionStep>(plan_for(24, 64)), 0);
  }
}

TEST(Plan, PoolsThatLieSideBySideAreOneStep) {
  GraphMaker maker(1);
  const ValueId from = maker.conv(maker.picture(), 8);
  const ValueId first = maker.pool(from, 1);
  const auto pools = [&](ValueId joined) {
    return count_steps<MaxPoolStep>(checked_plan(maker, {maker.conv(joined, 8)}));
  };

  EXPECT_EQ(pools(maker.concat({maker.pool(first, 1), first})), 2);
  EXPECT_EQ(pools(maker.concat({first, maker.pool(first, 2)})), 2);
  EXPECT_EQ(pools(maker.pyramid(from, 2)), 1);
}

TEST(Plan, ChainsThatFillTheSameRowsAreOneStepUnlessOneIsReadEarlier) {
  GraphMaker maker(1);
  const ValueId from = maker.conv(maker.picture(), 8);
  const Plan plan = checked_plan(maker, {maker.rows_head(from, 16)});
  ASSERT_EQ(count_steps<SpliceStep>(plan), 1);
  EXPECT_EQ(std::get<SpliceStep>(plan.steps.back().work).parts.size(), 3);

  const ValueId first = maker.function(from, Function::tanh);
  const ValueId both = maker.concat({first, maker.function(maker.conv(first, 8), Function::tanh)});
  EXPECT_EQ(count_steps<SpliceStep>(checked_plan(maker, {maker.conv(both, 8)})), 0);
}

TEST(Plan, ANarrowingLayerTakesItsEnlargedInputBeforeItIsEnlarged) {
  GraphMaker maker(1);
  const ValueId fine = maker.conv(maker.picture(), 8);
  const ValueId coarse = maker.enlarged(maker.conv(fine, 24, 3, 2));
  const std::vector<Tensor> inputs = maker.inputs(2);
  const auto flops_saved = [&](const std::vector<ValueId>& parts, int filters) {
    const Graph graph =
        optimised(maker.finish({maker.silu(maker.conv(maker.concat(parts), filters))}));
    const Graph adapted = adapt(graph, tensor_cores);
    const auto results = [&](const Graph& of) {
      return PlanInterpreter(make_plan(of, 2, tensor_cores, Feed::tensors)).run(inputs)[0];
    };
    EXPECT_LT(relative_error(results(adapted), results(graph)), 1e-5);
    return count_flops(graph) - count_flops(adapted);
  };

  EXPECT_EQ(flops_saved({coarse, fine}, 16), 2 * 24 * 16 * (12 * 8 - 6 * 4));
  EXPECT_EQ(flops_saved({fine, coarse}, 16), 2 * 24 * 16 * (12 * 8 - 6 * 4));
  EXPECT_EQ(flops_saved({coarse, fine}, 24), 0);
}

TEST(Plan, ALinearLayerKeepsItsEpilogueAcrossAReshapeAndReadsATurnedChainInPlace) {
  GraphMaker maker(1, {1, 8, 6, 4});
  const ValueId chain = maker.function(maker.conv(maker.picture(), 8), Function::tanh);
  const ValueId turned = maker.add(Transpose{{0, 3, 2, 1}}, {chain}, {1, 4, 6, 8});
  const ValueId rows = maker.add(Reshape{}, {turned}, {24, 8});
  const ValueId layer = maker.add(
      Linear{maker.weights({16, 8, 1, 1}, 1), maker.weights({16}, 1), {}}, {rows}, {24, 16});
  const ValueId image = maker.add(Reshape{}, {layer}, {1, 4, 6, 16});
  const Plan plan = checked_plan(maker, {maker.function(image, Function::relu)});

  ASSERT_EQ(plan.steps.size(), 4) << "two layers, the chain, and the output's conversion";
  EXPECT_EQ(std::get<ConvStep>(plan.steps[2].work).conv.epilogue.activation, Function::relu);
}

TEST(Plan, PartsOfAConcatenationThatASliceLeavesOutAreNotComputed) {
  GraphMaker maker(1);
  const ValueId both =
      maker.concat({maker.conv(maker.picture(), 8), maker.conv(maker.picture(), 8)});

  EXPECT_EQ(count_steps<ConvStep>(checked_plan(maker, {maker.channels(both, 8, 8)})), 1);
  EXPECT_EQ(count_steps<ConvStep>(checked_plan(maker, {maker.channels(both, 4, 8)})), 2);
}

TEST(Plan, OnlyAPlainMeanOfBlocksJoinsTheConvolutionAfterIt) {
  for (const auto& [last_weight, routines] : {std::pair{0.5F, 0}, {0.25F, 1}}) {
    GraphMaker maker(1, {1, 3, 5, 4});
    const std::vector<float> taps{0, 0.5F, 1, 0.5F, 2, 0.5F, 3, last_weight};
    const ValueId means =
        maker.add(Apply{Blend{}, {{2, 3}, {4}, {4}}, {}},
                  {maker.conv(maker.picture(), 8), maker.constant({{1, 1, 2, 1, 4}, taps}),
                   maker.constant({{1, 1, 1, 2, 4}, taps})},
                  {1, 8, 2, 2});

    EXPECT_EQ(count_steps<RoutineStep>(checked_plan(maker, {maker.conv(means, 8)})), routines);
  }
}

TEST(Plan, LinearLayersWorkOnlyOnTheRowsThatAreGatheredFromThem) {
  GraphMaker maker(1, {1, 20, 8});
  const auto linear = [&](ValueId from) {
    return maker.add(Linear{maker.weights({8, 8, 1, 1}, 1), maker.weights({8}, 1), {}}, {from},
                     {1, 20, 8});
  };
  const ValueId hidden = maker.function(linear(maker.picture()), Function::relu);
  const ValueId boxes =
      maker.combine(linear(hidden), Function::add, maker.constant(maker.noise({1, 20, 8})));
  const ValueId rows = maker.constant({{1, 3, 1}, {17, 2, 5}});
  const ValueId chosen = maker.add(Apply{Gather{}, {{1}, {}}, {}}, {boxes, rows}, {1, 3, 8});

  check_results(maker, {chosen});
  EXPECT_EQ(count_flops(optimised(maker.finish({chosen}))), 2 * 2 * 3 * 8 * 8);
  EXPECT_EQ(count_flops(optimised(maker.finish({chosen, hidden}))), 2 * (20 + 3) * 8 * 8);
}

TEST(Plan, ABoxThatLayersReadIsRefinedInFullPrecision) {
  GraphMaker maker(1);
  const ValueId first = maker.function(maker.conv(maker.picture(), 8), Function::sigmoid);
  const ValueId change = maker.conv(maker.conv(first, 16), 8);
  const ValueId sum = maker.combine(change, Function::add, maker.function(first, Function::log));
  const Plan plan = checked_plan(maker, {maker.function(sum, Function::sigmoid)});

  const std::vector boxes_and_the_copy_for_layers{Element::f32, Element::f16, Element::f32,
                                                  Element::f32};
  EXPECT_EQ(elements_written<ChainStep>(plan), boxes_and_the_copy_for_layers);
}

TEST(Plan, ASoftmaxReadsAHugeMaskInFullPrecision) {
  for (const auto& [mask, element] : {std::pair{-1e9F, Element::f32}, {-100.0F, Element::f16}}) {
    GraphMaker maker(1);
    const ValueId masked =
        maker.combine(maker.pool(maker.conv(maker.picture(), 8), 1), Function::add,
                      maker.constant({{8}, {0, 0, 0, 0, 0, 0, mask, mask}}));
    const ValueId shares = maker.add(Softmax{}, {masked}, {1, 8, 12, 8});
    const Plan plan = checked_plan(maker, {maker.conv(shares, 8)});

    EXPECT_EQ(elements_written<ChainStep>(plan).front(), element);
    EXPECT_EQ(elements_written<SoftmaxStep>(plan), std::vector{Element::f16});
  }
}

TEST(Plan, ASpelledOutNormKeepsItsSquaresAndItsDivisorInFullPrecision) {
  GraphMaker maker(1);
  const ValueId data = maker.function(maker.conv(maker.picture(), 8), Function::abs);
  const ValueId squares = maker.function(data, Function::power, 2);
  const ValueId mean =
      maker.add(Apply{Reduce{Reduce::Kind::mean}, {{1}}, {}}, {squares}, {1, 1, 12, 8});
  const ValueId root = maker.function(mean, Function::sqrt);
  const ValueId normal = maker.combine(data, Function::divide, root);
  const std::vector<Element> elements = choose_elements(maker.finish({maker.conv(normal, 8)}));

  for (const ValueId value : {squares, mean, root}) {
    EXPECT_EQ(elements[value], Element::f32) << value;
  }
  EXPECT_EQ(elements[data], Element::f16);
  EXPECT_EQ(elements[normal], Element::f16);
}

TEST(Plan, GridsAndAnglesAreInFullPrecisionThoughLayersReadThemToo) {
  GraphMaker maker(1);
  const auto squeezed = [&](int channels) {
    return maker.function(maker.conv(maker.picture(), channels), Function::tanh);
  };
  const ValueId data = squeezed(8);
  const ValueId grid = squeezed(2);
  const ValueId angles = squeezed(8);
  const ValueId waves = maker.function(angles, Function::sin);
  const ValueId sampled =
      maker.add(Apply{GridSample{}, {{1, 2, 3}, {1}}, {1}}, {data, grid}, {1, 8, 12, 8});
  const std::vector<Element> elements = choose_elements(
      maker.finish({maker.conv(sampled, 8), maker.conv(grid, 8), maker.conv(waves, 8)}));

  EXPECT_EQ(elements[grid], Element::f32);
  EXPECT_EQ(elements[angles], Element::f32);
  for (const ValueId value : {data, waves, sampled}) {
    EXPECT_EQ(elements[value], Element::f16) << value;
  }
}

TEST(Plan, AWeightPastTheRangeOfHalvesAsksForFullPrecision) {
  for (const auto& [scale, precision] :
       {std::pair{1e7F, Precision::fp32}, {1e3F, Precision::fp16}}) {
    GraphMaker maker(1);
    const ValueId scaled =
        maker.function(maker.conv(maker.picture(), 8), Function::multiply, scale);

    EXPECT_EQ(layer_precision(optimised(maker.finish({scaled}))), precision);
  }
}

TEST(Plan, ALayerCostsItsProductsAndEachOperandOnce) {
  GraphMaker maker(1, {1, 8, 12, 8});
  const Graph graph = maker.finish({maker.conv(maker.picture(), 16, 3, 2)});
  const std::vector<Cost> costs = count_costs(make_plan(graph, 2, tensor_cores, Feed::tensors));

  ASSERT_EQ(costs.size(), 2);
  constexpr int outputs = 2 * 16 * 6 * 4;
  EXPECT_EQ(costs[0].size, "3x3/2 8>16 @6x4");
  EXPECT_EQ(costs[0].flops, 2 * outputs * 8 * 9);
  EXPECT_EQ(costs[0].bytes, 2 * (2 * 8 * 12 * 8 + 16 * 8 * 9 + outputs) + 4 * 16);
  EXPECT_EQ(costs[1].kind, "copy");
  EXPECT_EQ(costs[1].bytes, (2 + 4) * outputs);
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
