#include "bench/measurement.h"

#include <gtest/gtest.h>

#include "bench/probe.h"

namespace saccade::bench {
namespace {

result::FrameResult frame_of(std::size_t source) {
  return {std::make_shared<result::Source>(result::Source{source})};
}

TEST(Measurement, PercentilesInterpolate) {
  EXPECT_DOUBLE_EQ(percentile({4, 1, 3, 2}, 0.5), 2.5);
  EXPECT_DOUBLE_EQ(percentile({4, 1, 3, 2}, 1), 4);
  EXPECT_DOUBLE_EQ(percentile({7}, 0.99), 7);
}

TEST(Probe, TheSteadyStateRunsFromTheLastStartToTheFirstEnd) {
  Observations seen;
  std::atomic<bool> enough = false;
  Probe probe(2, std::nullopt, seen, enough);
  for (const std::size_t source : {0, 0, 0, 1, 0, 1}) {
    probe.write(frame_of(source));
  }
  probe.end({});
  probe.write(frame_of(1));
  probe.end({});
  EXPECT_EQ(seen.steady_start.value().frames, 4);
  EXPECT_EQ(seen.first_end.value().frames, 6);
}

TEST(Probe, ThereIsNoSteadyStateWhenASourceEndsBeforeAnotherStarts) {
  Observations seen;
  std::atomic<bool> enough = false;
  Probe probe(2, std::nullopt, seen, enough);
  probe.write(frame_of(0));
  probe.end({});
  probe.write(frame_of(1));
  EXPECT_FALSE(seen.steady_start);
}

}  // namespace
}  // namespace saccade::bench
