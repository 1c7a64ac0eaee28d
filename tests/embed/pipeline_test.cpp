#include "saccade/pipeline.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <csignal>
#include <future>
#include <map>
#include <numeric>
#include <optional>

#include "model/store/onnx_builder.h"
#include "support/constant_model.h"
#include "support/temporary_folder.h"
#include "support/thrown.h"
#include "video/clips.h"

namespace saccade {
namespace {

using namespace std::chrono_literals;
using State = SourceUpdate::State;

constexpr int clip_frames = 12;
constexpr auto deadline = 120s;

std::string constant_classifier() {
  model::OnnxBuilder net("constant");
  std::string value = net.node("Reshape", {net.input("x", {1, 3, 2, 2}), net.constant({1, 12})});
  value = net.node("MatMul", {value, net.constant({12, 2}, std::vector<float>(24))});
  net.node("Add", {value, net.constant({1, 2}, std::array<float, 2>{0, 1})});
  net.output_latest("logits", {1, 2});
  return net.serialize();
}

// Whatever the picture, it finds one object with one keypoint.
std::string constant_pose_model() {
  constexpr std::int64_t values = std::int64_t{3} * 32 * 32;
  constexpr std::int64_t rows = 10;
  const std::array<float, 9> row{16, 16, 16, 16, 0, 0.9F, 4, 8, 0.75F};
  model::OnnxBuilder net("constant");
  std::string value = net.input("images", {1, 3, 32, 32});
  value = net.node("Reshape", {value, net.constant({1, 1, values})});
  value =
      net.node("MatMul", {value, net.constant({values, rows}, std::vector<float>(values * rows))});
  net.node("Add", {value, net.constant({1, 9, 1}, row)});
  net.output_latest("output0", {1, 9, rows});
  // A protobuf message takes more fields at its end. This one is an entry of its metadata.
  return net.serialize() + "\x72\x13\x0a\x09kpt_shape\x12\x06[1, 3]";
}

class Embedding : public testing::Test {
 protected:
  Embedding() {
    folder.write("model.onnx", constant_model());
    folder.write("labels.txt", "cat\ndog\n");
  }

  Configuration configuration(const std::string& more = "") const {
    return Configuration::from_file(
        folder.write("config.yaml",
                     "model: {path: model.onnx, family: yolov5, labels: labels.txt}\n"
                     "device: cpu\nstate_folder: state\n" +
                         more));
  }

  Callbacks collect() {
    return {[this](const AnalysedFrame& frame) { frames[frame.source].push_back(frame); },
            [this](const RuleEvent& event) { events.push_back(event); },
            [this](const SourceUpdate& update) { updates.push_back(update); }};
  }

  std::string camera(const std::string& name) const {
    return "{name: " + name + ", url: " + clip + ", loop: true}";
  }

  std::vector<State> states() const {
    std::vector<State> all(updates.size());
    std::ranges::transform(updates, all.begin(), &SourceUpdate::state);
    return all;
  }

  TemporaryFolder folder;
  const std::string clip = video::write_clip(folder.path() / "clip.mp4",
                                             {.width = 64, .height = 64, .frames = clip_frames});
  std::map<std::string, std::vector<AnalysedFrame>> frames;
  std::vector<RuleEvent> events;
  std::vector<SourceUpdate> updates;
};

TEST_F(Embedding, GivesKeypoints) {
  folder.write("pose.onnx", constant_pose_model());
  Pipeline pipeline(
      Configuration::from_file(folder.write(
          "pose.yaml",
          "model: {path: pose.onnx, family: yolov8}\ndevice: cpu\nstate_folder: state\n"
          "sources: [{name: door, url: clip.mp4}]")),
      collect());
  pipeline.wait();
  const std::vector<Keypoint>& keypoints = frames["door"].at(0).objects.at(0).keypoints;
  ASSERT_EQ(keypoints.size(), 1);
  EXPECT_EQ(keypoints[0].x, 8);
  EXPECT_EQ(keypoints[0].y, 16);
  EXPECT_EQ(keypoints[0].score, 0.75F);
}

TEST_F(Embedding, GivesFramesEventsAndTheEnd) {
  folder.write("kind.onnx", constant_classifier());
  Pipeline pipeline(
      configuration("classifiers:\n"
                    "  - {name: kind, path: kind.onnx}\n"
                    "  - {name: all, path: kind.onnx, task: multilabel, confidence: 0.6}\n"
                    "  - {name: word, path: kind.onnx, alphabet: ab}\n"
                    "  - {name: look, path: kind.onnx, task: embed, refresh: 0}\n"
                    "sources:\n"
                    "  - {name: door, url: clip.mp4, tags: {site: north},\n"
                    "     zones: [{name: all, points: [[0,0],[1,0],[1,1],[0,1]]}]}"),
      collect());
  pipeline.wait();

  ASSERT_EQ(frames["door"].size(), clip_frames);
  const AnalysedFrame& last = frames["door"].back();
  EXPECT_EQ(last.index, clip_frames - 1);
  EXPECT_NEAR(last.pts, (clip_frames - 1) / 25.0, 1e-6);
  EXPECT_EQ(last.width, 64);
  EXPECT_EQ(last.tags, (Tags{{"site", "north"}}));
  ASSERT_EQ(last.objects.size(), 1);
  EXPECT_EQ(last.objects[0].label, "dog");
  EXPECT_EQ(last.objects[0].box, (Box{16, 16, 48, 48}));
  EXPECT_GT(last.objects[0].track, 0);
  EXPECT_EQ(last.objects[0].attributes.at("kind").label, "1");
  EXPECT_NEAR(last.objects[0].attributes.at("kind").score, 0.731, 1e-3);
  EXPECT_NEAR(last.objects[0].attributes.at("all").labels.at("1"), 0.731, 1e-3);
  EXPECT_EQ(last.objects[0].attributes.at("word").text, "b");
  EXPECT_EQ(last.objects[0].attributes.at("look").vector, (std::vector<float>{0, 1}));

  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[0].kind, RuleEvent::Kind::enter);
  EXPECT_EQ(events[1].kind, RuleEvent::Kind::exit);
  EXPECT_EQ(events[1].rule, "all");
  EXPECT_EQ(events[1].attributes.at("kind").class_id, 1);
  EXPECT_EQ(events[1].track, last.objects[0].track);
  ASSERT_EQ(states(), std::vector{State::done});
  EXPECT_EQ(updates[0].frames, clip_frames);
  EXPECT_TRUE(pipeline.finish());
}

TEST_F(Embedding, GivesCrowdsAndSpeeds) {
  Pipeline pipeline(
      configuration(
          "sources:\n"
          "  - {name: door, url: clip.mp4,\n"
          "     ground: {points: [[0,0],[1,0],[1,1],[0,1]], metres: [5, 5]},\n"
          "     zones: [{name: all, points: [[0,0],[1,0],[1,1],[0,1]], crowd: {over: 0}}]}"),
      collect());
  pipeline.wait();

  EXPECT_EQ(frames["door"].front().objects.at(0).speed, std::nullopt);
  EXPECT_NEAR(frames["door"].back().objects.at(0).speed.value(), 0, 1e-3);
  ASSERT_EQ(events.size(), 4);
  EXPECT_EQ(std::tuple(events[1].kind, events[1].count), std::tuple(RuleEvent::Kind::crowd, 1));
  EXPECT_TRUE(events[2].speed);
  EXPECT_EQ(std::tuple(events[3].kind, events[3].reason),
            std::tuple(RuleEvent::Kind::clear, "ended"));
}

TEST_F(Embedding, GivesASourceItsOwnModel) {
  const std::string labels = folder.write("other.txt", "ant\nbee\n");
  Pipeline pipeline(configuration(), collect());
  pipeline.add_source_yaml("{name: own, url: " + clip + ", model: {labels: " + labels + "}}");
  pipeline.add_source("usual", clip);
  EXPECT_THROW(pipeline.add_source_yaml("{url: " + clip + ", model: {classes: bee}}"), ConfigError);
  pipeline.wait();
  ASSERT_EQ(frames["own"].size(), clip_frames);
  EXPECT_EQ(frames["own"].back().objects.at(0).label, "bee");
  EXPECT_EQ(frames["usual"].at(0).objects.at(0).label, "dog");
}

TEST_F(Embedding, TakesMoreSourcesAfterAWaitAndReadsAnEndedOneAgain) {
  Pipeline pipeline(configuration("source_defaults: {max_frames: 5}"), collect());
  EXPECT_TRUE(pipeline.wait_for(0ms));
  for (const std::size_t total : {5, 10}) {
    pipeline.add_source("door", clip);
    pipeline.wait();
    EXPECT_EQ(frames["door"].size(), total);
  }
}

TEST_F(Embedding, ARecordingHasItsRangeAndItsTime) {
  Pipeline pipeline(configuration(), collect());
  pipeline.add_source_yaml("{name: all, url: " + clip + "}");
  pipeline.add_source_yaml("{name: part, url: " + clip +
                           ", start: 0.1, end: 0:00.3, recorded_at: 1970-01-02T00:00:00Z}");
  EXPECT_THROW(pipeline.add_source_yaml("{url: " + clip + ", loop: true, end: 1}"), ConfigError);
  pipeline.wait();
  std::vector<AnalysedFrame>& expected = frames["all"];
  EXPECT_FALSE(expected.at(0).time);
  std::erase_if(expected, [](const auto& frame) { return frame.pts < 0.1 || frame.pts >= 0.3; });
  ASSERT_FALSE(expected.empty());
  ASSERT_EQ(frames["part"].size(), expected.size());
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const AnalysedFrame& frame = frames["part"][index];
    EXPECT_EQ(frame.index, expected[index].index);
    const std::chrono::duration<double> since = frame.time.value() - Time(24h);
    EXPECT_NEAR(since.count(), expected[index].pts, 1e-6);
  }
}

TEST_F(Embedding, ACallbackCanAddTheNextSource) {
  std::optional<Pipeline> pipeline;
  int ends = 0;
  // Evidence makes the pipeline change its sinks, which waits for the dispatcher's thread.
  const std::string next = "{name: door, url: " + clip +
                           ", lines: [{name: a, from: [0,0], to: [1,1], evidence: [picture]}]}";
  pipeline.emplace(configuration(), Callbacks{.on_source = [&](const SourceUpdate&) {
                     if (++ends < 10) {
                       pipeline->add_source_yaml(next);
                     }
                   }});
  pipeline->add_source("door", clip);
  ASSERT_TRUE(pipeline->wait_for(deadline));
  EXPECT_EQ(ends, 10);
}

TEST_F(Embedding, ARemovedCamerasEndDoesNotEndItsSuccessor) {
  std::promise<void> running;
  Callbacks callbacks = collect();
  callbacks.on_source = [&](const SourceUpdate& update) {
    updates.push_back(update);
    if (update.state == State::running) {
      running.set_value();
    }
  };
  Pipeline pipeline(configuration("sources: [" + camera("door") + "]"), callbacks);
  ASSERT_EQ(running.get_future().wait_for(deadline), std::future_status::ready);
  EXPECT_FALSE(pipeline.wait_for(30ms));

  EXPECT_FALSE(pipeline.remove_source("yard"));
  EXPECT_TRUE(pipeline.remove_source("door"));
  pipeline.add_source("door", clip);
  ASSERT_TRUE(pipeline.wait_for(deadline));
  EXPECT_EQ(states(),
            (std::vector{State::connecting, State::running, State::stopped, State::done}));
  EXPECT_EQ(updates.back().frames, clip_frames);
}

TEST_F(Embedding, WaitThrowsWhatACallbackThrewAndNoCallbackFollows) {
  struct Odd {};
  int calls = 0;
  Pipeline pipeline(configuration("sources: [" + camera("door") + "]"),
                    {.on_frame = [&](const AnalysedFrame&) {
                      ++calls;
                      throw Odd();
                    }});
  EXPECT_THROW(pipeline.wait(), Odd);
  EXPECT_THROW(pipeline.finish(), Odd);
  EXPECT_EQ(calls, 1);
  EXPECT_THROW(pipeline.add_source("yard", clip), ConfigError);
}

TEST_F(Embedding, ACallbackCanStopButNotWait) {
  std::optional<Pipeline> pipeline;
  std::string refusal;
  Callbacks callbacks = collect();
  callbacks.on_frame = [&](const AnalysedFrame&) {
    refusal = thrown<std::logic_error>([&] { pipeline->wait(); });
    pipeline->stop();
  };
  pipeline.emplace(configuration(), callbacks);
  pipeline->add_source_yaml(camera("door"));
  ASSERT_TRUE(pipeline->wait_for(deadline));
  EXPECT_EQ(refusal, "a callback cannot wait for its own pipeline");
  EXPECT_EQ(updates.back().state, State::stopped);
}

TEST_F(Embedding, ABlockedCallbackHoldsAFileBackAndLosesNothing) {
  constexpr int length = 300;
  video::write_clip(folder.path() / "long.mp4", {.width = 32, .height = 32, .frames = length});
  std::promise<void> release;
  std::vector<int> indices;
  Pipeline pipeline(configuration("pipeline: {batch: 1, lanes: 1}\nsources: [long.mp4]\n"
                                  "sinks: [{type: file, path: out.jsonl, records: [frame]}]"),
                    {.on_frame = [&, released = release.get_future().share()](const auto& frame) {
                      released.wait();
                      indices.push_back(static_cast<int>(frame.index));
                    }});
  const auto lines = [&] {
    return std::ranges::count(video::bytes_of(folder.path() / "out.jsonl"), '\n');
  };
  EXPECT_FALSE(pipeline.wait_for(300ms));
  EXPECT_LT(lines(), length / 2);
  release.set_value();
  pipeline.wait();
  EXPECT_TRUE(pipeline.finish());

  std::vector<int> expected(length);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(indices, expected);
  EXPECT_EQ(lines(), length);
}

TEST_F(Embedding, AFailedSourceIsReportedAndLeavesTheOthers) {
  Pipeline pipeline(configuration("sources: [absent.mp4, clip.mp4]"), collect());
  pipeline.wait();
  EXPECT_EQ(frames["clip.mp4"].size(), clip_frames);
  const auto failure = std::ranges::find(updates, State::failed, &SourceUpdate::state);
  ASSERT_NE(failure, updates.end());
  EXPECT_EQ(failure->source, "absent.mp4");
  EXPECT_NE(failure->cause, "");
  EXPECT_FALSE(pipeline.finish());
}

TEST_F(Embedding, BadInputIsAConfigErrorThatChangesNothing) {
  EXPECT_EQ(thrown<ConfigError>([] { Configuration::from_yaml("device: cpu\nmodel: {iou: 7}"); }),
            "<config>:2: model.iou: expected a number from 0 to 1, got 7");
  EXPECT_THROW(Configuration::from_yaml("- a list"), ConfigError);
  EXPECT_THROW(Configuration::from_file(folder.path() / "absent.yaml"), ConfigError);
  EXPECT_THROW(Pipeline(Configuration::from_yaml("model: {path: " + clip + "}"), {}), ConfigError);

  Pipeline pipeline(configuration("sources: [" + camera("door") + "]"), {});
  EXPECT_EQ(thrown<ConfigError>([&] { pipeline.add_source("door", clip); }),
            "door: a source of this name is running");
  EXPECT_THROW(pipeline.add_source("", clip), ConfigError);
  for (const char* text :
       {"", "[a, b]", "{name: yard}", "{name: yard, url: a.mp4, fsp: 1}",
        "{name: yard, url: a.mp4, lines: [{name: a, from: [0,0], to: [1,1], classes: [cow]}]}"}) {
    EXPECT_THROW(pipeline.add_source_yaml(text), ConfigError) << text;
  }
  EXPECT_FALSE(pipeline.remove_source("yard"));
  EXPECT_TRUE(pipeline.remove_source("door"));
}

TEST_F(Embedding, PrintsRecordsOnlyWhenAsked) {
  for (const bool asked : {false, true}) {
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    Pipeline(configuration(std::string("sources: [clip.mp4]\n") +
                           (asked ? "sinks: [{type: stdout, records: [frame]}]" : "")),
             {})
        .wait();
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
    EXPECT_EQ(std::ranges::count(testing::internal::GetCapturedStdout(), '\n'),
              asked ? clip_frames : 0);
  }
}

TEST_F(Embedding, LeavesSignalsAlone) {
  const auto handling = [] {
    std::vector<std::pair<sighandler_t, int>> all;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
      struct sigaction action{};
      sigaction(number, nullptr, &action);
      all.emplace_back(action.sa_handler, sigismember(&blocked, number));
    }
    return all;
  };
  const auto before = handling();
  Pipeline pipeline(configuration("sources: [clip.mp4]"), {});
  pipeline.wait();
  EXPECT_EQ(handling(), before);
}

}  // namespace
}  // namespace saccade
