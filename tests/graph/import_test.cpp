// What files become, and files that ask for far more than they hold.

#include <gtest/gtest.h>

#include "base/error.h"
#include "graph/import/importer.h"
#include "graph/passes/passes.h"
#include "graph/plan/plan.h"

namespace saccade::graph {
namespace {

TensorPtr integers(const Shape& numbers) {
  return std::make_shared<Tensor>(Tensor{{std::ssize(numbers)}, {}, numbers, true});
}

TensorPtr empty(const Shape& shape) {
  return std::make_shared<Tensor>(Tensor{shape});
}

std::string refusal(std::vector<OnnxNode> nodes, std::map<std::string, TensorPtr> constants) {
  try {
    import_graph({17, std::move(nodes), std::move(constants), {}, {"y"}}, {});
  } catch (const UsageError& error) {
    return error.what();
  }
  return "";
}

TensorPtr reals(const Shape& shape, float number) {
  return std::make_shared<Tensor>(Tensor{shape, std::vector<float>(element_count(shape), number)});
}

// A model of the input "x". Its last node writes its output.
class Sketch {
 public:
  explicit Sketch(Shape shape) : shape_(std::move(shape)) {}

  std::string constant(TensorPtr tensor) {
    std::string name = "constant " + std::to_string(model_.constants.size());
    model_.constants[name] = std::move(tensor);
    return name;
  }

  std::string scalar(float number) { return constant(reals({}, number)); }

  // The second output, if it has one, is this name with a "2" in front.
  std::string operator()(const std::string& type, std::vector<std::string> inputs,
                         decltype(OnnxNode::attributes) attributes = {}) {
    std::string name = type + std::to_string(model_.nodes.size());
    model_.nodes.push_back({type, name, std::move(inputs), {name}, std::move(attributes)});
    if (type == "TopK") {
      model_.nodes.back().outputs.push_back("2" + name);
    }
    model_.outputs = {name};
    return name;
  }

  Graph compile() const {
    Graph graph = import_graph(model_, {shape_});
    optimise(graph);
    return graph;
  }

 private:
  Shape shape_;
  OnnxModel model_{.opset = 17, .inputs = {{"x", {}}}};
};

template <typename Wanted>
std::vector<Wanted> operations(const Graph& graph) {
  std::vector<Wanted> found;
  for (const Node& node : graph.nodes) {
    if (const auto* operation = std::get_if<Wanted>(&node.operation)) {
      found.push_back(*operation);
    }
  }
  return found;
}

TEST(Import, ASpelledOutLayerNormAndGeluAreOneNodeEach) {
  Sketch add({1, 5, 8});
  const auto mean = [&](const std::string& of) {
    return add("ReduceMean", {of}, {{"axes", {{2}}}});
  };
  const std::string centred = add("Sub", {"x", mean("x")});
  const std::string variance = mean(add("Pow", {centred, add.scalar(2)}));
  const std::string deviation = add("Sqrt", {add("Add", {variance, add.scalar(0.25F)})});
  const std::string x = add("Mul", {add("Div", {centred, deviation}), add.constant(reals({8}, 3))});
  const std::string erf = add("Erf", {add("Div", {x, add.scalar(1.4140625F)})});
  add("Mul", {add("Mul", {x, add.scalar(0.5F)}), add("Add", {erf, add.scalar(1)})});
  const Graph graph = add.compile();

  ASSERT_EQ(graph.nodes.size(), 3) << "with the output's own";
  EXPECT_EQ(operations<LayerNorm>(graph).at(0).scale->reals, std::vector<float>(8, 3));
  EXPECT_EQ(operations<Elementwise>(graph).at(0).links, std::vector{Link{Function::gelu}});
}

TEST(Import, ZerosAroundAPictureBecomeItsConvolutionsPadding) {
  Sketch add({1, 8, 5, 5});
  const std::string padded = add("Pad", {"x", add.constant(integers({0, 0, 0, 1, 0, 0, 2, 1}))});
  add("Conv", {padded, add.constant(reals({8, 8, 3, 3}, 1))});
  const Graph graph = add.compile();

  EXPECT_TRUE(operations<Concat>(graph).empty());
  EXPECT_EQ(operations<Conv>(graph).at(0).window,
            (Window{.size = {3, 3}, .pad_before = {0, 1}, .pad_after = {2, 1}}));
}

TEST(Import, WeightedSamplesAreSummedAsTheyAreTaken) {
  Sketch add({2, 8, 5, 5});
  const auto level = [&] { return add("GridSample", {"x", add.constant(reals({2, 7, 4, 2}, 0))}); };
  const std::string samples = add("Concat", {level(), level()}, {{"axis", {{3}}}});
  const std::string weighted = add("Mul", {samples, add.constant(reals({2, 1, 7, 8}, 1))});
  add("ReduceSum", {weighted, add.constant(integers({3}))});
  const std::vector<Apply> routines = operations<Apply>(add.compile());

  ASSERT_EQ(routines.size(), 2);
  EXPECT_TRUE(std::get<GridSample>(routines[1].routine).weighted);
}

TEST(Import, IndicesStayInFullPrecisionBetweenLayers) {
  Sketch add({1, 6000, 8});
  const std::string weights = add.constant(reals({8, 8}, 1));
  const std::string rows = add("MatMul", {"x", weights});
  const std::string best =
      "2" + add("TopK", {add("Flatten", {rows}), add.constant(integers({16}))});
  const std::string chosen = add("Div", {best, add.constant(integers({8}))});
  add("MatMul", {add("Gather", {rows, chosen}, {{"axis", {{1}}}}), weights});
  const Plan plan = make_plan(add.compile(), 2, {Element::f16, 8, true}, Feed::tensors);

  std::vector<Element> indices;
  for (const Step& step : plan.steps) {
    if (const auto* routine = std::get_if<RoutineStep>(&step.work)) {
      const View& view = routine->inputs.size() == 2 ? routine->inputs[1] : routine->output;
      indices.push_back(plan.storages[view.storage].element);
    }
  }
  EXPECT_EQ(indices, std::vector(2, Element::f32));
}

TEST(Import, AKnownInputIsAConstant) {
  const OnnxModel model{.opset = 17,
                        .nodes = {{"Reshape", "a", {"x", "sizes"}, {"y"}}},
                        .inputs = {{"sizes", {2}}, {"x", {6}}},
                        .outputs = {"y"}};
  const Graph graph = import_graph(model, {{6}}, {{"sizes", integers({2, 3})}});

  EXPECT_EQ(graph.inputs.size(), 1);
  EXPECT_EQ(graph.shape(graph.outputs[0]), (Shape{2, 3}));
}

TEST(Import, AComputedShapeWithAMillionAxesGetsAShortMessage) {
  const Attribute one{.tensor = integers({1})};
  EXPECT_EQ(refusal({{"ConstantOfShape", "a", {"n"}, {"shape"}, {{"value", one}}},
                     {"ConstantOfShape", "b", {"shape"}, {"y"}}},
                    {{"n", integers({1'000'000})}}),
            "ConstantOfShape 'b': its shape is past the limit of 4096 numbers");
}

TEST(Import, AnEmptyTensorsOtherSizesAreLimitedToo) {
  EXPECT_TRUE(has_sane_sizes({1, 0, 640, 640}));
  EXPECT_FALSE(has_sane_sizes({0, max_elements, 2}));
  EXPECT_FALSE(has_sane_sizes({-2, -2}));
  const std::string message =
      refusal({{"ConstantOfShape", "a", {"shape"}, {"y"}}},
              {{"shape", integers({0, max_elements, max_elements, max_elements})}});
  EXPECT_NE(message.find("past the limit"), message.npos) << message;
}

TEST(Import, EmptyWeightsAreRefusedBeforeTheirBiasIsMade) {
  EXPECT_EQ(refusal({{"MatMul", "a", {"left", "right"}, {"y"}}},
                    {{"left", empty({1, 0})}, {"right", empty({0, max_elements})}}),
            "MatMul 'a': one of its inputs is empty");
}

}  // namespace
}  // namespace saccade::graph
