#include "track/assignment.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "track/centre_index.h"

namespace saccade::track {
namespace {

using Gains = std::vector<std::vector<float>>;

// Over every subset of columns.
float best_total(const Gains& gains, int columns) {
  std::vector<float> best(1U << columns);
  for (const std::vector<float>& row : gains) {
    for (unsigned used = best.size() - 1; used > 0; --used) {
      for (int column = 0; column < columns; ++column) {
        if ((used >> column & 1U) != 0) {
          best[used] = std::max(best[used], best[used ^ 1U << column] + row[column]);
        }
      }
    }
  }
  return best.back();
}

TEST(Assignment, EqualsExhaustiveSearch) {
  std::mt19937 random(1);
  Assignment assignment;
  for (int round = 0; round < 1500; ++round) {
    const int columns = 1 + static_cast<int>(random() % 7);
    Gains gains(1 + random() % 9, std::vector<float>(columns));
    const unsigned levels = round % 2 == 0 ? 4 : 1000;  // Few levels make many ties.
    assignment.start(columns);
    for (std::vector<float>& row : gains) {
      std::vector<Assignment::Offer> offers;
      for (int column = 0; column < columns; ++column) {
        if (random() % 3 != 0) {
          row[column] = static_cast<float>(random() % levels) / static_cast<float>(levels) - 0.1F;
          offers.push_back({column, row[column]});
        }
      }
      assignment.add_row(offers);
    }
    float total = 0;
    std::set<int> rows;
    for (int column = 0; column < columns; ++column) {
      if (const int row = assignment.row_of(column); row != Assignment::none) {
        ASSERT_TRUE(rows.insert(row).second) << round;
        ASSERT_GT(gains[row][column], 0) << round;
        total += gains[row][column];
      }
    }
    ASSERT_NEAR(total, best_total(gains, columns), 1e-4) << round;
  }
}

TEST(CentreIndex, FindsEveryCentreInAnAreaAndFewOthers) {
  std::mt19937 random(2);
  const auto anywhere = [&] { return static_cast<float>(random() % 1200) - 100; };
  CentreIndex index;
  for (const std::size_t count : {300, 0, 1, 63, 64, 65}) {
    std::vector<Shape> shapes(count);
    std::ranges::generate(shapes, [&] { return Shape{anywhere(), anywhere(), 1, 1}; });
    index.build(shapes);
    for (int round = 0; round < 100; ++round) {
      const float x = anywhere();
      const float y = anywhere();
      std::set<int> found;
      index.for_each_near({x - 200, y - 100, x + 200, y + 100}, [&](int at) { found.insert(at); });
      for (int at = 0; at < std::ssize(shapes); ++at) {
        const float outside =
            std::max(std::abs(shapes[at][0] - x) - 200, std::abs(shapes[at][1] - y) - 100);
        ASSERT_TRUE(outside > 0 || found.contains(at));
        ASSERT_TRUE(count < 300 || outside < 50 || !found.contains(at));
      }
    }
  }
}

}  // namespace
}  // namespace saccade::track
