#include "base/timing/recorder.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bitset>
#include <random>
#include <thread>

#include "base/timing/overlap.h"
#include "base/timing/stage_timer.h"

namespace saccade {
namespace {

using std::chrono::milliseconds;
using Ticks = std::bitset<600>;

const Row row{RowKind::lane, "lane 0"};

TimePoint at(unsigned tick) {
  return TimePoint(milliseconds(tick));
}

TEST(Recorder, AgreesWithCountingTicksOnRandomSpans) {
  constexpr std::array stages{Stage::upload, Stage::fetch, Stage::compute, Stage::decode};
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Recorder recorder(1000);
    std::array<Ticks, stages.size()> covered;
    std::array<double, stages.size()> summed{};
    for (unsigned count = 0; count < seed; ++count) {
      const std::size_t kind = random() % stages.size();
      const unsigned begin = random() % 500;
      const unsigned length = random() % 30;
      recorder.record({RowKind::stream, std::to_string(random() % 3)},
                      {stages[kind], at(begin), at(begin + length)});
      covered[kind] |= (~Ticks() >> (Ticks().size() - length)) << begin;
      summed[kind] += length;
    }
    const StageTotals totals = recorder.totals();
    for (std::size_t kind = 0; kind < stages.size(); ++kind) {
      EXPECT_NEAR(total_of(totals, stages[kind]).busy_seconds * 1000, covered[kind].count(), 1e-6);
      EXPECT_NEAR(total_of(totals, stages[kind]).seconds * 1000, summed[kind], 1e-6);
    }
    const Ticks copying = covered[0] | covered[1];
    const double hidden =
        copying.any() ? static_cast<double>((copying & covered[2]).count()) / copying.count() : -1;
    EXPECT_NEAR(recorder.hidden_copy_share().value_or(-1), hidden, 1e-9);
    EXPECT_NEAR(hidden_copy_share(recorder.timeline()).value_or(-1), hidden, 1e-9);
  }
}

TEST(Coverage, StaysExactPastItsCapacityWhenIntervalsComeNearlyInOrder) {
  std::mt19937 random(1);
  std::vector<unsigned> begins(1000);
  for (unsigned index = 0; index < begins.size(); ++index) {
    begins[index] = index * 10;
  }
  for (auto group = begins.begin(); group != begins.end(); group += 4) {
    std::shuffle(group, group + 4, random);
  }
  Coverage coverage(4);
  for (const unsigned begin : begins) {
    coverage.add(at(begin), at(begin + 3));
  }
  EXPECT_EQ(coverage.length(), milliseconds(3000));
}

TEST(Coverage, NeverCountsForgottenTimeTwice) {
  Coverage coverage(1);
  coverage.add(at(0), at(10));
  coverage.add(at(20), at(30));
  coverage.add(at(0), at(30));
  EXPECT_EQ(coverage.length(), milliseconds(30));
}

TEST(Recorder, KeepsTotalsButNoRowsPastItsLimit) {
  Recorder recorder(3);
  for (unsigned index = 0; index < 10; ++index) {
    recorder.record({RowKind::source, std::to_string(index)},
                    {Stage::upload, at(index), at(index + 1), 2, 100});
  }
  EXPECT_EQ(recorder.timeline().tracks.size(), 3);
  EXPECT_EQ(recorder.timeline().dropped, 7);
  const StageTotal total = total_of(recorder.totals(), Stage::upload);
  EXPECT_EQ(std::tuple(total.spans, total.frames, total.bytes), std::tuple(10, 20, 1000));

  recorder.reset();
  recorder.record(row, {Stage::upload, at(0), at(1)});
  EXPECT_EQ(recorder.timeline().tracks.size(), 1);
  EXPECT_EQ(recorder.timeline().dropped, 0);
  EXPECT_DOUBLE_EQ(total_of(recorder.totals(), Stage::upload).busy_seconds, 0.001);
}

TEST(StageTimer, LosesNoSpanAmongThreads) {
  Recorder recorder;
  {
    std::array<std::jthread, 8> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int index = 0; index < 2000; ++index) {
          StageTimer timer(&recorder, row, Stage::decode, 1);
          timer.add_frames(2);
        }
      });
    }
  }
  EXPECT_EQ(total_of(recorder.totals(), Stage::decode).frames, 8 * 2000 * 3);
  EXPECT_TRUE(recorder.timeline().tracks.empty());
  EXPECT_EQ(recorder.timeline().dropped, 0);
}

}  // namespace
}  // namespace saccade
