#include <gtest/gtest.h>

#include "graph/passes/columns.h"
#include "graph/passes/passes.h"
#include "graph/plan/adapt.h"
#include "support/network_blocks.h"
#include "support/plan_interpreter.h"
#include "tasks/rows.h"

namespace saccade::graph {
namespace {

constexpr int batch = 2;
constexpr Layout gpu_layout{Element::f16, 8, true, 5};

std::vector<float> results_of(const Plan& plan, const std::vector<Tensor>& inputs) {
  return PlanInterpreter(plan).run(inputs).at(0);
}

Plan plain_plan(const Graph& graph) {
  return make_plan(graph, batch, {}, Feed::tensors);
}

// The GPU's plan, once it is seen to give the graph's own results.
Plan checked_plan(BlockMaker& maker, ValueId output) {
  Graph graph = maker.finish({output});
  const std::vector<Tensor> inputs = maker.inputs(batch);
  const std::vector<float> expected = results_of(plain_plan(graph), inputs);
  optimise(graph);
  Plan plan = make_plan(adapt(graph, gpu_layout), batch, gpu_layout, Feed::tensors);
  EXPECT_LT(relative_error(results_of(plan, inputs), expected), 1e-5);
  return plan;
}

template <typename Work>
std::ptrdiff_t count_steps(const Plan& plan) {
  return std::count_if(plan.steps.begin() + static_cast<int>(plan.feed_steps), plan.steps.end(),
                       [](const Step& step) { return std::holds_alternative<Work>(step.work); });
}

TEST(Blocks, APatchEmbeddingIsAPointwiseLayerOverBlocksOfPixels) {
  for (const int side : {3, 4, 14}) {
    BlockMaker maker(side, {1, 3, 2 * side, 3 * side});
    const Plan plan = checked_plan(maker, maker.patches(side, 16));
    EXPECT_EQ(plan.image.block, side);
    EXPECT_EQ(std::get<ConvStep>(plan.steps[plan.feed_steps].work).conv.window, Window{});
  }
  BlockMaker uneven(1, {1, 3, 9, 8});
  EXPECT_EQ(checked_plan(uneven, uneven.patches(4, 16)).image.block, 1);
}

TEST(Blocks, TheGpuHasGeluHardSwishAndClippedReluInItsEpilogues) {
  BlockMaker maker(1, {1, 3, 5, 4});
  const Plan plan = checked_plan(maker, maker.gpu_activations(maker.picture()));
  // The one chain widens the output.
  EXPECT_EQ(count_steps<ChainStep>(plan), 1);
}

TEST(Blocks, AnActivationStaysApartFromALayerThatOthersReadOrThatHasAResidual) {
  BlockMaker maker(1, {1, 3, 5, 4});
  const ValueId shared = maker.conv(maker.picture(), 8);
  const ValueId sum = maker.combine(maker.conv(maker.gelu(shared), 8), Function::add, shared);
  EXPECT_EQ(count_steps<ChainStep>(checked_plan(maker, maker.conv(maker.gelu(sum), 8))), 3);
}

TEST(Blocks, SqueezeAndExcitationIsOneStep) {
  for (const bool hard : {false, true}) {
    BlockMaker maker(1);
    const ValueId block = maker.excitation(maker.conv(maker.picture(), 21), 5, hard);
    const Plan plan = checked_plan(maker, maker.conv(block, 8));
    EXPECT_EQ(count_steps<ExcitationStep>(plan), 1);
    EXPECT_EQ(count_steps<ConvStep>(plan), 2);
  }
}

TEST(Blocks, AScaleAndAResidualPassATransposeIntoTheirLinearLayer) {
  BlockMaker maker(1, {1, 3, 5, 4});
  const ValueId picture = maker.conv(maker.picture(), 8);
  const ValueId rows = maker.add(Transpose{{0, 2, 3, 1}}, {picture}, {1, 5, 4, 8});
  const Linear layer{maker.weights({8, 8, 1, 1}, 0.3F), maker.weights({8}, 1), {}};
  const ValueId back =
      maker.add(Transpose{{0, 3, 1, 2}}, {maker.add(layer, {rows}, {1, 5, 4, 8})}, {1, 8, 5, 4});
  const ValueId scaled =
      maker.combine(back, Function::multiply, maker.constant(maker.noise({8, 1, 1})));
  const Plan plan =
      checked_plan(maker, maker.conv(maker.combine(picture, Function::add, scaled), 8));
  EXPECT_EQ(count_steps<ChainStep>(plan), 1);
}

TEST(Blocks, AWideningShortcutJoinsItsBlocksLastLayer) {
  for (const int stride : {1, 2}) {
    BlockMaker maker(1, {1, 3, 7, 6});
    const ValueId start = maker.conv(maker.picture(), 16);
    const ValueId deep = maker.conv(maker.silu(maker.conv(start, 8, 3, stride)), 32);
    const ValueId sum = maker.combine(deep, Function::add, maker.conv(start, 32, 1, stride));
    const Plan plan = checked_plan(maker, maker.function(sum, Function::relu));
    EXPECT_EQ(count_steps<ConvStep>(plan), 3);
    EXPECT_EQ(count_steps<ChainStep>(plan), stride);
  }
}

TEST(Blocks, LayersComputeOnlyTheRowsThatAreRead) {
  BlockMaker maker(1, {1, 9, 8});
  const auto linear = [&](ValueId from) {
    return maker.add(Linear{maker.weights({8, 8, 1, 1}, 0.3F), maker.weights({8}, 1), {}}, {from},
                     {1, 9, 8});
  };
  const auto block = [&](ValueId from) {
    const ValueId normal =
        maker.add(LayerNorm{maker.weights({8}, 1), maker.weights({8}, 1), 0.1F}, {from}, {1, 9, 8});
    return maker.combine(from, Function::add, linear(maker.gelu(linear(normal))));
  };
  const auto rows = [&](ValueId from, int first) {
    return maker.add(Slice{{0, first, 0}, {1, 3, 1}}, {from}, {1, 2, 8});
  };
  const ValueId shared = block(maker.picture());
  const ValueId sum =
      maker.combine(rows(block(block(shared)), 2), Function::maximum, rows(shared, 1));
  std::vector<std::int64_t> counts;
  for (const Step& step : checked_plan(maker, sum).steps) {
    if (const auto* layer = std::get_if<ConvStep>(&step.work)) {
      counts.push_back(layer->output.shape[0] * layer->output.shape[2] / batch);
    }
  }
  EXPECT_EQ(counts, (std::vector<std::int64_t>{9, 9, 2, 2, 2, 2}));
}

TEST(Blocks, AttentionTakesConstantTermsOfItsScores) {
  BlockMaker maker(1, {1, 8, 3, 7});
  const Plan plan = checked_plan(maker, maker.window_attention(maker.picture(), 2, 32));
  EXPECT_EQ(count_steps<AttentionStep>(plan), 1);
  EXPECT_EQ(count_steps<SoftmaxStep>(plan), 0);
}

// Each row's first five columns, and then its best class as the head would find it.
std::vector<float> with_best_classes(const std::vector<float>& table, int classes) {
  std::vector<float> rows;
  for (std::size_t row = 0; row < table.size(); row += 5 + classes) {
    const tasks::Verdict best = tasks::best_of({&table[row + 5]}, classes);
    rows.insert(rows.end(), &table[row], &table[row + 5]);
    rows.insert(rows.end(), {best.score, static_cast<float>(best.class_id)});
  }
  return rows;
}

TEST(Blocks, TheBestColumnOfATableIsFoundWithoutWritingTheOthers) {
  constexpr int classes = 19;
  for (const bool has_anchors : {false, true}) {
    BlockMaker maker(1);
    std::vector<ValueId> levels;
    std::int64_t rows = 0;
    for (const int stride : {1, 2}) {
      const ValueId level = maker.conv(maker.picture(), 8, 3, stride);
      const ValueId table =
          has_anchors ? maker.anchor_rows(level, classes) : maker.rows_head(level, classes);
      const std::int64_t count = element_count(maker.shape(table)) / (5 + classes);
      levels.push_back(maker.add(Reshape{}, {table}, {1, count, 5 + classes}));
      rows += count;
    }
    Graph graph = maker.finish({maker.add(Concat{1}, levels, {1, rows, 5 + classes})});
    const std::vector<Tensor> inputs = maker.inputs(batch);
    const auto expected = with_best_classes(results_of(plain_plan(graph), inputs), classes);

    optimise(graph);
    graph.outputs[0] = keep_best_column(graph, graph.outputs[0], 2, 5);
    prune(graph);
    const Plan plan = make_plan(adapt(graph, gpu_layout), batch, gpu_layout, Feed::tensors);

    EXPECT_LT(relative_error(results_of(plan, inputs), expected), 1e-5);
    for (const Storage& storage : plan.storages) {
      EXPECT_TRUE(storage.element == Element::f16 || storage.elements <= batch * rows * 7);
    }
  }
}

TEST(Blocks, TheBestColumnIsFoundInATableOfAnyMaking) {
  constexpr int classes = 7;
  BlockMaker maker(1, {1, 1, 9, 5 + classes});
  const ValueId negated = maker.function(maker.picture(), Function::multiply, -1);
  Graph graph = maker.finish({negated});
  const std::vector<Tensor> inputs = maker.inputs(batch);
  const auto expected = with_best_classes(results_of(plain_plan(graph), inputs), classes);
  graph.outputs[0] = keep_best_column(graph, negated, 3, 5);
  EXPECT_EQ(results_of(plain_plan(graph), inputs), expected);
}

}  // namespace
}  // namespace saccade::graph
