#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <random>

#include "pipeline/camera_rig.h"

namespace saccade::pipeline {
namespace {

using namespace std::chrono_literals;

// A classifier whose class is the number of the frame, and whose score tells the box.
struct Judge : engine::Engine, engine::Lane {
  static constexpr int classes = 1000;

  std::vector<int> batch_sizes() const override { return sizes; }
  int lane_count() const override { return 2; }
  engine::Lane& lane(int /*index*/) override { return *this; }

  std::vector<result::Prediction> predict(std::span<const InferenceRequest> crops) override {
    on_detect();
    std::vector<result::Prediction> answers;
    for (const InferenceRequest& crop : crops) {
      answers.push_back({.classification = result::Classification{crop.region.value().left / 1000,
                                                                  crop.picture.height % classes}});
    }
    return answers;
  }

  ClassifierSetup setup(model::ClassifierOptions options) {
    return {std::move(options),
            model,
            {{std::nullopt, {std::shared_ptr<void>(), static_cast<engine::Engine*>(this)}}}};
  }

  std::vector<int> sizes{1, 4};
  std::function<void()> on_detect = [] {};
  std::shared_ptr<const result::ModelInfo> model = std::make_shared<result::ModelInfo>(
      result::ModelInfo{.labels = std::vector<std::string>(classes, "x")});
};

// One source's scheduler, with ten frames to the second.
class Attributing : public testing::Test {
 protected:
  // For each detection, the frame that its answer is from, or -1.
  using Seen = std::vector<int>;

  void start(const model::ClassifierOptions& options) {
    scheduler_.emplace(std::nullopt, stage_.set({judge_.setup(options)}), [] { return false; });
  }

  // Track t is at 100 t, and from track 9 on they are of the second class. It is written -t
  // until it is confirmed.
  void add(const std::vector<std::int64_t>& tracks, const std::vector<std::int64_t>& ended = {}) {
    FrameJob job{
        .result = {.source = source_, .model = detector_}, .max_wait = 1h, .when_full = when_full_};
    job.result.frame = {
        .picture = {.height = index_}, .buffer = std::make_shared<Buffer>(), .pts = 0.1 * index_};
    ++index_;
    track::Serials serials;
    for (const std::int64_t track : tracks) {
      const auto left = static_cast<float>(100 * std::abs(track));
      const std::int64_t id = std::max<std::int64_t>(track, 0);
      job.result.objects.push_back({{{left, 0, left + 50, side_}, 1, track < 9 ? 0 : 1}, id});
      serials.of_objects.push_back(7 * std::abs(track));
      if (id != 0) {
        serials.confirmed.emplace_back(id, 7 * id);
      }
    }
    for (const std::int64_t track : ended) {
      job.result.events.push_back({.track = track});
      serials.ended.push_back(7 * track);
    }
    scheduler_->add({std::move(job), serials}, now_);
  }

  void hear() { scheduler_->accept(answers_.take().value()); }

  Seen take() {
    std::optional<Step> step;
    while (!(step = scheduler_->take(now_))) {
      hear();
    }
    last_ = std::get<FrameJob>(step->content).result;
    Seen seen;
    for (const result::Object& object : last_.objects) {
      seen.push_back(-1);
      for (const result::Attribute& attribute : object.attributes) {
        seen.back() = attribute.class_id;
        EXPECT_EQ(attribute.score, object.box.left / 1000);
      }
    }
    return seen;
  }

  Seen pass(const std::vector<std::int64_t>& tracks, const std::vector<std::int64_t>& ended = {}) {
    add(tracks, ended);
    return take();
  }

  ClassifierStatus status() const { return stage_.statuses().at(0); }

  Judge judge_;
  Mailbox<Answer> answers_;
  SecondStage stage_{{[this](const std::vector<Answer>& answers) {
    std::ranges::for_each(answers, [&](const Answer& answer) { answers_.put(answer); });
  }}};
  std::shared_ptr<result::Source> source_ = std::make_shared<result::Source>();
  std::shared_ptr<result::ModelInfo> detector_ =
      std::make_shared<result::ModelInfo>(result::ModelInfo{.labels = {"Car", "dog"}});
  std::optional<CropScheduler> scheduler_;
  WhenFull when_full_ = WhenFull::wait;
  Clock::time_point now_ = Clock::now();
  int index_ = 0;
  float side_ = 50;
  result::FrameResult last_;
};

TEST_F(Attributing, KeepsEachAnswerUntilItsRefreshAndForgetsEndedTracks) {
  start({.classes = {"car"}, .refresh = 0.3});
  EXPECT_EQ(pass({1, 9, 0}), (Seen{0, -1, 0}));
  EXPECT_EQ(pass({2, 1, 0}), (Seen{1, 0, 1}));
  EXPECT_EQ(pass({1, 2}), (Seen{0, 1}));
  EXPECT_EQ(pass({1, 2}), (Seen{3, 1}));
  EXPECT_EQ(pass({2}, {1}), (Seen{4}));
  EXPECT_EQ(last_.events.at(0).attributes.at(0).class_id, 3);
  EXPECT_EQ(scheduler_->tracks_known(), 1);
  EXPECT_EQ(status().crops, 6);
}

TEST_F(Attributing, ATrackHasItsAnswerFromBirthAndKeepsItWhenConfirmed) {
  start({.refresh = 10});
  EXPECT_EQ(pass({-1}), (Seen{0}));
  EXPECT_EQ(pass({-1, -2}), (Seen{0, 1}));
  EXPECT_EQ(pass({1, -2}), (Seen{0, 1}));
  EXPECT_EQ(status().crops, 2);
}

TEST_F(Attributing, ServesNewTracksThenTheOldestAnswersAndCountsTheRest) {
  start({.refresh = 0, .max_crops = 2});
  EXPECT_EQ(pass({0, 1, 2, 3}), (Seen{-1, 0, 0, -1}));
  EXPECT_EQ(pass({0, 1, 2, 3}), (Seen{-1, 1, 0, 1}));
  EXPECT_EQ(pass({0, 1, 2, 3, 4}), (Seen{-1, 1, 2, 1, 2}));
  EXPECT_EQ(status().capped, 2 + 2 + 3);
}

TEST_F(Attributing, LeavesOutWeakAnswersAndSmallBoxes) {
  start({.confidence = 0.2F, .refresh = 0, .min_side = 50});
  EXPECT_EQ(pass({1, 2}), (Seen{-1, 0}));
  side_ = 49;
  EXPECT_EQ(pass({2, 3}), (Seen{0, -1}));
}

TEST_F(Attributing, KeepsAnswersThroughNewOptionsButNotThroughANewModel) {
  start({.name = "a", .refresh = 9});
  pass({1});
  scheduler_->choose(stage_.set({judge_.setup({.name = "a", .refresh = 8})}));
  add({1});
  judge_.model = std::make_shared<result::ModelInfo>(*judge_.model);
  scheduler_->choose(stage_.set({judge_.setup({.name = "a"})}));
  add({1});
  scheduler_->choose({});
  add({1});
  EXPECT_EQ(take(), Seen{0});
  EXPECT_EQ(take(), Seen{2});
  EXPECT_EQ(take(), Seen{-1});
}

TEST_F(Attributing, GivesAFileTheSameRecordsHoweverFarAheadItIsRead) {
  const auto run = [&](std::size_t ahead) {
    std::mt19937 random(4);
    index_ = 0;
    start({.refresh = 0.4, .max_crops = 3});
    std::vector<Seen> all;
    for (std::size_t frame = 0; frame < 200 + ahead; ++frame) {
      std::vector<std::int64_t> tracks{0, 0, 1, 2, 3, 4, 5, 6, 7, 8};
      std::ranges::shuffle(tracks, random);
      tracks.resize(frame < 200 ? random() % 8 : 0);
      add(tracks);
      if (frame >= ahead) {
        all.push_back(take());
      }
    }
    return all;
  };
  const std::vector<Seen> in_step = run(0);
  EXPECT_EQ(run(3), in_step);
  EXPECT_EQ(run(150), in_step);
}

TEST_F(Attributing, LetsACamerasFrameGoAndGivesTheLateAnswerToLaterOnes) {
  when_full_ = WhenFull::drop;
  start({.refresh = 9});
  add({1});
  EXPECT_FALSE(scheduler_->take(now_));
  now_ = scheduler_->deadline().value_or(now_);
  EXPECT_EQ(take(), Seen{-1});
  EXPECT_EQ(pass({1, 2}), (Seen{-1, -1}));
  EXPECT_EQ(status().dropped, 1);
  hear();
  EXPECT_EQ(pass({1, 2}), (Seen{0, 2}));
}

TEST_F(Attributing, GivesUpACamerasStaleCropAndAsksAgain) {
  when_full_ = WhenFull::drop;
  start({.refresh = 9});
  now_ -= 2h;
  EXPECT_EQ(pass({1}), Seen{-1});
  EXPECT_EQ(std::pair(status().crops, status().dropped), std::pair(0L, 1L));
  now_ += 2h;
  EXPECT_EQ(pass({1}), Seen{1});
}

// Reads the frame's number modulo 3, so that a track's votes depend on which frames were read.
struct Reader : Judge {
  std::vector<result::Prediction> predict(std::span<const InferenceRequest> crops) override {
    std::vector<result::Prediction> answers;
    for (const InferenceRequest& crop : crops) {
      answers.push_back({.symbols = {{crop.region.value().left / 1000, crop.picture.height % 3}}});
    }
    return answers;
  }
};

class Chaining : public Attributing {
 protected:
  void start_chain(const model::ClassifierOptions& first) {
    reader_.model =
        std::make_shared<result::ModelInfo>(result::ModelInfo{.labels = {"a", "b", "c"}});
    ClassifierSetup second = reader_.setup({.name = "text", .after = first.name});
    second.task = model::CropTask::text;
    scheduler_.emplace(std::nullopt, stage_.set({judge_.setup(first), second}),
                       [] { return false; });
  }

  ~Chaining() override { stage_.finish(); }

  Reader reader_;
};

TEST_F(Chaining, GivesAFileTheSameRecordsHoweverFarAheadItIsRead) {
  const auto run = [&](std::size_t ahead) {
    std::mt19937 random(4);
    index_ = 0;
    start_chain({.name = "first", .confidence = 0.25F, .refresh = 0.4, .max_crops = 3});
    std::vector<std::vector<result::Object>> all;
    for (std::size_t frame = 0; frame < 100 + ahead; ++frame) {
      std::vector<std::int64_t> tracks{0, 1, 2, 3, 4, 5, 6, 7, 8};
      std::ranges::shuffle(tracks, random);
      tracks.resize(frame < 100 ? 1 + random() % 8 : 0);
      add(tracks);
      if (frame >= ahead) {
        take();
        all.push_back(last_.objects);
      }
    }
    return all;
  };
  const auto in_step = run(0);
  for (const result::Object& object : in_step.back()) {
    EXPECT_EQ(object.attributes.size(), object.track < 3 ? 0 : 2);
  }
  EXPECT_EQ(run(3), in_step);
  EXPECT_EQ(run(70), in_step);
}

TEST_F(Chaining, FollowsACamerasLateAnswerToTheEndOfItsChain) {
  when_full_ = WhenFull::drop;
  start_chain({.name = "first", .refresh = 9});
  add({1});
  now_ = scheduler_->deadline().value_or(now_);
  EXPECT_EQ(take(), Seen{-1});
  hear();
  EXPECT_EQ(pass({2}), Seen{-1});
  hear();
  pass({1, 2});
  EXPECT_EQ(last_.objects.at(0).attributes.at(1).label, "a");
  EXPECT_EQ(last_.objects.at(1).attributes.at(1).label, "c");
}

TEST_F(Attributing, GivesTheTrackerVectorsOfReportedBoxesWithinOneWaitForAllStages) {
  struct Embedder : Judge {
    std::vector<result::Prediction> predict(std::span<const InferenceRequest> crops) override {
      return {crops.size(), result::Prediction{.values = {0, 1}}};
    }
  } embedder;
  ClassifierSetup setup = embedder.setup({.name = model::appearance_name});
  setup.task = model::CropTask::embed;
  CropScheduler stage(std::nullopt, stage_.set({setup}), [] { return true; });
  detector_->confidence = 0.5F;
  FrameJob job{.result = {.source = source_, .model = detector_},
               .max_wait = 1h,
               .when_full = WhenFull::drop};
  job.result.frame.buffer = std::make_shared<Buffer>();
  job.result.objects = {{{{0, 0, 50, 50}, 0.5F, 0}}, {{{0, 0, 50, 50}, 0.4F, 0}}};
  stage.add({job}, now_);
  stage.accept(answers_.take().value());
  Step step = stage.take(now_ + 10min).value();
  const std::vector<result::Object> objects = std::get<FrameJob>(step.content).result.objects;
  EXPECT_EQ(objects[0].appearance, (std::vector<float>{0, 1}));
  EXPECT_TRUE(objects[0].attributes.empty() && objects[1].appearance.empty());
  stage.add(std::move(step), now_ + 10min);
  EXPECT_EQ(stage.deadline(), now_ + 1h);
  stage_.finish();
}

TEST(Votes, KeepTheHeaviestReadingThroughAnyNumberOfOthers) {
  Votes votes;
  votes.add("AB1", 0.5F, 0.4);
  EXPECT_EQ(votes.add("A81", 1, 0.6).text, "A81");
  EXPECT_EQ(votes.add("AB1", 1, 0.4).score, 0.75);
  for (int other = 0; other < 100; ++other) {
    EXPECT_EQ(votes.add(std::to_string(other), 1, 0.8).text, "AB1");
  }
}

// The rig's one box has no size.
const model::ClassifierOptions every_box{.name = "all", .min_side = -1000};

std::unique_ptr<Pipeline> start_files(Rig& rig, Judge& judge) {
  std::promise<void> set;
  rig.on_decode = [ready = set.get_future().share()](int, int) { ready.wait(); };
  std::unique_ptr<Pipeline> pipeline = rig.start();
  pipeline->set_classifiers({judge.setup(every_box)});
  set.set_value();
  return pipeline;
}

TEST(SecondStage, HoldsFilesBackAndKeepsTheirOrder) {
  Rig rig;
  Judge judge;
  rig.lengths = {150, 0, 90, 1};
  judge.on_detect = [] { std::this_thread::sleep_for(300us); };
  std::atomic<int> own = 0;
  rig.on_write = [&](const result::FrameResult& result) {
    own +=
        result.objects.at(0).attributes.at(0).class_id == result.frame.index && !result.frame.buffer
            ? 1
            : 0;
  };
  const auto pipeline = start_files(rig, judge);
  pipeline->wait();
  EXPECT_EQ(own, 241);
  EXPECT_EQ(rig.written[0].size(), 150);
  EXPECT_TRUE(std::ranges::is_sorted(rig.written[0]) && rig.written[0].front() == 0);
  EXPECT_LE(rig.live_frames.peak(), frames_in_flight(rig, 4) + 4);
  EXPECT_EQ(rig.live_frames.now(), 0);
  EXPECT_LT(pipeline->statistics().classifiers.at(0).batches, 241);
}

TEST(SecondStage, FailsAFileThatWasReadToItsEndWhenALaneFails) {
  Rig rig;
  Judge judge;
  rig.lengths = {3};
  judge.on_detect = [&] {
    eventually([&] { return rig.open_readers.now() == 0; });
    throw Error("no card");
  };
  start_files(rig, judge)->wait();
  EXPECT_EQ(rig.ends[0].state, result::SourceState::failed);
  EXPECT_EQ(rig.ends[0].cause, "classifier all failed: no card");
}

TEST(SecondStage, LetsCamerasGoOnAndEndWhileAClassifierIsStuck) {
  CameraRig rig;
  Judge judge;
  judge.sizes = {1};
  std::promise<void> release;
  judge.on_detect = [stuck = release.get_future().share()] { stuck.wait(); };
  rig.settings.max_lag = 20ms;
  rig.length = 120;
  // The first frame can leave only by its deadline.
  rig.on_decode = [&](int, int index) { eventually([&] { return rig.delivered >= index; }); };
  const auto pipeline = rig.start({});
  pipeline->set_classifiers({judge.setup(every_box)});
  pipeline->set_sources(std::vector{CameraRig::camera(0)});
  pipeline->wait();
  pipeline->finish();
  EXPECT_EQ(rig.histories[0].frames.size(), 120);
  EXPECT_TRUE(rig.histories[0].in_order);
  EXPECT_EQ(rig.live_frames.now(), 1);
  EXPECT_EQ(pipeline->statistics().classifiers.at(0).dropped, 119);
  EXPECT_GT(pipeline->longest_turn(), Clock::duration{});
  release.set_value();
}

}  // namespace
}  // namespace saccade::pipeline
