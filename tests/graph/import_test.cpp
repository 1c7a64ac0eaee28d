// Files that ask for far more than they hold.

#include <gtest/gtest.h>

#include "base/error.h"
#include "graph/import/importer.h"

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
