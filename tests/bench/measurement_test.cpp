#include "bench/measurement.h"

#include <gtest/gtest.h>

#include "bench/probe.h"

namespace saccade::bench {
namespace {

sink::FrameResult frame_of(std::size_t source) {
  return {std::make_shared<sink::Source>(sink::Source{source})};
}

TEST(Measurement, PercentilesInterpolate) {
  EXPECT_DOUBLE_EQ(percentile({4, 1, 3, 2}, 0.5), 2.5);
  EXPECT_DOUBLE_EQ(percentile({4, 1, 3, 2}, 1), 4);
  EXPECT_DOUBLE_EQ(percentile({7}, 0.99), 7);
}

TEST(Measurement, AReportCarriesItsConditionsAndSaysWhatWasNotMeasured) {
  const Report report{"model", {{"card", "L4"}}, {{"rate", "frames/s", {30, 10, 20}}, {"x", "x"}}};
  EXPECT_EQ(to_json(report),
            R"({"benchmark":"model","conditions":{"card":"L4"},"figures":{"rate":{"median":20.0,)"
            R"("min":10.0,"max":30.0,"samples":[30.0,10.0,20.0]},"x":null}})"
            "\n");
  EXPECT_EQ(to_table(report),
            "card      L4\n\n"
            "             median        min        max\n"
            "frames/s       20.0       10.0       30.0\n"
            "x         not measured\n");
}

TEST(Probe, TheSteadyStateRunsFromTheLastStartToTheFirstEnd) {
  Observations seen;
  Probe probe(2, seen);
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
  Probe probe(2, seen);
  probe.write(frame_of(0));
  probe.end({});
  probe.write(frame_of(1));
  EXPECT_FALSE(seen.steady_start);
}

}  // namespace
}  // namespace saccade::bench
