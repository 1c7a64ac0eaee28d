#include "pipeline/stages/tracking_stage.h"

#include <gtest/gtest.h>

namespace saccade::pipeline {
namespace {

using result::EventKind;
using Kinds = std::vector<EventKind>;

Kinds kinds_of(const std::vector<result::Event>& events) {
  Kinds kinds;
  std::ranges::transform(events, std::back_inserter(kinds), &result::Event::kind);
  return kinds;
}

Step two_people() {
  FrameJob job;
  job.result.frame.picture.display_width = 100;
  job.result.frame.picture.display_height = 100;
  job.result.objects = {{{{10, 10, 20, 50}, 0.9F}}, {{{60, 10, 70, 50}, 0.9F}}};
  return {std::move(job)};
}

TEST(TrackingStage, KeepsWhatACooldownHoldsBackApartFromTheEvents) {
  SourceOptions options{"door", "door.mp4"};
  options.rules.edit().zones = {{.name = "all",
                                 .points = {{0, 0}, {1, 0}, {1, 1}, {0, 1}},
                                 .hysteresis = {.seconds = 0},
                                 .cooldown = 60}};
  const Step outage{result::SourceChange{.state = result::SourceState::reconnecting}};
  for (const Step& last : {outage, Step{result::SourceEnd{}}}) {
    SourceRun run(0, std::make_shared<const SourceOptions>(options), {}, 0);
    TrackingStage stage(run);
    for (const auto& [given, kind] :
         {std::pair(two_people(), EventKind::enter), std::pair(last, EventKind::exit)}) {
      stage.add(given, {});
      Step step = stage.take({}).value();
      ASSERT_EQ(kinds_of(step.events()), Kinds{kind});
      ASSERT_EQ(kinds_of(step.muted_events()), Kinds{kind});
      EXPECT_EQ(step.events()[0].track, 1);
      EXPECT_EQ(step.muted_events()[0].track, 2);
    }
    EXPECT_EQ(stage.counts().at(0).out, 2);
  }
}

}  // namespace
}  // namespace saccade::pipeline
