#include "graph/plan/siblings.h"

#include <gtest/gtest.h>

#include "graph/passes/passes.h"
#include "support/plan_interpreter.h"
#include "support/random_graph.h"

namespace saccade::graph {
namespace {

constexpr Layout tensor_cores{Element::f16, 8, true, 3};

// Checks the results on the way.
int steps_saved(GraphMaker& maker, Graph graph, const Layout& layout = tensor_cores) {
  const std::vector<Tensor> inputs = maker.inputs(2);
  optimise(graph);
  const Plan apart = make_plan(graph, 2, layout, Feed::tensors);
  const Plan merged = make_plan(merge_siblings(graph, layout), 2, layout, Feed::tensors);
  const auto expected = PlanInterpreter(apart).run(inputs);
  const auto found = PlanInterpreter(merged).run(inputs);
  for (std::size_t index = 0; index < found.size(); ++index) {
    EXPECT_LT(relative_error(found[index], expected[index]), 1e-5) << "output " << index;
  }
  return static_cast<int>(std::ssize(apart.steps) - std::ssize(merged.steps));
}

TEST(Siblings, MergingKeepsTheResultsOfRandomGraphsAndAddsNoStep) {
  int total = 0;
  for (unsigned seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    GraphMaker maker(seed, {1, 3, 6, 4});
    const int saved = steps_saved(maker, maker.branching(6));
    EXPECT_GE(saved, 0);
    total += saved;
  }
  EXPECT_GT(total, 15);
}

TEST(Siblings, APairMergesWhereverAConcatenationLeavesRoomForIt) {
  GraphMaker maker(1, {1, 8, 4, 4});
  const ValueId a = maker.silu(maker.conv(maker.picture(), 8));
  const ValueId b = maker.silu(maker.conv(maker.picture(), 16));
  const ValueId m = maker.conv(a, 8, 3);
  const ValueId n = maker.conv(m, 8, 3);
  const auto saved = [&](const std::vector<ValueId>& parts, const Layout& layout = tensor_cores) {
    return steps_saved(maker, maker.finish({maker.conv(maker.concat(parts), 8)}), layout);
  };

  EXPECT_EQ(saved({m, b}), 1);
  EXPECT_EQ(saved({b, m}), 1);
  EXPECT_EQ(saved({m, b, a, n}), 1);
  EXPECT_EQ(saved({m, b, n}), 0);
  EXPECT_EQ(saved({a, m, b}), 0);
  EXPECT_EQ(saved({m, b}, {}), 0) << "without strided images, slices are copies";
}

TEST(Siblings, LayersStayApartWhenTheyDifferOrASliceWouldNeedACopy) {
  GraphMaker maker(1, {1, 8, 4, 4});
  const ValueId from = maker.picture();
  const auto saved = [&](ValueId other) {
    const ValueId first = maker.silu(maker.conv(from, 8, 3));
    return steps_saved(maker, maker.finish({maker.conv(first, 8), maker.conv(other, 8)}));
  };

  EXPECT_EQ(saved(maker.silu(maker.conv(from, 24, 3))), 1);
  EXPECT_EQ(saved(maker.silu(maker.conv(from, 20, 3))), 0);
  EXPECT_EQ(saved(maker.silu(maker.conv(from, 8, 3, 2))), 0);
  EXPECT_EQ(saved(maker.conv(from, 8, 3)), 0);
}

TEST(Siblings, ABoxAndItsObjectnessComeFromOneLayer) {
  GraphMaker maker(1, {1, 8, 4, 4});
  const ValueId box = maker.conv(maker.picture(), 4);
  const ValueId object = maker.function(maker.conv(maker.picture(), 1), Function::sigmoid);

  EXPECT_EQ(steps_saved(maker, maker.finish({maker.concat({box, object})})), 1);
}

}  // namespace
}  // namespace saccade::graph
