#include <gtest/gtest.h>

#include <random>

#include "pipeline/inference/still_watch.h"
#include "pipeline/rig.h"

namespace saccade::pipeline {
namespace {

TEST(StillWatch, BeginsAPeriodWheneverOldBoxesWouldNotDo) {
  const std::shared_ptr<engine::Engine> engine = std::make_shared<Rig>();
  StillWatch watch;
  Frame frame;
  Assignment assignment;
  engine::Comparison last = watch.next(frame, engine, assignment);
  const auto begins_period = [&] {
    const engine::Comparison before = std::exchange(last, watch.next(frame, engine, assignment));
    EXPECT_EQ(last.reference, before.reference);
    return last.period != before.period;
  };
  frame.pts = 0.99;
  EXPECT_FALSE(begins_period());
  frame.pts = 0.9999;
  EXPECT_TRUE(begins_period());
  frame.pts = 1.5;
  EXPECT_FALSE(begins_period());
  frame.picture.width = 2;
  EXPECT_TRUE(begins_period());
  frame.picture.orientation.flip_x = true;
  EXPECT_TRUE(begins_period());
  frame.position.stream = 1;
  EXPECT_TRUE(begins_period());
  assignment.model = std::make_shared<result::ModelInfo>();
  EXPECT_TRUE(begins_period());
  assignment.class_thresholds = std::make_shared<ClassThresholds>();
  EXPECT_TRUE(begins_period());
  EXPECT_FALSE(begins_period());
}

TEST(StillWatch, StartsAfreshOnEveryChangeOfEngineEvenBackToAnEarlierOne) {
  const std::shared_ptr<engine::Engine> one = std::make_shared<Rig>();
  const std::shared_ptr<engine::Engine> other = std::make_shared<Rig>();
  StillWatch watch;
  const engine::Comparison first = watch.next({}, one, {});
  const engine::Comparison second = watch.next({}, other, {});
  const engine::Comparison third = watch.next({}, one, {});
  EXPECT_NE(second.reference, first.reference);
  EXPECT_NE(third.reference, first.reference);
  EXPECT_NE(third.reference, second.reference);
}

// Every fifth frame has changed. Lanes dawdle before their turn and after it.
struct StillRig : Rig {
  static constexpr int spacing = 5;

  engine::BatchResults predict_changed(std::span<const InferenceRequest> frames,
                                       std::span<const engine::Comparison> comparisons,
                                       engine::ComparisonTurn turn) override {
    std::minstd_rand random(frames[0].picture.height + 1);
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 500));
    turn.wait();
    for (std::size_t index = 0; index < frames.size(); ++index) {
      if (comparisons[index].reference) {
        EXPECT_EQ(frames[index].picture.height, compared[frames[index].picture.width]++);
      }
    }
    turn.pass();
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 500));
    const std::vector<result::Prediction> found = predict(frames);
    engine::BatchResults results(frames.size());
    for (std::size_t index = 0; index < frames.size(); ++index) {
      if (!comparisons[index].reference || frames[index].picture.height % spacing == 0) {
        results[index] = found[index];
      }
    }
    return results;
  }

  std::map<int, std::int64_t> compared;
};

TEST(StillFrames, AreComparedInOrderAndRepeatTheLastChangedFrameOfTheirOwnSource) {
  StillRig rig;
  rig.lanes = 4;
  rig.lengths = {100, 100, 100};
  rig.on_write = [](const result::FrameResult& result) {
    const std::int64_t age = result.source->id == 1 ? 0 : result.frame.index % StillRig::spacing;
    EXPECT_EQ(result.still, age > 0);
    EXPECT_EQ(result.objects.at(0).class_id, result.frame.index - age);
    EXPECT_EQ(result.objects.at(0).box.left, static_cast<float>(result.source->id));
  };
  rig.skipping_still = {0, 2};
  const Statistics statistics = rig.run();
  EXPECT_EQ(statistics.delivered.frames, 300);
  EXPECT_EQ(statistics.delivered.still, 160);
}

}  // namespace
}  // namespace saccade::pipeline
