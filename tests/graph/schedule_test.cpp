#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "graph/passes/passes.h"
#include "graph/plan/access.h"
#include "graph/plan/siblings.h"
#include "support/random_graph.h"

namespace saccade::graph {
namespace {

Plan plan_for(Graph graph, int streams, int batch = 2) {
  const Layout layout{Element::f16, 8, true, streams};
  optimise(graph);
  return make_plan(merge_siblings(graph, layout), batch, layout, Feed::tensors);
}

// For each step, and then for the plan's end, the steps that streams and waits put before it.
std::vector<std::set<int>> find_predecessors(const Plan& plan) {
  std::vector<Step> steps = plan.steps;
  steps.emplace_back().waits = plan.joins;
  std::vector<std::set<int>> before(steps.size());
  for (int step = 0; step < std::ssize(steps); ++step) {
    for (int earlier = 0; earlier < step; ++earlier) {
      if (steps[earlier].stream == steps[step].stream ||
          std::ranges::count(steps[step].waits, earlier) > 0) {
        before[step].insert(earlier);
        before[step].insert(before[earlier].begin(), before[earlier].end());
      }
    }
  }
  return before;
}

// Follows every two bytes of the arena through the plan.
int count_races(const Plan& plan) {
  const std::vector<std::set<int>> before = find_predecessors(plan);
  std::vector<int> writers(plan.arena_bytes / 2, -1);
  std::vector<std::vector<int>> readers(writers.size());
  int races = 0;
  for (int step = 0; step < std::ssize(plan.steps); ++step) {
    const auto follow = [&](int earlier) {
      races += earlier >= 0 && !before[step].contains(earlier) ? 1 : 0;
    };
    const auto touch = [&](const View& view, bool writes) {
      const Storage& storage = plan.storages[view.storage];
      const int size = element_size(storage.element);
      for (const std::int64_t offset : storage.constant ? Shape() : offsets(view)) {
        const std::size_t first = (storage.arena_offset + offset * size) / 2;
        for (std::size_t cell = first; cell < first + size / 2; ++cell) {
          follow(writers.at(cell));
          if (writes) {
            std::ranges::for_each(std::exchange(readers[cell], {}), follow);
            writers[cell] = step;
          } else {
            readers[cell].push_back(step);
          }
        }
      }
    };
    for (const View& view : views_read(plan.steps[step])) {
      touch(view, false);
    }
    touch(view_written(plan.steps[step]), true);
  }
  return races;
}

TEST(Schedule, StepsThatShareMemoryAreOrderedAndAllAreJoined) {
  std::size_t aside = 0;
  for (unsigned seed = 0; seed < 60; ++seed) {
    GraphMaker maker(seed, {1, 3, 6, 4});
    const int streams = 2 + static_cast<int>(seed % 4);
    const Plan plan = plan_for(maker.branching(12), streams, 1 + static_cast<int>(seed % 3));

    EXPECT_EQ(count_races(plan), 0) << "seed " << seed;
    EXPECT_EQ(find_predecessors(plan).back().size(), plan.steps.size()) << "seed " << seed;
    for (std::size_t step = 0; step < plan.steps.size(); ++step) {
      EXPECT_LT(plan.steps[step].stream, step < plan.feed_steps ? 1 : streams);
      aside += plan.steps[step].stream > 0 ? 1 : 0;
    }
  }
  EXPECT_GT(aside, 300);
}

TEST(Schedule, AHeadsLevelsOverlapThoughTheyWriteOneOutput) {
  GraphMaker maker(1);
  const ValueId fine = maker.conv(maker.picture(), 8);
  const ValueId middle = maker.conv(fine, 8, 3, 2);
  const Plan plan = plan_for(maker.finish(maker.head({fine, middle})), 4);
  const std::vector<std::set<int>> before = find_predecessors(plan);

  std::vector<int> decoders;
  for (int step = 0; step < std::ssize(plan.steps); ++step) {
    if (view_written(plan.steps[step]).storage == plan.outputs[1].storage) {
      decoders.push_back(step);
    }
  }
  ASSERT_EQ(decoders.size(), 2);
  EXPECT_FALSE(before[decoders[1]].contains(decoders[0]));
}

TEST(Schedule, AChainOfLayersStaysOnOneStreamAndNeedsNoMoreMemory) {
  GraphMaker maker(1);
  ValueId value = maker.picture();
  for (int layer = 0; layer < 6; ++layer) {
    value = maker.conv(value, 16);
  }
  const Plan plan = plan_for(maker.finish({value}), 4);

  EXPECT_EQ(std::ranges::count(plan.steps, 0, &Step::stream), plan.steps.size());
  EXPECT_TRUE(plan.joins.empty());
  EXPECT_EQ(plan.arena_bytes, plan_for(maker.finish({value}), 1).arena_bytes);
}

TEST(Schedule, ViewsThatShareAnElementAreNeverTakenToBeApart) {
  std::mt19937 random(1);
  const auto any_view = [&] {
    View view = dense_view(0, {3, 4, 6});
    for (int axis = 0; axis < 3; ++axis) {
      const auto start = static_cast<std::int64_t>(random() % view.shape[axis]);
      view = narrowed(view, axis, start,
                      1 + static_cast<std::int64_t>(random() % (view.shape[axis] - start)));
      if (random() % 4 == 0) {
        view.offset += (view.shape[axis] - 1) * view.strides[axis];
        view.strides[axis] *= -1;
      }
    }
    view.offset += static_cast<std::int64_t>(random() % 3);
    return view;
  };
  int apart = 0;
  for (int round = 0; round < 3000; ++round) {
    const View first = any_view();
    const View second = any_view();
    if (!may_overlap(first, second)) {
      const Shape places = offsets(first);
      ASSERT_EQ(std::ranges::find_first_of(places, offsets(second)), places.end()) << round;
      ++apart;
    }
  }
  EXPECT_GT(apart, 1500);
}

}  // namespace
}  // namespace saccade::graph
