#include "graph/view.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>

namespace saccade::graph {
namespace {

View any_view(std::mt19937& random) {
  const Shape shape{2, 6, 1, 4};
  std::vector<int> order{0, 1, 2, 3};
  if (random() % 2 == 0) {
    std::shuffle(order.begin(), order.end(), random);
  }
  const View wider = dense_view(0, {2, 6 + 2 * static_cast<int>(random() % 2), 1, 4});
  const bool backwards = random() % 3 == 0;
  return transposed(
      sliced(wider, {0, 0, 0, backwards ? 3 : 0}, {1, 1, 1, backwards ? -1 : 1}, shape), order);
}

TEST(View, AReshapeThatSucceedsKeepsTheOrderOfElements) {
  std::mt19937 random(1);
  const std::array<Shape, 6> shapes{
      {{48}, {4, 12}, {2, 2, 3, 4}, {1, 12, 1, 4}, {3, 16}, {2, 6, 2, 2}}};
  int succeeded = 0;
  for (int round = 0; round < 600; ++round) {
    const View view = any_view(random);
    const std::optional<View> result = reshaped(view, shapes[round % shapes.size()]);
    ASSERT_TRUE(result || !is_dense(view));
    if (result) {
      ++succeeded;
      ASSERT_EQ(offsets(*result), offsets(view));
    }
  }
  EXPECT_GT(succeeded, 100);
  EXPECT_LT(succeeded, 500);
}

TEST(View, SimplifyingKeepsEachElementWithItsPartner) {
  std::mt19937 random(2);
  const auto partners = [](const View& first, const View& second) {
    std::map<std::int64_t, std::int64_t> pairs;
    const std::vector<std::int64_t> others = offsets(second);
    for (const std::int64_t offset : offsets(first)) {
      pairs.emplace(offset, others.at(pairs.size()));
    }
    return pairs;
  };
  for (int round = 0; round < 200; ++round) {
    View input = any_view(random);
    View output = dense_view(1, input.shape);
    const auto before = partners(output, input);
    simplify(std::array{&output, &input});
    ASSERT_EQ(partners(output, input), before);
    ASSERT_EQ(input.shape.size() == 1, is_dense(input));
  }
}

}  // namespace
}  // namespace saccade::graph
